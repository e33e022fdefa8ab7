//! One fit, in its two steps: choosing, and fitting all rows.

use super::AdaptiveModel;
use super::columns::{Curves, scaled};
use super::machine::Solver;
use super::rows::TrainingRows;
use super::search::{Chosen, choose, enough_folds};
use super::weights::Problem;
use crate::learn::Settings;
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::layer::{self, Layer};
use crate::{Context, Examples, Features, Result, Warning, WarningKind};

pub(crate) struct AdaptiveFit {
    settings: Settings,
    labels: WeightedLabels,
    curves: Curves,
    problem: Problem,
    solver: Solver,
}

impl AdaptiveFit {
    /// `folds` are those that [`Self::validate`] will be given, if it is to be called.
    pub(crate) fn new(
        settings: &Settings,
        data: &Examples,
        folds: &[Vec<usize>],
        cx: &Context,
    ) -> Result<Self> {
        let labels = WeightedLabels::new(data, settings)?;
        let rows = TrainingRows::new(data, &labels, folds, cx.seed());
        let (curves, variances) = Curves::fit(data.features(), &rows.positions);
        let features = curves.apply(data.features(), &rows.positions)?;
        let solver = match rows.count() > settings.number("max_exact_rows") as usize {
            true => {
                let rank = rows.count().min(settings.number("n_components") as usize);
                Solver::Approximate { rank }
            }
            false => Solver::Exact { tolerance: settings.number("tol") },
        };
        let problem = Problem { rows, features, variances };
        Ok(Self { settings: settings.clone(), labels, curves, problem, solver })
    }

    /// Chooses on folds of its own.
    pub(super) fn choose(&self, cx: &Context) -> Result<Chosen> {
        let folds = enough_folds(&self.problem, cx.seed())?;
        Ok(choose(&self.problem, folds, &self.settings, self.solver, cx)?.0)
    }

    /// Chooses on folds that hold out these positions among the rows with weight, and gives those
    /// rows' calibrated log odds, one row after another.
    pub(crate) fn validate(
        &self,
        folds: &[Vec<usize>],
        cx: &Context,
    ) -> Result<(Chosen, Vec<f32>)> {
        let rows = &self.problem.rows;
        let splits = Vec::from_iter(folds.iter().map(|fold| rows.split_holding_out(fold)));
        let mut places = vec![0; rows.count()];
        for (place, &row) in splits.iter().flat_map(|split| &split.test).enumerate() {
            places[row] = place;
        }
        let (chosen, margins) = choose(&self.problem, splits, &self.settings, self.solver, cx)?;
        let (weights, intercepts) = chosen.calibration.linear();
        let margins = Features::dense(margins.values(), margins.columns())?;
        let calibration = [Layer { weights, intercepts }];
        let scores = layer::predict(&calibration, &|_| (), false, &margins, cx)?.scores;
        let of_row = |&at: &usize| scores.row(places[rows.merged_into[at]]);
        let scores = folds.iter().flatten().flat_map(of_row).map(|&score| score as f32).collect();
        Ok((chosen, scores))
    }

    /// Fits all the rows.
    pub(crate) fn finish(&self, chosen: &Chosen, cx: &Context) -> Result<AdaptiveModel> {
        let Self { problem, solver, .. } = self;
        let Chosen { candidate, weights, calibration } = chosen;
        let weights = problem.kernel_weights(weights, candidate.weight_power, candidate.width);
        let all = problem.rows.all();
        let examples = problem.rows.examples(&all, scaled(&problem.features, &all, &weights)?)?;
        let machine = solver.fit(candidate.c, &examples, cx)?;
        let (slopes, intercepts) = calibration.linear();
        Ok(AdaptiveModel {
            curves: self.curves.clone().weighted(&weights),
            weights,
            variances: problem.variances.clone(),
            warnings: self.approximation().iter().chain(machine.warnings()).cloned().collect(),
            machine,
            calibration: Layer::scoring(&self.labels, slopes, intercepts),
            candidate: *candidate,
        })
    }

    fn approximation(&self) -> Option<Warning> {
        let Solver::Approximate { rank } = self.solver else { return None };
        let message = format!(
            "with {} distinct rows, which is over max_exact_rows={}, the adaptive SVM is \
             approximate, of rank {rank}; an exact one may be better, and is slower",
            self.problem.rows.count(),
            self.settings.number("max_exact_rows")
        );
        Some(Warning::new(WarningKind::Settings, message))
    }
}
