//! Support vector machines: five formulations on one solver.
//!
//! ```
//! use widest::models::svm::{Kernel, Svm};
//! use widest::{Context, Examples, Features, Learner, Predictor};
//!
//! let cx = Context::new();
//! let examples = Examples::classified(Features::dense(vec![0.0, 1.0, 3.0, 4.0], 1)?, [0, 0, 1, 1])?;
//! let model = Svm::new().kernel(Kernel::rbf(0.5)).c(8.0).fit(&examples, &cx)?;
//! assert_eq!(model.predict(&Features::dense(vec![0.5, 3.5], 1)?, &cx)?.classes, [0, 1]);
//! # Ok::<(), widest::Error>(())
//! ```

mod decision;
mod describe;
mod fit;
pub(crate) mod forecast;
mod formulation;
mod model;
pub(super) mod parameters;
mod parts;
mod path;
mod probability;
mod record;
mod scoring;
pub(super) mod sharpness;
mod solver;
mod sweep;

pub use formulation::Formulation;
pub use model::SvmModel;
use parameters::Machine;
pub use parts::SvmParts;

pub use crate::kernel::{CustomKernel, Kernel};
use crate::learn::{Axis, Folds, Report, Settings, Sweep};
use crate::{Context, Examples, Learner, Result};

macro_rules! learner {
    ($(#[$doc:meta])+ $name:ident is $formulation:ident {
        $($(#[$setter_doc:meta])+ $setter:ident($type:ty) sets $parameter:literal;)+
    }) => {
        $(#[$doc])+
        #[derive(Clone, Debug)]
        pub struct $name(Machine);

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $name {
            /// scikit-learn's defaults. [`Learner::settings_mut`] sets any parameter by name.
            pub fn new() -> Self {
                Self(Machine::new(Formulation::$formulation))
            }

            /// The kernel; by default RBF, with γ from the data's variance.
            pub fn kernel(mut self, kernel: Kernel) -> Self {
                self.0.set_kernel(kernel);
                self
            }

            /// An RBF kernel of width σ, so γ = 1 / (2σ²).
            pub fn sigma(mut self, sigma: f64) -> Self {
                self.0.settings.put("sigma", sigma);
                self
            }

            /// The optimality gap at which the solver stops; 0.001 by default.
            pub fn tol(mut self, tol: f64) -> Self {
                self.0.settings.put("tol", tol);
                self
            }

            /// Whether to fit probabilities. Predicted classes then follow them.
            pub fn probability(mut self, wanted: bool) -> Self {
                self.0.settings.put("probability", wanted);
                self
            }

            $($(#[$setter_doc])+
            pub fn $setter(mut self, value: $type) -> Self {
                self.0.settings.put($parameter, value);
                self
            })+
        }

        impl Learner for $name {
            type Model = SvmModel;

            fn settings(&self) -> &Settings {
                &self.0.settings
            }

            fn settings_mut(&mut self) -> &mut Settings {
                &mut self.0.settings
            }

            fn fit(&self, data: &Examples, cx: &Context) -> Result<SvmModel> {
                self.warn_if_slow(data, data.rows(), cx);
                self.0.fit(data, cx)
            }

            fn default_grid(&self, data: &Examples) -> Vec<Axis> {
                sharpness::default_grid(&self.0.settings, data)
            }

            fn warn_if_slow(&self, sample: &Examples, rows: usize, cx: &Context) {
                forecast::warn_if_slow(&self.0, sample, rows, cx);
            }

            fn shares_work_with(&self, other: &Self) -> bool {
                self.0.shares_work_with(&other.0)
            }

            fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
                if let (Some(first), Folds::Shared { data, splits }) = (request.candidates.first(), request.folds) {
                    first.warn_if_slow(data, splits.first().map_or(0, |split| split.train.len()), cx);
                }
                let machines: Vec<_> = request.candidates.iter().map(|learner| learner.0.clone()).collect();
                Machine::sweep(&request.with_candidates(&machines), cx, report)
            }
        }
    };
}

learner! {
    /// The soft-margin classifier (C-SVC), one against one for many classes.
    Svm is CSvc {
        /// The price of missing the margin. Infinity is the hard margin.
        c(f64) sets "C";
        /// The penalty λ of the form mean hinge + λ‖w‖², in place of C.
        lam(f64) sets "lam";
        /// A multiplier of C for each class.
        class_weight(Vec<f64>) sets "class_weight";
    }
}

learner! {
    /// The classifier that bounds the share of margin errors (ν-SVC).
    NuSvm is NuSvc {
        /// At most this share of rows miss the margin, and at least this share are support vectors.
        nu(f64) sets "nu";
        /// A multiplier of the row weights for each class.
        class_weight(Vec<f64>) sets "class_weight";
    }
}

learner! {
    /// Novelty detection. Class 1 is an inlier, and class 0 an outlier.
    OneClassSvm is OneClass {
        /// At most this share of the training rows are left outside.
        nu(f64) sets "nu";
    }
}

learner! {
    /// Regression with a tube of a given width (ε-SVR).
    Svr is EpsilonSvr {
        /// The price of an error outside the tube.
        c(f64) sets "C";
        /// Errors up to this size cost nothing.
        epsilon(f64) sets "epsilon";
    }
}

learner! {
    /// Regression with a tube that leaves a given share of rows outside (ν-SVR).
    NuSvr is NuSvr {
        /// The price of an error outside the tube.
        c(f64) sets "C";
        /// At most this share of rows lie outside the tube.
        nu(f64) sets "nu";
    }
}

impl Learner for Machine {
    type Model = SvmModel;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<SvmModel> {
        fit::fit(self, data, cx)
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.shares_kernel_with(other)
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        sweep::sweep(request, cx, report)
    }
}
