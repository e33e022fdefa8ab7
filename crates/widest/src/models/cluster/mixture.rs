//! Gaussian mixtures: the settings, the starts, and the rounds of expectation maximisation.

use super::checks::{are_shares, check_start, checked_weights, counts_grid, empty_clusters};
use super::covariance::{Covariance, Gaussians};
use super::expectation::Responsibilities;
use super::lloyd::WeightedPoints;
use super::maximisation::MixtureProblem;
use super::restarts::best_start;
use super::{MixtureModel, seeds};
use crate::compute::random::{Rng, RngExt, generator};
use crate::error::ensure;
use crate::learn::{Axis, Parameter, Range, Settings, Value};
use crate::{Context, Error, Examples, Learner, Matrix, Result, Warning, WarningKind};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "n_components",
        help: "the number of Gaussians",
        ranges: &[Range::Whole(1)],
        default: Value::Number(1.0),
        grid: &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0],
    },
    Parameter {
        name: "covariance_type",
        help: "a matrix for each, one matrix for all, a variance for each feature, or one variance",
        ranges: &[Range::Words(Covariance::NAMES)],
        default: Value::word("full"),
        grid: &[],
    },
    Parameter {
        name: "reg_covar",
        help: "added to every variance, so that no component collapses on a point",
        ranges: &[Range::NotNegative],
        default: Value::Number(1e-6),
        grid: &[],
    },
    Parameter {
        name: "init_params",
        help: "start from k-means, from the rows nearest to drawn ones, or from random shares",
        ranges: &[Range::Words(MixtureSeeding::NAMES)],
        default: Value::word("kmeans"),
        grid: &[],
    },
    Parameter {
        name: "n_init",
        help: "the number of starts, of which the likeliest is kept",
        ranges: &[Range::Whole(1)],
        default: Value::Number(1.0),
        grid: &[],
    },
    Parameter {
        name: "max_iter",
        help: "the most rounds of one start",
        ranges: &[Range::Whole(0)],
        default: Value::Number(100.0),
        grid: &[],
    },
    Parameter {
        name: "tol",
        help: "stop when a round gains less than this in mean log likelihood",
        ranges: &[Range::NotNegative],
        default: Value::Number(1e-3),
        grid: &[],
    },
];

choices! {
    /// How the rows are first divided among a mixture's components.
    MixtureSeeding {
        /// By a run of k-means.
        KMeans = "kmeans",
        /// Each goes to the nearest of the rows that greedy k-means++ draws.
        KMeansPlusPlus = "k-means++",
        /// Each goes to the nearest of some rows that are drawn by weight.
        RandomFromData = "random_from_data",
        /// Each is divided in random shares.
        Random = "random",
    }
}

/// The parameters that a mixture starts from. Those that are not given are estimated.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MixtureStart {
    /// Each component's share. They add up to 1.
    pub shares: Option<Vec<f64>>,
    /// A row for each component.
    pub means: Option<Matrix>,
    /// The inverse covariances, laid out as [`MixtureModel::covariances`].
    pub precisions: Option<Vec<f64>>,
}

/// A mixture of Gaussians, fitted for the greatest likelihood by expectation maximisation.
///
/// Use it for clusters that overlap or differ in shape, or to estimate a density.
///
/// ```
/// use widest::data::Target;
/// use widest::models::cluster::Mixture;
/// use widest::{Context, Examples, Features, Learner};
///
/// let data = Examples::new(Features::dense(vec![0.0, 1.0, 80.0, 81.0], 1)?, Target::None)?;
/// let model = Mixture::new().n_components(2).fit(&data, &Context::new())?;
/// assert_eq!(model.shares(), [0.5, 0.5]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mixture {
    settings: Settings,
    start: MixtureStart,
}

constructor!(Mixture, Self { settings: Settings::new(PARAMETERS), start: MixtureStart::default() });

