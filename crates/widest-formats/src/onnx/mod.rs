//! A model as an ONNX graph, from a table's columns to its labels. This is not a supported API.
//!
//! The graph uses only standard operators, and computes in double precision. ONNX's ready-made
//! classifiers are single precision, and could not keep the scores to four places.

mod adaptive;
mod auto;
mod dates;
mod derived;
mod graph;
mod inputs;
mod layers;
mod neighbors;
mod proto;
mod strings;
mod svm;
mod trees;
mod value;
mod vectors;
mod words;

use std::collections::HashSet;

use prost::Message;
use widest::data::{Labels, ValueType};
use widest::models::adaptive::AdaptiveModel;
use widest::models::approximate::ApproximateModel;
use widest::models::auto::AutoModel;
use widest::models::boosting::BoostingModel;
use widest::models::neighbors::KnnModel;
use widest::models::svm::SvmModel;
use widest::models::trees::TreeModel;
use widest::workflow::TableModel;
use widest::{Error, Predictor, Result, Warning};

use graph::{Graph, ML_DOMAIN};
use proto::{Element, Entry, OperatorSet, Tensor};
use value::Value;
use vectors::Vectors;

const OUTPUTS: [&str; 3] = ["label", "scores", "probabilities"];
/// The most that a protocol buffer can hold.
const MOST_BYTES: usize = i32::MAX as usize;

/// A model in ONNX's format.
pub struct Export {
    /// The file's content.
    pub bytes: Vec<u8>,
    /// Each input's name and type, such as `double [rows, 1]`.
    pub inputs: Vec<(String, String)>,
    /// The same of each output.
    pub outputs: Vec<(String, String)>,
    /// The columns in which the graph reads less than widest does.
    pub warnings: Vec<Warning>,
}

/// What a model says about each row, as in [`widest::Prediction`].
struct Answers<'g> {
    /// One column.
    classes: Value<'g>,
    /// The probabilities if the model has them, and else its scores.
    values: Value<'g>,
    are_probabilities: bool,
    /// The scores behind the probabilities, if they are log odds.
    log_odds: Option<Value<'g>>,
}

impl<'g> Answers<'g> {
    fn of_shares(shares: Value<'g>) -> Self {
        Self {
            classes: shares.first_largest(),
            values: shares,
            are_probabilities: true,
            log_odds: None,
        }
    }
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("ONNX cannot express this model: {cause}"))
}

/// The model with its preparation and its decision rule.
pub fn export(model: &TableModel) -> Result<Export> {
    let (schema, classes) = (model.encoder().schema(), model.classes().len());
    // The loader leaves it to a prediction to find that a model and its columns do not agree.
    model.check_shape()?;
    let columns = schema.fields().iter().map(|field| field.name.clone());
    let graph = Graph::new(HashSet::from_iter(columns.chain(OUTPUTS.map(String::from))));
    let encoder = model.encoder();
    let answers = match model.model().downcast::<AutoModel>() {
        Some(blend) => auto::answers(blend, classes, &graph, encoder)?,
        None => answers(model, inputs::features(&graph, encoder, &[encoder.pipeline()])?[0])?,
    };

    let (labels, element) = labels(&graph, schema.classes());
    let label = labels.gather(0, decided(model, &answers)?.reshape(&[-1]));
    graph.output("label", label, element, &[None]);
    let (name, width) = match answers.are_probabilities {
        true => ("probabilities", classes),
        false => ("scores", if classes == 2 { 1 } else { classes }),
    };
    graph.output(name, answers.values, Element::Double, &[None, Some(width)]);

    let graph = graph.finish(model.model().name(), &["label", name]);
    let [inputs, outputs] = [&graph.input, &graph.output]
        .map(|all| all.iter().map(|value| value.described()).collect());
    let operators = |(domain, version): (&str, i64)| OperatorSet { domain: domain.into(), version };
    let names = serde_json::Value::from(model.classes()).to_string();
    let file = proto::Model {
        ir_version: 9,
        producer_name: "widest".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph),
        opset_import: [("", 20), (ML_DOMAIN, 4)].map(operators).into(),
        metadata_props: vec![Entry { key: "classes".into(), value: names }],
    };
    if file.encoded_len() > MOST_BYTES {
        return Err(refusal("its numbers pass the format's limit of 2 GiB; train a smaller one"));
    }
    Ok(Export { bytes: file.encode_to_vec(), inputs, outputs, warnings: inputs::warnings(schema) })
}

