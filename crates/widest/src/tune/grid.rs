//! The candidates of a search: the user's values, the learner's defaults, and growth at an edge.

use super::Parameters;
use crate::compute::Order;
use crate::error::ensure;
use crate::learn::{Axis, Value};
use crate::{Examples, Learner, Result};

const MOST_CANDIDATES: usize = 10_000;

/// How many values a default axis may gain.
const MOST_GROWTH: usize = 3;

/// The parameter that numbers the blocks of [`Grid::of_blocks`].
const BLOCK: &str = "block";

/// A block for each combination of named choices, such as kernels, since each has its own axes.
pub(super) struct Grid {
    blocks: Vec<Block>,
    has_default_axes: bool,
    /// Whether a value that is no number has neighbours, as if it were larger than any.
    orders_words: bool,
}

struct Block {
    choices: Parameters,
    axes: Vec<Axis>,
    growth: Vec<usize>,
}

/// An end of an axis at which the best candidate beats all that lie further in.
pub(super) struct Edge {
    block: usize,
    axis: usize,
    at_start: bool,
    pub(super) name: String,
    pub(super) value: f64,
    /// The value that would continue the axis.
    pub(super) next: f64,
}

/// The learner with these values set.
pub(super) fn configured<L: Learner>(learner: &L, parameters: &Parameters) -> Result<L> {
    let mut learner = learner.clone();
    parameters
        .iter()
        .try_for_each(|(name, value)| learner.settings_mut().set(name, value.clone()))?;
    Ok(learner)
}

/// Every combination, with the first axis varying slowest.
fn product(start: &Parameters, axes: &[Axis]) -> Vec<Parameters> {
    axes.iter().fold(vec![start.clone()], |points, axis| {
        let extend = |point: &Parameters, value: &Value| {
            Parameters([&point.0[..], &[(axis.name.clone(), value.clone())]].concat())
        };
        points.iter().flat_map(|point| axis.values.iter().map(|v| extend(point, v))).collect()
    })
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |count, axis| count.saturating_mul(axis.values.len()))
}

fn check_size(candidates: usize) -> Result<()> {
    ensure!(
        candidates <= MOST_CANDIDATES,
        Parameter,
        "the search has more than {MOST_CANDIDATES} candidates; give fewer values"
    );
    Ok(())
}

impl Grid {
    /// The `given` axes and, if there is `data` to scale them by, the learner's default axes.
    pub(super) fn new<L: Learner>(
        learner: &L,
        given: &[Axis],
        data: Option<&Examples>,
    ) -> Result<Self> {
        let mut given = given.to_vec();
        for axis in &mut given {
            ensure!(!axis.values.is_empty(), Parameter, "{} has no values to try", axis.name);
            let mut settings = learner.settings().clone();
            axis.values.iter().try_for_each(|value| settings.set(&axis.name, value.clone()))?;
            let all = std::mem::take(&mut axis.values);
            all.into_iter()
                .for_each(|v| axis.values.extend((!axis.values.contains(&v)).then_some(v)));
        }
        check_size(count(&given))?;
        let (numeric, named): (Vec<_>, Vec<_>) =
            given.into_iter().partition(|axis| axis.values.iter().all(|v| v.as_number().is_some()));
        let mut blocks = Vec::new();
        let mut has_default_axes = false;
        for choices in product(&Parameters::default(), &named) {
            let axes = match data {
                Some(data) => with_defaults(&configured(learner, &choices)?, &numeric, data)?,
                None => numeric.clone(),
            };
            has_default_axes |= axes.len() > numeric.len();
            blocks.push(Block { choices, growth: vec![0; axes.len()], axes });
        }
        check_size(blocks.iter().map(|block| count(&block.axes)).sum())?;
        Ok(Self { blocks, has_default_axes, orders_words: true })
    }

    /// Every combination within each list of axes, as they are given.
    pub(super) fn of_blocks(blocks: Vec<Vec<Axis>>) -> Self {
        let block = |(number, axes): (usize, Vec<Axis>)| {
            let choices = Parameters(vec![(BLOCK.into(), number.into())]);
            Block { choices, growth: vec![0; axes.len()], axes }
        };
        let blocks = blocks.into_iter().enumerate().map(block).collect();
        Self { blocks, has_default_axes: false, orders_words: false }
    }

    /// Which of the lists of [`Self::of_blocks`] a point is from.
    pub(super) fn block_of(point: &Parameters) -> usize {
        point.get(BLOCK).and_then(Value::as_number).unwrap_or(0.0) as usize
    }

    /// Whether the learner supplied any of the axes.
    pub(super) fn has_default_axes(&self) -> bool {
        self.has_default_axes
    }

    /// Every candidate, in the order that settles ties.
    pub(super) fn points(&self) -> Vec<Parameters> {
        self.blocks.iter().flat_map(|block| product(&block.choices, &block.axes)).collect()
    }

