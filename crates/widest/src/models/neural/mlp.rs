//! The multilayer network's settings.

use super::batch::NetworkTask;
use super::shape::{BYTES_TO_STORE, NetworkShape, check_size};
use super::{Activation, MlpModel, full_batch, stochastic};
use crate::error::ensure;
use crate::kernel::UsedColumns;
use crate::learn::{Axis, CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::layer::Layer;
use crate::models::shared::plateau::{SHUFFLE, n_iter_no_change};
use crate::{Context, Examples, Learner, Result};

/// From this many rows a pass has ten batches or more, and a search stops at a looser tolerance.
/// Passes that gain less than that are learning the training rows by heart.
const MANY_ROWS: usize = 2_000;
const TOLERANCE_FOR_MANY_ROWS: f64 = 1e-3;

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "hidden_layer_sizes",
        help: "the number of units in each hidden layer",
        ranges: &[Range::Sizes],
        default: Value::Number(100.0),
        grid: &[],
    },
    Parameter {
        name: "activation",
        help: "what a hidden unit does to its sum",
        ranges: &[Range::Words(Activation::NAMES)],
        default: Value::word("relu"),
        grid: &[],
    },
    Parameter {
        name: "solver",
        help: "adam or sgd take small batches; lbfgs takes all rows, and suits small data",
        ranges: &[Range::Words(Solver::NAMES)],
        default: Value::word("adam"),
        grid: &[],
    },
    Parameter {
        name: "alpha",
        help: "the strength of weight decay",
        ranges: &[Range::NotNegative],
        default: Value::Number(1e-4),
        grid: &[],
    },
    Parameter {
        name: "dropout",
        help: "the share of hidden units that each training row goes without",
        ranges: &[Range::Fraction { zero: true, one: false }],
        default: Value::Number(0.0),
        grid: &[],
    },
    Parameter {
        name: "batch_size",
        help: "the rows in a batch; auto is 200",
        ranges: &[Range::Words(&["auto"]), Range::Whole(1)],
        default: Value::word("auto"),
        grid: &[],
    },
    Parameter {
        name: "learning_rate_init",
        help: "the size of a step, at the start",
        ranges: &[Range::Positive],
        default: Value::Number(1e-3),
        grid: &[],
    },
    Parameter {
        name: "learning_rate",
        help: "how sgd's step shrinks: never, with time, or whenever progress stops",
        ranges: &[Range::Words(LearningRate::NAMES)],
        default: Value::word("constant"),
        grid: &[],
    },
    Parameter {
        name: "power_t",
        help: "invscaling divides the step by this power of the rows seen",
        ranges: &[Range::NotNegative],
        default: Value::Number(0.5),
        grid: &[],
    },
    Parameter {
        name: "momentum",
        help: "the share of its last step that sgd carries on",
        ranges: &[Range::Fraction { zero: true, one: true }],
        default: Value::Number(0.9),
        grid: &[],
    },
    Parameter {
        name: "nesterovs_momentum",
        help: "whether sgd looks ahead along its momentum",
        ranges: &[Range::Flag],
        default: Value::Flag(true),
        grid: &[],
    },
    Parameter {
        name: "beta_1",
        help: "how slowly adam forgets gradients",
        ranges: &[Range::Fraction { zero: true, one: false }],
        default: Value::Number(0.9),
        grid: &[],
    },
    Parameter {
        name: "beta_2",
        help: "how slowly adam forgets squared gradients",
        ranges: &[Range::Fraction { zero: true, one: false }],
        default: Value::Number(0.999),
        grid: &[],
    },
    Parameter {
        name: "epsilon",
        help: "keeps adam from dividing by zero",
        ranges: &[Range::Positive],
        default: Value::Number(1e-8),
        grid: &[],
    },
    Parameter {
        name: "early_stopping",
        help: "whether to stop by the accuracy on rows set aside, and keep the best weights",
        ranges: &[Range::Flag],
        default: Value::Flag(false),
        grid: &[],
    },
    Parameter {
        name: "validation_fraction",
        help: "the share of rows that early stopping sets aside",
        ranges: &[Range::Fraction { zero: false, one: false }],
        default: Value::Number(0.1),
        grid: &[],
    },
    SHUFFLE,
    CLASS_WEIGHT,
    Parameter {
        name: "tol",
        help: "the change that counts as progress; for lbfgs, the gradient at which to stop",
        ranges: &[Range::NotNegative],
        default: Value::Number(1e-4),
        grid: &[],
    },
    n_iter_no_change(10.0),
    Parameter {
        name: "max_iter",
        help: "the most passes over the rows, or iterations of lbfgs",
        ranges: &[Range::Whole(1)],
        default: Value::Number(1000.0),
        grid: &[],
    },
];

/// A multilayer network, trained by backpropagation on the log loss with weight decay.
///
/// Use it for curved boundaries in many rows of scaled numbers, such as pixels.
///
/// ```
/// use widest::models::neural::{Activation, Mlp, Solver};
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// let corners = Features::dense(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2)?;
/// let (xor, cx) = (Examples::classified(corners, [0, 1, 1, 0])?, Context::new());
/// let mlp = Mlp::new().hidden_layer_sizes(&[8]).activation(Activation::Tanh);
/// let model = mlp.solver(Solver::Lbfgs).fit(&xor, &cx)?;
/// assert_eq!(model.predict(xor.features(), &cx)?.classes, [0, 1, 1, 0]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mlp(Settings);

