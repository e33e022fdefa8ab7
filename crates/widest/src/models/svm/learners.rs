//! A learner for each formulation.

use super::{Formulation, Kernel, Machine, SvmModel, forecast};
use crate::learn::{Axis, Folds, Report, Sweep};
use crate::{Context, Examples, Learner, Result};

choices! {
    /// How the dual problem of an [`Svm`] is solved.
    DualSolver {
        /// Sequential minimal optimisation in working sets.
        Smo = "smo",
        /// Projected gradient ascent: a slow, independent check for small data.
        ProjectedGradient = "projected-gradient",
    }
}

macro_rules! learner {
    ($(#[$doc:meta])+ $name:ident is $formulation:ident { $($setters:tt)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Debug)]
        pub struct $name(Machine);

        constructor!($name, Self(Machine::new(Formulation::$formulation)));

        impl $name {
            /// The kernel; by default RBF, with γ from the data's variance.
            pub fn kernel(mut self, kernel: Kernel) -> Self {
                self.0.set_kernel(kernel);
                self
            }

            setters! {
                $($setters)+
                /// The kernel's sharpness γ.
                gamma("gamma": f64);
                /// The RBF kernel's width σ, in place of γ = 1 / (2σ²).
                sigma("sigma": f64);
                /// The optimality gap at which the solver stops; 0.001 by default.
                tol("tol": f64);
                /// The most solver steps for each pair of classes.
                max_iter("max_iter": usize);
                /// Whether to fit probabilities, which predicted classes then follow. Regression
                /// fits the scale of its errors instead.
                probability("probability": bool);
            }
        }

        impl Learner for $name {
            type Model = SvmModel;

            settings_in!(0.settings);

            fn fit(&self, data: &Examples, cx: &Context) -> Result<SvmModel> {
                self.warn_if_slow(data, data.rows(), cx);
                self.0.fit(data, cx)
            }

            fn default_grid(&self, data: &Examples) -> Vec<Axis> {
                self.0.default_grid(data)
            }

            fn has_probabilities(&self) -> bool {
                self.0.settings.flag("probability") && !self.0.formulation.regresses()
            }

            fn warn_if_slow(&self, sample: &Examples, rows: usize, cx: &Context) {
                forecast::warn_if_slow(&self.0, sample, rows, cx);
            }

            fn least_memory(&self, rows: usize, classes: usize) -> usize {
                self.0.least_memory(rows, classes)
            }

            fn shares_work_with(&self, other: &Self) -> bool {
                self.0.shares_work_with(&other.0)
            }

            fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
                if let Folds::Shared { data, splits } = request.folds
                    && let Some(first) = request.candidates.first()
                {
                    let rows = splits.first().map_or(0, |split| split.train.len());
                    first.warn_if_slow(data, rows, cx);
                }
                let machines = Vec::from_iter(request.candidates.iter().map(|learner| learner.0.clone()));
                Machine::sweep(&request.with_candidates(&machines), cx, report)
            }
        }
    };
}

learner! {
    /// The soft-margin classifier (C-SVC), one against one for many classes.
    ///
    /// Try it first on scaled features, up to some tens of thousands of rows. Its time grows with
    /// about the square of the rows.
    Svm is CSvc {
        /// The penalty for missing the margin. Infinity is the hard margin.
        c("C": f64);
        /// The penalty λ of the form mean hinge + λ‖w‖², in place of C.
        lam("lam": f64);
        /// How the dual problem is solved.
        solver("solver": DualSolver);
        /// Whether a tied vote goes to the highest score, not to the first class.
        break_ties("break_ties": bool);
    }
}

learner! {
    /// The classifier that bounds the share of margin errors (ν-SVC).
    ///
    /// It finds the same models as [`Svm`]. Use it when a share is easier to choose than a penalty.
    NuSvm is NuSvc {
        /// At most this share of rows miss the margin, and at least this share are support vectors.
        nu("nu": f64);
        /// Whether a tied vote goes to the highest score, not to the first class.
        break_ties("break_ties": bool);
    }
}

learner! {
    /// Novelty detection. Class 1 is an inlier, and class 0 an outlier.
    ///
    /// Use it when there are examples of normal rows only.
    OneClassSvm is OneClass {
        /// At most this share of the training rows are left outside.
        nu("nu": f64);
    }
}

learner! {
    /// Regression with a tube of a given width (ε-SVR).
    ///
    /// Use it to predict a number when you know how large an error does no harm.
    Svr is EpsilonSvr {
        /// The penalty for an error outside the tube. Infinity allows none.
        c("C": f64);
        /// Errors up to this size cost nothing.
        epsilon("epsilon": f64);
    }
}

learner! {
    /// Regression with a tube that leaves a given share of rows outside (ν-SVR).
    ///
    /// Use it in place of [`Svr`] when no width suggests itself.
    NuSvr is NuSvr {
        /// The penalty for an error outside the tube.
        c("C": f64);
        /// At most this share of rows lie outside the tube.
        nu("nu": f64);
    }
}

impl Svm {
    class_weight_setters!();
}

impl NuSvm {
    class_weight_setters!();
}