    /// The candidate to take when none can be tried.
    pub(super) fn centre(&self) -> Parameters {
        // Named choices have no middle, and the first is the safest.
        let middle = |Axis { name, values, .. }: &Axis| {
            let at = if matches!(values[0], Value::Word(_)) { 0 } else { values.len() / 2 };
            Axis::new(name, [values[at].clone()])
        };
        let Block { choices, axes, .. } = &self.blocks[0];
        product(choices, &axes.iter().map(middle).collect::<Vec<_>>()).remove(0)
    }

    /// The candidates one step from `best` along one axis.
    pub(super) fn neighbours(&self, best: &Parameters) -> Vec<Parameters> {
        let block = self.blocks.iter().find(|block| best.0.starts_with(&block.choices.0));
        let mut neighbours = Vec::new();
        for Axis { name, values, .. } in block.iter().flat_map(|block| &block.axes) {
            let mut values: Vec<_> = values.iter().collect();
            values.retain(|value| self.orders_words || value.as_number().is_some());
            let number = |value: &Value| value.as_number().unwrap_or(f64::INFINITY);
            values.order_by(|a, b| number(a).total_cmp(&number(b)));
            let Some(at) = values.iter().position(|&v| Some(v) == best.get(name)) else { continue };
            for &value in [at.wrapping_sub(1), at + 1].iter().filter_map(|&at| values.get(at)) {
                let mut point = best.clone();
                for (_, slot) in point.0.iter_mut().filter(|(axis, _)| axis == name) {
                    *slot = value.clone();
                }
                neighbours.push(point);
            }
        }
        neighbours
    }

    /// The edges that `best` lies on. `is_rival` says whether a candidate does as well as it; where
    /// one further in does, the edge is a plateau, and nothing suggests that more lies beyond.
    pub(super) fn edges(
        &self,
        best: &Parameters,
        is_rival: impl Fn(&Parameters) -> bool,
    ) -> Vec<Edge> {
        let holds = |block: &Block| best.0.starts_with(&block.choices.0);
        let Some(block) = self.blocks.iter().position(holds) else { return Vec::new() };
        let Block { choices, axes, .. } = &self.blocks[block];
        let rivals: Vec<_> = product(choices, axes).into_iter().filter(is_rival).collect();
        let edge = |(axis, Axis { name, values, grows }): (usize, &Axis)| {
            let numbers: Vec<f64> = values.iter().map(Value::as_number).collect::<Option<_>>()?;
            // Of two values, one or the other is always at an end.
            let has_inside = numbers.len() > 2 || (*grows && numbers.len() == 2);
            if !has_inside || rivals.iter().any(|rival| rival.get(name) != best.get(name)) {
                return None;
            }
            let value = best.get(name)?.as_number()?;
            let outermost =
                numbers.iter().all(|&n| n <= value) || numbers.iter().all(|&n| n >= value);
            let others = numbers.iter().filter(|&&n| n != value);
            let nearest =
                others.min_by(|a, b| (*a - value).abs().total_cmp(&(*b - value).abs()))?;
            let step = if (value - nearest).abs() == 1.0 && !grows {
                2.0 * value - nearest
            } else {
                value * value / nearest
            };
            // Twelve digits, so that 0.001 follows 0.01 and not 0.0010000000000000002.
            let next: f64 = format!("{step:.11e}").parse().ok()?;
            let at_start = numbers[0] == value;
            (outermost && next.is_finite() && next != value && next != 0.0).then(|| Edge {
                block,
                axis,
                at_start,
                name: name.clone(),
                value,
                next,
            })
        };
        axes.iter().enumerate().filter_map(edge).collect()
    }

    /// Continues the axis past the edge, and says whether it could.
    pub(super) fn grow(&mut self, edge: &Edge) -> bool {
        let block = &mut self.blocks[edge.block];
        let (axis, growth) = (&mut block.axes[edge.axis], &mut block.growth[edge.axis]);
        if !axis.grows || *growth == MOST_GROWTH {
            return false;
        }
        *growth += 1;
        axis.values.insert(if edge.at_start { 0 } else { axis.values.len() }, edge.next.into());
        true
    }
}

/// The `given` axes with the default axes that they leave open. One that replaces a default axis
/// takes its place and direction, so that ties still go to the simpler model.
fn with_defaults<L: Learner>(learner: &L, given: &[Axis], data: &Examples) -> Result<Vec<Axis>> {
    let defaults = learner.default_grid(data);
    if given.is_empty() {
        return Ok(defaults);
    }
    let firsts = given.iter().map(|axis| (axis.name.clone(), axis.values[0].clone()));
    let mut open = configured(learner, &Parameters(firsts.collect()))?.default_grid(data);
    open.retain(|default| given.iter().all(|axis| axis.name != default.name));
    let mut axes = [given, &open].concat();
    let place = |axis: &Axis| defaults.iter().position(|default| default.name == axis.name);
    for axis in &mut axes[..given.len()] {
        if let Some(place) = place(axis) {
            let number = |value: &Value| value.as_number().unwrap_or(0.0);
            let rising = defaults[place].values.is_sorted_by_key(number);
            let key = |value: &Value| if rising { number(value) } else { -number(value) };
            axis.values.order_by(|a, b| key(a).total_cmp(&key(b)));
        }
    }
    axes.order_by_key(place);
    Ok(axes)
}