choices! {
    /// How a network's weights are found.
    Solver {
        /// Small batches, with a step size for each weight.
        Adam = "adam",
        /// Small batches, with momentum.
        Sgd = "sgd",
        /// All rows at once, by a quasi-Newton method. It suits small data.
        Lbfgs = "lbfgs",
    }
}

choices! {
    /// How the step of [`Solver::Sgd`] shrinks.
    LearningRate {
        /// It does not.
        Constant = "constant",
        /// By a power of the number of rows seen.
        InverseScaling = "invscaling",
        /// To a fifth, whenever progress stops.
        Adaptive = "adaptive",
    }
}

builders! {
    Mlp, PARAMETERS;
    /// What a hidden unit does to its sum.
    activation("activation": Activation);
    /// How the weights are found.
    solver("solver": Solver);
    /// The strength of weight decay.
    alpha("alpha": f64);
    /// The share of hidden units that each training row goes without.
    dropout("dropout": f64);
    /// The rows in a batch.
    batch_size("batch_size": usize);
    /// The size of a step, at the start.
    learning_rate_init("learning_rate_init": f64);
    /// How SGD's step shrinks.
    learning_rate("learning_rate": LearningRate);
    /// The power of the rows seen by which inverse scaling divides the step.
    power_t("power_t": f64);
    /// The share of its last step that SGD carries on.
    momentum("momentum": f64);
    /// Whether SGD looks ahead along its momentum.
    nesterovs_momentum("nesterovs_momentum": bool);
    /// How slowly Adam forgets gradients.
    beta_1("beta_1": f64);
    /// How slowly Adam forgets squared gradients.
    beta_2("beta_2": f64);
    /// Keeps Adam from dividing by zero.
    epsilon("epsilon": f64);
    /// Whether to stop by the accuracy on rows set aside, and keep the best weights.
    early_stopping("early_stopping": bool);
    /// The share of rows that early stopping sets aside.
    validation_fraction("validation_fraction": f64);
    /// Whether each pass takes the rows in a new order.
    shuffle("shuffle": bool);
    /// The change that counts as progress; for L-BFGS, the gradient at which to stop.
    tol("tol": f64);
    /// The passes without progress after which to stop.
    n_iter_no_change("n_iter_no_change": usize);
    /// The most passes over the rows, or iterations of L-BFGS.
    max_iter("max_iter": usize);
}

impl Mlp {
    /// The number of units in each hidden layer.
    pub fn hidden_layer_sizes(mut self, sizes: &[usize]) -> Self {
        self.0.put("hidden_layer_sizes", sizes.iter().map(|&size| size as f64).collect::<Vec<_>>());
        self
    }

    fn hidden_widths(&self) -> Vec<usize> {
        match self.0.get("hidden_layer_sizes") {
            Some(Value::List(sizes)) => sizes.iter().map(|&size| size as usize).collect(),
            _ => vec![self.0.number("hidden_layer_sizes") as usize],
        }
    }
}

impl Learner for Mlp {
    type Model = MlpModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<MlpModel> {
        let settings = &self.0;
        settings.check()?;
        let whole = settings.word("solver") == "lbfgs";
        let dropout = settings.number("dropout");
        ensure!(!whole || dropout == 0.0, Parameter, "dropout needs the solver adam or sgd");
        let labels = WeightedLabels::new(data, settings)?;
        let used = UsedColumns::of(data.features());
        let features = &used.narrow(data.features())?;
        let activation = Activation::named(settings.word("activation")).unwrap_or(Activation::Relu);
        let widths =
            [vec![features.columns()], self.hidden_widths(), vec![labels.outputs()]].concat();
        check_size(data.features().columns().saturating_mul(widths[1]), BYTES_TO_STORE, cx)?;
        let shape = NetworkShape::new(widths, activation, cx)?;
        let task = NetworkTask { shape: &shape, features, labels: &labels, dropout };
        let (mut layers, history) = match whole {
            true => full_batch::train(task, settings, cx),
            false => stochastic::train(task, data, settings, cx),
        }?;
        let last = layers.pop().map(|last| Layer::scoring(&labels, last.weights, last.intercepts));
        layers.extend(last);
        layers[0].weights = used.widen(std::mem::take(&mut layers[0].weights));
        Ok(MlpModel { layers, activation, history })
    }

    /// Each point costs a whole training, so the grid is short and does not grow.
    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        let settings = &self.0;
        if settings.is_set("alpha") {
            return Vec::new();
        }
        let alphas = [1.0, 1e-2, 1e-4].map(|alpha| alpha * data.weight_unit());
        let mut grid = vec![Axis::new("alpha", alphas)];
        let stops_by_loss = settings.word("solver") == "adam" && !settings.flag("early_stopping");
        if stops_by_loss && !settings.is_set("tol") && data.rows() >= MANY_ROWS {
            grid.push(Axis::new("tol", [TOLERANCE_FOR_MANY_ROWS]));
        }
        grid
    }
}