impl Mixture {
    setters! {
        /// The number of Gaussians.
        n_components("n_components": usize);
        /// The covariances that they may have.
        covariance_type("covariance_type": Covariance);
        /// What is added to every variance.
        reg_covar("reg_covar": f64);
        /// How the rows are first divided among the components.
        init_params("init_params": MixtureSeeding);
        /// The number of starts, of which the likeliest is kept.
        n_init("n_init": usize);
        /// The most rounds of one start.
        max_iter("max_iter": usize);
        /// Stops when a round gains less than this in mean log likelihood.
        tol("tol": f64);
    }

    /// Starts from these parameters; only once, if they include the means.
    pub fn starting_at(self, start: MixtureStart) -> Self {
        Self { start, ..self }
    }

    /// Checks the given start, and returns its covariances.
    fn given_covariances(
        &self,
        problem: &MixtureProblem,
        count: usize,
        cx: &Context,
    ) -> Result<Option<Vec<f64>>> {
        let MixtureStart { shares, means, precisions } = &self.start;
        let kind = problem.kind;
        let width = problem.features.columns();
        means.iter().try_for_each(|means| check_start("means", means, count, width))?;
        let proper =
            shares.as_ref().is_none_or(|shares| shares.len() == count && are_shares(shares));
        ensure!(proper, Parameter, "the starting shares must be {count} numbers that add up to 1");
        let Some(precisions) = precisions else { return Ok(None) };
        let shape = kind.shape(count, width);
        let fits = precisions.len() == kind.length(count, width);
        ensure!(fits, Parameter, "the starting precisions must have the shape {shape:?}");
        let is_symmetric = |matrix: &[f64]| {
            let cell = |row: usize, column: usize| matrix[row * width + column];
            (0..matrix.len()).map(|at| (at / width, at % width)).all(|(i, j)| {
                (cell(i, j) - cell(j, i)).abs() <= 1e-5 * (cell(i, i) * cell(j, j)).sqrt()
            })
        };
        let symmetric = !kind.has_matrices() || precisions.chunks(width * width).all(is_symmetric);
        let message = "the starting precisions must be symmetric and positive definite";
        let covariances = kind.inverses(precisions, width, cx).filter(|_| symmetric);
        cx.check()?;
        covariances.map(Some).ok_or_else(|| Error::Parameter(message.into()))
    }

    /// The parameters of a first division of the rows, which is left in `responsibilities`.
    fn estimate(
        &self,
        problem: &MixtureProblem,
        responsibilities: &mut Responsibilities,
        random: &mut Rng,
        cx: &Context,
    ) -> Result<Gaussians> {
        let how = self.settings.word("init_params");
        let count = responsibilities.count;
        if how == "random" && self.start.means.is_none() {
            for row in 0..problem.weights.len() {
                let drawn = Vec::from_iter((0..count).map(|_| 1.0 - random.random::<f64>()));
                let total: f64 = drawn.iter().sum();
                for (component, share) in drawn.into_iter().enumerate() {
                    let place = responsibilities.place(row, component);
                    responsibilities.values[place] = share / total;
                }
            }
            return problem.maximise(
                responsibilities,
                &Matrix::zeros(count, problem.features.columns()),
                cx,
            );
        }
        let weighted = WeightedPoints::new(problem.features, problem.weights, cx)?;
        let centres = match (&self.start.means, how) {
            (Some(means), _) => means.clone(),
            (_, "random_from_data") => {
                weighted.points.rows(&seeds::random_rows(&weighted, count, random))
            }
            _ => weighted.points.rows(&seeds::kmeans_plus_plus(&weighted, count, random, cx)?),
        };
        let rounds = if how == "kmeans" && self.start.means.is_none() { 300 } else { 0 };
        let run = weighted.run(centres, rounds, 1e-4, &cx.silent())?;
        for (row, &cluster) in run.clusters.iter().enumerate() {
            let place = responsibilities.place(row, cluster as usize);
            responsibilities.values[place] = 1.0;
        }
        problem.maximise(responsibilities, &run.centres, cx)
    }

