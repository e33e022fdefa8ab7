//! A graph under construction.

use std::cell::RefCell;
use std::collections::HashSet;

use super::proto::{self, Attribute, Element, Node, Tensor, ValueInfo};
use super::value::{Operand, Value};

pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";

pub(super) struct Graph(RefCell<State>);

#[derive(Default)]
struct State {
    /// The name of each value.
    names: Vec<String>,
    /// Names that only an input or output may have.
    reserved: HashSet<String>,
    graph: proto::Graph,
}

impl Graph {
    pub(super) fn new(reserved: HashSet<String>) -> Self {
        Self(RefCell::new(State { reserved, ..State::default() }))
    }

    fn named(&self, name: String) -> Value<'_> {
        let names = &mut self.0.borrow_mut().names;
        names.push(name);
        Value { graph: self, id: names.len() - 1 }
    }

    /// `name`, with as many underscores after it as make it differ from every reserved one.
    pub(super) fn unreserved(&self, mut name: String) -> String {
        while name.is_empty() || self.0.borrow().reserved.contains(&name) {
            name.push('_');
        }
        name
    }

    fn fresh(&self) -> Value<'_> {
        let count = self.0.borrow().names.len();
        self.named(self.unreserved(format!("t{count}")))
    }

    fn name_of(&self, value: Value) -> String {
        self.0.borrow().names[value.id].clone()
    }

    /// An input, with one row of blanks or zeros after the caller's rows. Many operators fail on an
    /// empty tensor, and this lets the caller give no rows. [`Self::output`] takes the row off.
    pub(super) fn input(&self, name: &str, element: Element, columns: usize) -> Value<'_> {
        let info = ValueInfo::new(name.into(), element, Some(&[None, Some(columns)]));
        self.0.borrow_mut().graph.input.push(info);
        self.0.borrow_mut().reserved.insert(name.into());
        let filler = match element {
            Element::Text => Tensor::texts(vec![""; columns]),
            _ => Tensor::doubles(vec![0.0; columns]),
        };
        self.concatenate(&[self.named(name.into()), self.constant(filler.shaped(&[1, columns]))], 0)
    }

    pub(super) fn output(&self, name: &str, value: Value, kind: Element, shape: &[Option<usize>]) {
        let rows = [value, self.integers([0]), self.integers([-1])];
        self.push("Slice", &rows, &[self.named(name.into())], Vec::new());
        self.0.borrow_mut().graph.output.push(ValueInfo::new(name.into(), kind, Some(shape)));
    }

    pub(super) fn constant(&self, mut tensor: Tensor) -> Value<'_> {
        let value = self.fresh();
        tensor.name = self.name_of(value);
        self.0.borrow_mut().graph.initializer.push(tensor);
        value
    }

    pub(super) fn doubles(&self, values: impl IntoIterator<Item = f64>) -> Value<'_> {
        self.constant(Tensor::doubles(values))
    }

    pub(super) fn matrix(
        &self,
        values: impl IntoIterator<Item = f64>,
        shape: &[usize],
    ) -> Value<'_> {
        self.constant(Tensor::doubles(values).shaped(shape))
    }

    pub(super) fn integers(&self, values: impl IntoIterator<Item = i64>) -> Value<'_> {
        self.constant(Tensor::integers(values))
    }

    pub(super) fn indices(&self, values: impl IntoIterator<Item = usize>) -> Value<'_> {
        self.integers(values.into_iter().map(|index| index as i64))
    }

    fn push(&self, operator: &str, inputs: &[Value], outputs: &[Value], attribute: Vec<Attribute>) {
        let names = |values: &[Value]| values.iter().map(|&value| self.name_of(value)).collect();
        let node = Node {
            input: names(inputs),
            output: names(outputs),
            name: String::new(),
            op_type: operator.into(),
            attribute,
            domain: if operator == "LabelEncoder" { ML_DOMAIN } else { "" }.into(),
        };
        self.0.borrow_mut().graph.node.push(node);
    }

    /// Adds a node with `N` outputs.
    pub(super) fn node<const N: usize>(
        &self,
        operator: &str,
        inputs: &[Value],
        attributes: impl Into<Vec<Attribute>>,
    ) -> [Value<'_>; N] {
        let outputs = [(); N].map(|()| self.fresh());
        self.push(operator, inputs, &outputs, attributes.into());
        outputs
    }

    /// Names the newest node. A runtime quotes the name when the node fails.
    pub(super) fn name_last_node(&self, mut name: String) {
        let nodes = &mut self.0.borrow_mut().graph.node;
        // Names must differ, and a blend checks a column once for each of its preparations.
        while nodes.iter().any(|node| node.name == name) {
            name.push(' ');
        }
        nodes.last_mut().into_iter().for_each(|node| node.name = name.clone());
    }

    pub(super) fn concatenate(&self, parts: &[Value], axis: i64) -> Value<'_> {
        self.node::<1>("Concat", parts, [Attribute::integer("axis", axis)])[0]
    }

    /// Applies `step` to `state` up to `times` times. It gets the step's number from 0, and may
    /// return a flag without dimensions that says whether to go on.
    pub(super) fn repeat<'g, const N: usize>(
        &'g self,
        times: usize,
        element: Element,
        state: [Value<'g>; N],
        step: impl FnOnce(Value<'g>, [Value<'g>; N]) -> ([Value<'g>; N], Option<Value<'g>>),
    ) -> [Value<'g>; N] {
        self.repeat_if(1.into_value(self).cast(Element::Boolean), times, element, state, step)
    }

    /// Like [`Self::repeat`], but with no step at all unless the flag `start` is set.
    pub(super) fn repeat_if<'g, const N: usize>(
        &'g self,
        start: Value<'g>,
        times: usize,
        element: Element,
        state: [Value<'g>; N],
        step: impl FnOnce(Value<'g>, [Value<'g>; N]) -> ([Value<'g>; N], Option<Value<'g>>),
    ) -> [Value<'g>; N] {
        let outer = std::mem::take(&mut self.0.borrow_mut().graph.node);
        let number = self.fresh();
        let running = self.fresh();
        let before = state.map(|_| self.fresh());
        let (after, go_on) = step(number, before);
        let after = after.map(Value::copied);
        let go_on = go_on.unwrap_or(running).copied();

        let scalar = |value, element| ValueInfo::new(self.name_of(value), element, Some(&[]));
        let carried = |value| ValueInfo::new(self.name_of(value), element, None);
        let mut input = vec![scalar(number, Element::Integer), scalar(running, Element::Boolean)];
        input.extend(before.map(carried));
        let output = [scalar(go_on, Element::Boolean)].into_iter().chain(after.map(carried));
        let name = self.name_of(number);
        let output = output.collect();
        let node = std::mem::replace(&mut self.0.borrow_mut().graph.node, outer);
        let body = proto::Graph { node, name, initializer: Vec::new(), input, output };

        let inputs = [&[(times as i64).into_value(self), start], &state[..]];
        self.node("Loop", &inputs.concat(), [Attribute::graph("body", body)])
    }

    /// The graph, without what no output depends on.
    pub(super) fn finish(self, name: &str, outputs: &[&str]) -> proto::Graph {
        let mut graph = self.0.into_inner().graph;
        let mut needed: HashSet<String> = outputs.iter().map(|&name| name.into()).collect();
        graph.node.reverse();
        graph.node.retain(|node| {
            let kept = node.output.iter().any(|name| needed.contains(name));
            if kept {
                node.add_inputs_to(&mut needed);
            }
            kept
        });
        graph.node.reverse();
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        proto::Graph { name: name.into(), ..graph }
    }
}
