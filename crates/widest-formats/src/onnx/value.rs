//! A tensor in a graph. Arithmetic on it adds nodes, so that formulas read as formulas.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Range, Sub};

use super::graph::Graph;
use super::proto::{Attribute, Element, Tensor};

#[derive(Clone, Copy)]
pub(super) struct Value<'g> {
    pub(super) graph: &'g Graph,
    pub(super) id: usize,
}

/// A value, or a constant that becomes one.
pub(super) trait Operand<'g> {
    fn into_value(self, graph: &'g Graph) -> Value<'g>;
}

impl<'g> Operand<'g> for Value<'g> {
    fn into_value(self, _: &'g Graph) -> Value<'g> {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn into_value(self, graph: &'g Graph) -> Value<'g> {
        graph.matrix([self], &[])
    }
}

impl<'g> Operand<'g> for i64 {
    fn into_value(self, graph: &'g Graph) -> Value<'g> {
        graph.constant(Tensor::integers([self]).shaped(&[]))
    }
}

impl<'g> Operand<'g> for &str {
    fn into_value(self, graph: &'g Graph) -> Value<'g> {
        graph.constant(Tensor::texts([self]).shaped(&[]))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:literal),+) => {$(
        impl<'g, T: Operand<'g>> $name<T> for Value<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with($operator, other)
            }
        }
    )+};
}
operators!(Add add "Add", Sub sub "Sub", Mul mul "Mul", Div div "Div");
operators!(BitAnd bitand "And", BitOr bitor "Or");

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map("Neg")
    }
}

impl Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.map("Not")
    }
}

impl<'g> Value<'g> {
    /// Any operator with one output, whose first input this is.
    pub(super) fn apply(
        self,
        operator: &str,
        others: &[Self],
        attributes: impl Into<Vec<Attribute>>,
    ) -> Self {
        self.graph.node::<1>(operator, &[&[self], others].concat(), attributes)[0]
    }

    pub(super) fn map(self, operator: &str) -> Self {
        self.apply(operator, &[], [])
    }

    pub(super) fn with(self, operator: &str, other: impl Operand<'g>) -> Self {
        self.apply(operator, &[other.into_value(self.graph)], [])
    }

    pub(super) fn copied(self) -> Self {
        self.map("Identity")
    }

    pub(super) fn equals(self, other: impl Operand<'g>) -> Self {
        self.with("Equal", other)
    }

    pub(super) fn above(self, other: impl Operand<'g>) -> Self {
        self.with("Greater", other)
    }

    pub(super) fn at_least(self, other: impl Operand<'g>) -> Self {
        self.with("GreaterOrEqual", other)
    }

    /// `yes` where this is true, and `no` elsewhere.
    pub(super) fn choose(self, yes: impl Operand<'g>, no: impl Operand<'g>) -> Self {
        self.apply("Where", &[yes.into_value(self.graph), no.into_value(self.graph)], [])
    }

    pub(super) fn cast(self, element: Element) -> Self {
        self.apply("Cast", &[], [Attribute::integer("to", element as i64)])
    }

    pub(super) fn double(self) -> Self {
        self.cast(Element::Double)
    }

    /// As in NumPy, one length may be −1. A 0 keeps the length that is there.
    pub(super) fn reshape(self, shape: &[i64]) -> Self {
        self.with("Reshape", self.graph.integers(shape.iter().copied()))
    }

    pub(super) fn unsqueeze(self, axis: i64) -> Self {
        self.with("Unsqueeze", self.graph.integers([axis]))
    }

    /// This value repeated as broadcasting would, to the shape of `other`.
    pub(super) fn expand_like(self, other: Self) -> Self {
        self.with("Expand", other.map("Shape"))
    }

    pub(super) fn gather(self, axis: i64, indices: impl Operand<'g>) -> Self {
        self.apply("Gather", &[indices.into_value(self.graph)], [Attribute::integer("axis", axis)])
    }

    /// For each row, the columns that the same row of `indices` names.
    pub(super) fn gather_in_rows(self, indices: Self) -> Self {
        self.apply("GatherElements", &[indices], [Attribute::integer("axis", 1)])
    }

    pub(super) fn columns(self, span: Range<usize>) -> Self {
        self.apply("Slice", &[span.start, span.end, 1].map(|at| self.graph.indices([at])), [])
    }

    pub(super) fn column(self, at: usize) -> Self {
        self.columns(at..at + 1)
    }

    /// A matrix with `count` more columns of `fill`.
    pub(super) fn padded(self, count: usize, fill: impl Operand<'g>) -> Self {
        let rows = self.apply("Shape", &[], [Attribute::integer("end", 1)]);
        let shape = self.graph.concatenate(&[rows, self.graph.indices([count])], 0);
        self.graph.concatenate(&[self, fill.into_value(self.graph).with("Expand", shape)], 1)
    }

    /// One of the `Reduce…` operators along an axis, which stays with length 1 if `keep`.
    pub(super) fn reduce(self, operator: &str, axis: i64, keep: bool) -> Self {
        let keep = Attribute::integer("keepdims", keep.into());
        self.apply(operator, &[self.graph.integers([axis])], [keep])
    }

    pub(super) fn row_sums(self) -> Self {
        self.reduce("ReduceSum", 1, true)
    }

    /// Whether any flag is true, without dimensions.
    pub(super) fn any(self) -> Self {
        self.double().apply("ReduceSum", &[], [Attribute::integer("keepdims", 0)]).above(0.0)
    }

    /// The position of each row's largest value, the earliest among equals, as a column.
    pub(super) fn first_largest(self) -> Self {
        self.apply("ArgMax", &[], [Attribute::integer("axis", 1)])
    }

    pub(super) fn times_matrix(self, other: Self) -> Self {
        self.with("MatMul", other)
    }

    /// The value of each key in a table, and `otherwise` for one that it lacks.
    pub(super) fn look_up(self, keys: Tensor, values: Vec<i64>, otherwise: i64) -> Self {
        let table = [
            Attribute::tensor("keys_tensor", keys),
            Attribute::tensor("values_tensor", Tensor::integers(values)),
            Attribute::tensor("default_tensor", Tensor::integers([otherwise])),
        ];
        self.apply("LabelEncoder", &[], table)
    }

    /// This number, after a step named `complaint` that stops the run where `sound` is false.
    pub(super) fn checked(self, sound: Self, complaint: String) -> Self {
        let zero = self.graph.doubles([0.0]).gather(0, (!sound).cast(Element::Integer));
        self.graph.name_last_node(complaint);
        self + zero
    }
}