    /// Runs the rounds from one start.
    fn iterate_em(
        &self,
        problem: &MixtureProblem,
        mut gaussians: Gaussians,
        mut responsibilities: Responsibilities,
        cx: &Context,
    ) -> Result<MixtureModel> {
        let most = self.settings.number("max_iter") as usize;
        let tol = self.settings.number("tol");
        let weight: f64 = problem.weights.iter().sum();
        let expect =
            |responsibilities: &mut Responsibilities, gaussians: &Gaussians| -> Result<f64> {
                responsibilities.update(gaussians, problem.features, cx)?;
                Ok(responsibilities
                    .log_densities
                    .iter()
                    .zip(problem.weights)
                    .map(|(d, w)| d * (w / weight))
                    .sum())
            };
        let mut curve = vec![expect(&mut responsibilities, &gaussians)?];
        let mut converged = false;
        while curve.len() <= most && !converged {
            let next = problem.maximise(&responsibilities, &gaussians.means, cx)?;
            let before = curve[curve.len() - 1];
            let after = expect(&mut responsibilities, &next)?;
            // The round after a small gain is kept, since its responsibilities were paid for.
            converged = matches!(curve[..], [.., a, b] if b - a < tol);
            if after >= before {
                gaussians = next;
            } else {
                // `reg_covar` or rounding has outweighed the gain.
                converged = true;
            }
            curve.push(after.max(before));
            cx.report((curve.len() - 1) as f64 / most as f64);
        }
        let mut warnings = Vec::from_iter(empty_clusters(&gaussians.shares));
        if !converged && most > 0 {
            let message =
                format!("the mixture was still gaining after {most} rounds; raise max_iter");
            warnings.push(Warning::new(WarningKind::Convergence, message));
        }
        Ok(MixtureModel { gaussians, curve, weight, converged, warnings })
    }
}

impl Learner for Mixture {
    type Model = MixtureModel;

    settings_in!(settings);

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        counts_grid(&self.settings, data)
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<MixtureModel> {
        let settings = &self.settings;
        let features = data.features();
        settings.check()?;
        let count = settings.number("n_components") as usize;
        let width = features.columns();
        let weights = checked_weights(data, "n_components", count)?;
        let kind = Covariance::named(settings.word("covariance_type")).expect("a checked word");
        let scatter = if kind.has_matrices() { width as f64 } else { 1.0 } * width as f64;
        let values = scatter * (5 * count + 32) as f64 + (data.rows() * count) as f64;
        ensure!(
            cx.could_hold((8.0 * values) as usize),
            Input,
            "{count} components of {width} features need {:.0} MB, which is over the memory \
             budget; raise it, or use fewer components or covariance_type=diag",
            8e-6 * values
        );
        let problem = MixtureProblem {
            features,
            weights: &weights,
            kind,
            ridge: settings.number("reg_covar"),
        };
        let covariances = self.given_covariances(&problem, count, cx)?;
        let run = |index: usize, cx: &Context| {
            let MixtureStart { mut shares, mut means, .. } = self.start.clone();
            let mut covariances = covariances.clone();
            let mut responsibilities = Responsibilities::zeros(data.rows(), count);
            if shares.is_none() || means.is_none() || covariances.is_none() {
                let found = self.estimate(
                    &problem,
                    &mut responsibilities,
                    &mut generator(cx.seed(), index as u64),
                    cx,
                )?;
                shares.get_or_insert(found.shares);
                means.get_or_insert(found.means);
                covariances.get_or_insert(found.covariances);
            }
            let (shares, means) = (shares.unwrap_or_default(), means.unwrap_or_default());
            let start = problem.gaussians(shares, means, covariances.unwrap_or_default(), cx)?;
            let model = self.iterate_em(&problem, start, responsibilities, cx)?;
            Ok((-model.log_likelihood(), model))
        };
        let starts =
            if self.start.means.is_some() { 1 } else { settings.number("n_init") as usize };
        best_start(starts, problem.pieces(usize::MAX).0, cx, run)
    }
}
