//! Nearest neighbours: distances to every stored row, and the vote.

use widest::Predictor;
use widest::models::neighbors::KnnModel;

use super::Answers;
use super::proto::{Attribute, Element};
use super::value::Value;
use super::vectors::Vectors;

/// Distances that differ by this share of their size are a tie, as in the library.
const TIE: f64 = 1e-10;
/// The most that rounding adds to a sum, as a share of its terms.
const ROUNDING: f64 = 1e-13;

pub(super) fn answers<'g>(model: &KnnModel, x: Value<'g>) -> Answers<'g> {
    let graph = x.graph;
    let parts = model.parts();
    let facts = model.describe();
    let word = |name| facts.fact(name).map(ToString::to_string).unwrap_or_default();
    let metric = word("metric");
    let rows = Vectors::new(parts.rows);
    let (sums, size) = match (metric.as_str(), parts.projection) {
        ("manhattan", _) => rows.absolute_distances(x),
        ("cosine", _) => rows.directions().squared_distances(direction(x)),
        (_, Some((centre, matrix))) => {
            let map = graph.matrix(matrix.to_vec(), &[centre.len(), matrix.len() / centre.len()]);
            let x = (x - graph.doubles(centre.to_vec())).times_matrix(map);
            rows.projected(centre, matrix).squared_distances(x)
        }
        _ => rows.squared_distances(x),
    };
    let distance = |sums: Value<'g>| match metric.as_str() {
        "manhattan" => sums,
        "cosine" => sums * 0.5,
        _ => sums.map("Sqrt"),
    };
    let noise = size * ROUNDING;
    let sums = sums.above(noise).choose(sums, 0.0);
    let margin = |sum: Value<'g>| sum * TIE + noise;

    // A row counts as its weight, and the rows that tie for the last place share what is left.
    let wanted = model.n_neighbors() as f64;
    let (first, last) = first_and_last(sums, parts.weights, wanted);
    let weights = graph.matrix(parts.weights.to_vec(), &[parts.weights.len(), 1]);
    let inside = (last - margin(last)).above(sums).double();
    let tied = (last + margin(last)).at_least(sums).double() - inside;
    let part = (-inside.times_matrix(weights) + wanted) / tied.times_matrix(weights);
    let voters = inside + tied * part.with("Min", 1.0);

    let nearest = distance(first);
    let each = distance(sums);
    let is_farther = sums.above(first + margin(first));
    let votes = match word("vote").as_str() {
        "distance" => voters * is_farther.choose(nearest / each, 1.0),
        "gaussian" => {
            let given = facts.fact("bandwidth").and_then(|width| width.as_number());
            let width = given.map_or(distance(last), |width| graph.doubles([width]));
            let decay = (-((each - nearest) / width) * ((each + nearest) / width)).map("Exp");
            voters * is_farther.choose(decay, 1.0)
        }
        _ => voters,
    };
    let classes = parts.class_weights.len();
    let mut ballots = vec![0.0; parts.codes.len() * classes];
    for ((ballot, &code), weight) in ballots.chunks_mut(classes).zip(parts.codes).zip(parts.weights)
    {
        ballot[code as usize] = weight * parts.class_weights[code as usize];
    }
    let totals = votes.times_matrix(graph.matrix(ballots, &[parts.codes.len(), classes]));
    Answers::of_shares(totals / totals.row_sums())
}

/// Each row at length 1, with one more column that gives a row of zeros a direction of its own.
fn direction(x: Value<'_>) -> Value<'_> {
    let length = x.reduce("ReduceSumSquare", 1, true).map("Sqrt");
    let zero = length.equals(0.0).double();
    x.graph.concatenate(&[x / (length + zero), zero], 1)
}

/// For each row, the sum of its nearest neighbour, and that of the neighbour at which the weights
/// so far add up to `wanted`.
fn first_and_last<'g>(sums: Value<'g>, weights: &[f64], wanted: f64) -> (Value<'g>, Value<'g>) {
    let graph = sums.graph;
    let mut lightest = weights.to_vec();
    let enough = wanted * (1.0 - 1e-12);
    lightest.sort_unstable_by(f64::total_cmp);
    let mut total = 0.0;
    let too_few = lightest.iter().take_while(|&&weight| {
        total += weight;
        total < enough
    });
    let most = (too_few.count() + 1).min(weights.len());
    let smallest = [Attribute::integer("largest", 0)];
    let [nearest, rows] = graph.node("TopK", &[sums, graph.indices([most])], smallest);
    let reached = graph.doubles(weights.to_vec()).gather(0, rows).with("CumSum", 1);
    let place = (!reached.at_least(enough)).double().row_sums().with("Min", most as f64 - 1.0);
    (nearest.column(0), nearest.gather_in_rows(place.cast(Element::Integer)))
}