fn answers<'g>(table_model: &TableModel, x: Value<'g>) -> Result<Answers<'g>> {
    let model = table_model.model();
    if let Some(machine) = model.downcast::<SvmModel>() {
        return svm::answers(machine.parts(), x);
    }
    if let Some(machine) = model.downcast::<ApproximateModel>() {
        let values = Vectors::new(machine.landmarks()).kernel_values(x, machine.kernel())?;
        return layers::linear(&model.describe(), "coefficients", false, values);
    }
    if let Some(machine) = model.downcast::<AdaptiveModel>() {
        return adaptive::answers(machine, x);
    }
    if let Some(forest) = model.downcast::<TreeModel>() {
        return Ok(trees::answers(forest.trees(), table_model.classes().len(), x));
    }
    if let Some(boosted) = model.downcast::<BoostingModel>() {
        return Ok(trees::boosted(boosted, x));
    }
    if let Some(stored) = model.downcast::<KnnModel>() {
        return Ok(neighbors::answers(stored, x));
    }
    match model.name() {
        "linear-svm" | "perceptron" => layers::linear(&model.describe(), "weights", false, x),
        "logistic" => layers::linear(&model.describe(), "weights", true, x),
        "mlp" => layers::network(&model.describe(), x),
        other => Err(refusal(format!("it is '{other}', which is not a classifier"))),
    }
}

/// Each row's class by the stored threshold, offsets or costs, or else as the model itself decides.
fn decided<'g>(model: &TableModel, answers: &Answers<'g>) -> Result<Value<'g>> {
    let (rule, &Answers { classes, values, are_probabilities, .. }) =
        (&model.summary().rule, answers);
    if let Some(offsets) = &rule.offsets {
        let shifted = match are_probabilities {
            true => values * values.graph.doubles(offsets.iter().map(|offset| offset.exp())),
            false => values + values.graph.doubles(offsets.iter().copied()),
        };
        return Ok(shifted.first_largest());
    }
    Ok(match (&rule.positive, rule.threshold, &rule.costs) {
        (Some(label), Some(threshold), _) => {
            let positive = model.encoder().schema().classes().code(label)?;
            let evidence = match positive {
                _ if are_probabilities => values.column(positive as usize),
                1 => values,
                _ => -values,
            };
            evidence.at_least(threshold).choose(i64::from(positive), 1 - i64::from(positive))
        }
        (.., Some(costs)) if are_probabilities && costs.len() > 2 => {
            (values * values.graph.doubles(costs.iter().copied())).first_largest()
        }
        _ => classes,
    })
}

/// The labels in the type that they had in the table.
fn labels<'g>(graph: &'g Graph, classes: &Labels) -> (Value<'g>, Element) {
    let names = || classes.names().iter();
    let integers: Result<Vec<i64>, _> = names().map(|name| name.parse()).collect();
    let doubles: Result<Vec<f64>, _> = names().map(|name| name.replace(',', ".").parse()).collect();
    match (classes.value_type(), integers, doubles) {
        (ValueType::Integer, Ok(integers), _) => (graph.integers(integers), Element::Integer),
        (ValueType::Float, _, Ok(doubles)) => (graph.doubles(doubles), Element::Double),
        (ValueType::Boolean, ..) => {
            let truths =
                graph.integers(names().map(|name| name.eq_ignore_ascii_case("true").into()));
            (truths.cast(Element::Boolean), Element::Boolean)
        }
        _ => (graph.constant(Tensor::texts(names())), Element::Text),
    }
}
