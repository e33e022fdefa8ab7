//! A support vector machine: kernel sums, votes, sigmoids and pairwise coupling.

use widest::Result;
use widest::models::svm::{Kernel, SvmParts};

use super::Answers;
use super::proto::{Element, Tensor};
use super::value::Value;
use super::vectors::Vectors;

/// Pairwise probabilities stay this far from 0 and 1, as in the library.
const LEAST: f64 = 1e-7;

pub(super) fn answers<'g>(parts: &SvmParts, x: Value<'g>) -> Result<Answers<'g>> {
    let graph = x.graph;
    let present = parts.classes.len();
    let pairs = Pairs::new(present);
    let by_pair = pair_scores(parts, x)?;
    // Each class's place among those present, or the place after the last.
    let place = |class| parts.classes.binary_search(&(class as u32)).unwrap_or(present);
    let spread = |values: Value<'g>, absent: f64| {
        values.padded(1, absent).gather(1, graph.indices((0..parts.class_count).map(place)))
    };

    let (mut values, mut winner) = if parts.class_count == 2 {
        let second = if parts.tolerance == 0.0 { "LessOrEqual" } else { "Less" };
        (-by_pair, by_pair.with(second, 0.0).cast(Element::Integer))
    } else {
        let total = |first, second| pairs.square(first, second).reduce("ReduceSum", 2, false);
        let won = by_pair.above(0.0).double();
        let votes = total(won, -won + 1.0);
        let confidence = total(by_pair, -by_pair);
        let scores = votes + confidence / ((confidence.map("Abs") + 1.0) * 3.0);
        let winner = if parts.break_ties { scores } else { votes }.first_largest();
        (spread(scores, f64::NEG_INFINITY), winner)
    };
    let are_probabilities = !parts.sigmoids.is_empty();
    if are_probabilities {
        let [slopes, offsets] =
            [0, 1].map(|at| graph.doubles(parts.sigmoids.iter().map(|s| s[at])));
        let first = ((by_pair * slopes + offsets).map("Exp") + 1.0).map("Reciprocal");
        let coupled = pairs.couple(first.with("Max", LEAST).with("Min", 1.0 - LEAST));
        winner = coupled.first_largest();
        values = spread(coupled, 0.0);
    }
    let classes = graph.integers(parts.classes.iter().map(|&class| class.into()));
    Ok(Answers { classes: classes.gather(0, winner), values, are_probabilities, log_odds: None })
}

/// Each pair's score, which is positive for its first class.
pub(super) fn pair_scores<'g>(parts: &SvmParts, x: Value<'g>) -> Result<Value<'g>> {
    let sums = kernel_sums(parts, &Pairs::new(parts.classes.len()), x)?;
    Ok(sums + x.graph.doubles(parts.intercepts.iter().copied()))
}

/// Each pair's sum over the support vectors of its two classes.
fn kernel_sums<'g>(parts: &SvmParts, pairs: &Pairs, x: Value<'g>) -> Result<Value<'g>> {
    let graph = x.graph;
    let others = pairs.classes - 1;
    let vectors = &parts.support_vectors;
    let width = vectors.columns();
    // A linear kernel's sums are weight vectors, which are smaller unless the classes are many.
    let folded = parts.kernel == Kernel::Linear && pairs.list.len() * 2 <= vectors.rows().max(2);
    let values = match &parts.kernel {
        _ if folded => x,
        Kernel::Precomputed => x.gather(1, graph.indices(parts.support_rows.iter().copied())),
        kernel => Vectors::new(vectors).kernel_values(x, kernel)?,
    };
    let mut sums = Vec::new();
    let mut start = 0;
    for &count in &parts.support_counts {
        let span = start..start + count;
        start += count;
        let coefficients = |row| (0..others).map(move |other| parts.coefficients.row(other)[row]);
        if folded {
            let mut weights = vec![0.0; width * others];
            for row in span {
                vectors.row(row).for_each_nonzero(|column, value| {
                    let terms = weights[column * others..].iter_mut().zip(coefficients(row));
                    terms.for_each(|(weight, coefficient)| *weight += coefficient * value);
                });
            }
            sums.push(x.times_matrix(graph.matrix(weights, &[width, others])));
        } else {
            let of_class = graph.matrix(span.clone().flat_map(coefficients), &[count, others]);
            sums.push(values.columns(span).times_matrix(of_class));
        }
    }
    let sums = graph.concatenate(&sums, 1);
    let firsts = graph.indices(pairs.list.iter().map(|&(i, j)| i * others + j - 1));
    let seconds = graph.indices(pairs.list.iter().map(|&(i, j)| j * others + i));
    Ok(sums.gather(1, firsts) + sums.gather(1, seconds))
}

/// The pairs (0, 1), (0, 2) … (1, 2) … of some classes.
pub(super) struct Pairs {
    classes: usize,
    pub(super) list: Vec<(usize, usize)>,
}

impl Pairs {
    pub(super) fn new(classes: usize) -> Self {
        let list = (0..classes).flat_map(|i| (i + 1..classes).map(move |j| (i, j))).collect();
        Self { classes, list }
    }

    /// For each row, a square that has a pair's `first` value at (i, j), its `second` at (j, i),
    /// and zeros on the diagonal.
    fn square<'g>(&self, first: Value<'g>, second: Value<'g>) -> Value<'g> {
        let graph = first.graph;
        let count = self.list.len() as i64;
        let k = self.classes;
        let mut places = vec![2 * count; k * k];
        for (pair, &(i, j)) in (0..).zip(&self.list) {
            (places[i * k + j], places[j * k + i]) = (pair, count + pair);
        }
        let places = graph.constant(Tensor::integers(places).shaped(&[k, k]));
        graph.concatenate(&[first, second], 1).padded(1, 0.0).gather(1, places)
    }

    /// Pairwise coupling by the library's own iteration. That stops at a loose tolerance, so an exact
    /// solution would give other probabilities.
    fn couple<'g>(&self, first: Value<'g>) -> Value<'g> {
        let graph = first.graph;
        let k = self.classes;
        let second = -first + 1.0;
        if k == 2 {
            return graph.concatenate(&[first, second], 1);
        }
        let identity = graph.matrix((0..k * k).map(|at| f64::from(at % (k + 1) == 0)), &[k, k]);
        let diagonal = self.square(second * second, first * first).reduce("ReduceSum", 2, false);
        let both = first * second;
        let q = diagonal.unsqueeze(2) * identity - self.square(both, both);
        let even = graph.doubles([1.0 / k as f64]).expand_like(diagonal);

        let [p] = graph.repeat(k.max(100), Element::Double, [even], |_, [p]| {
            let qp = (q * p.unsqueeze(1)).reduce("ReduceSum", 2, false);
            let level = (qp * p).row_sums();
            let gap = (qp - level).map("Abs").reduce("ReduceMax", 1, true);
            let unsettled = gap.at_least(0.005 / k as f64);
            let pass = |class: Value<'g>, [p, qp, level]: [Value<'g>; 3]| {
                let [class_q, class_qp] =
                    [diagonal, qp].map(|all| all.gather(1, class.unsqueeze(0)));
                let change = unsettled.choose((level - class_qp) / class_q, 0.0);
                let growth = change + 1.0;
                let next = [
                    (p + change * identity.gather(0, class)) / growth,
                    (qp + change * q.gather(1, class)) / growth,
                    (level + change * (change * class_q + class_qp * 2.0)) / (growth * growth),
                ];
                (next, None)
            };
            let [p, ..] = graph.repeat(k, Element::Double, [p, qp, level], pass);
            ([p], Some(unsettled.any()))
        });
        p
    }
}
