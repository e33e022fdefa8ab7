//! The one list of models, and learners and models whose type is chosen at run time.

mod any;

pub use any::{AnyLearner, AnyModel};

use crate::learn::{Record, Stored};
use crate::models::adaptive::AdaptiveSvm;
use crate::models::approximate::ApproximateSvm;
use crate::models::auto::Auto;
use crate::models::boosting::{BoostingModel, GradientBoosting};
use crate::models::cluster::{KMeans, Mixture};
use crate::models::linear::{LinearSvm, Logistic, Perceptron};
use crate::models::neighbors::Knn;
use crate::models::neural::Mlp;
use crate::models::svm::{NuSvm, NuSvr, OneClassSvm, Svm, Svr};
use crate::models::trees::{DecisionTree, RandomForest};
use crate::wording::did_you_mean;
use crate::{Error, Learner, Result};

/// A learner that is in the catalog.
trait Listed: Learner<Model: Stored + 'static> + Default + 'static {
    const NAME: &str;
}

/// One kind of model.
pub struct Entry {
    name: &'static str,
    summary: &'static str,
    classifies: bool,
    learner: fn() -> AnyLearner,
    load: fn(Record) -> Result<AnyModel>,
}

macro_rules! catalog {
    ($($name:literal: $learner:ty, classifies: $classifies:literal, $summary:literal;)*) => {
        static ENTRIES: &[Entry] = &[$(Entry {
            name: $name,
            summary: $summary,
            classifies: $classifies,
            learner: || <$learner>::default().into(),
            load: |record| Ok(AnyModel::new::<$learner>(Stored::from_record(record)?)),
        }),*];

        $(impl Listed for $learner {
            const NAME: &str = $name;
        }

        impl From<$learner> for AnyLearner {
            fn from(learner: $learner) -> Self {
                Self::new(learner)
            }
        })*
    };
}

catalog! {
    "svm": Svm, classifies: true,
        "a support vector machine with a kernel";
    "auto": Auto, classifies: true,
        "the best for the table: a blend of boosted trees, an SVM and more";
    "nu-svm": NuSvm, classifies: true,
        "an SVM that is set by its share of margin errors";
    "one-class-svm": OneClassSvm, classifies: false,
        "an SVM that finds novel rows";
    "svr": Svr, classifies: false,
        "support vector regression";
    "nu-svr": NuSvr, classifies: false,
        "support vector regression that finds its own tube";
    "approximate-svm": ApproximateSvm, classifies: true,
        "an approximate kernel SVM, for very many rows";
    "adaptive-svm": AdaptiveSvm, classifies: true,
        "an SVM that learns which columns matter, and tunes itself";
    "linear-svm": LinearSvm, classifies: true,
        "a linear support vector machine, for many rows or sparse text";
    "logistic": Logistic, classifies: true,
        "logistic regression: a linear model with probabilities";
    "perceptron": Perceptron, classifies: true,
        "the perceptron: a linear model that learns from its mistakes";
    "mlp": Mlp, classifies: true,
        "a multilayer neural network";
    "tree": DecisionTree, classifies: true,
        "a decision tree, whose rules can be read";
    "forest": RandomForest, classifies: true,
        "a random forest: many trees that vote";
    "boosting": GradientBoosting, classifies: true,
        "boosted trees: each corrects those before it";
    "knn": Knn, classifies: true,
        "nearest neighbours: the most similar training rows vote";
    "kmeans": KMeans, classifies: false,
        "k-means: each row belongs to its nearest centre";
    "mixture": Mixture, classifies: false,
        "a mixture of Gaussians, by expectation maximisation";
}

#[doc(hidden)]
impl From<BoostingModel> for AnyModel {
    fn from(model: BoostingModel) -> Self {
        Self::new::<GradientBoosting>(model)
    }
}

/// Every kind of model, the default first.
pub fn entries() -> &'static [Entry] {
    ENTRIES
}

/// The kind of model with this name.
pub fn find(name: &str) -> Result<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == name).ok_or_else(|| {
        let names: Vec<_> = ENTRIES.iter().map(Entry::name).collect();
        let nearest = did_you_mean(name, names.iter().copied());
        let names = names.join(", ");
        Error::Parameter(format!("unknown model '{name}'{nearest}; the models are {names}"))
    })
}

impl Entry {
    /// The name that the command line and model files use.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether it learns from class labels.
    pub fn classifies(&self) -> bool {
        self.classifies
    }

    /// A learner with the default settings.
    pub fn learner(&self) -> AnyLearner {
        (self.learner)()
    }
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entry").field("name", &self.name).finish_non_exhaustive()
    }
}
