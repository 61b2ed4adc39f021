//! Keeps a host's labels on their operators while a tree is rewritten.

use super::Node;
use crate::plan::{ColumnSet, Operator};

/// The labels at the top of a tree, for whatever takes its place.
#[derive(Clone, Copy)]
pub(crate) struct TopLabels {
    of_filter: Option<u64>,
    /// That of the operator below any filters, and whether that is a projection.
    of_operator: Option<(u64, bool)>,
}

impl Node {
    /// The same with this label, unless it has one.
    pub fn labelled(self, label: Option<u64>) -> Self {
        Self { label: self.label.or(label), ..self }
    }

    pub fn top_labels(&self) -> TopLabels {
        let (mut node, mut of_filter) = (self, None);
        while let Operator::Filter(_) = node.op {
            (of_filter, node) = (of_filter.or(node.label), &node.inputs[0]);
        }
        let is_projection = matches!(node.op, Operator::Project(_));
        TopLabels { of_filter, of_operator: node.label.map(|label| (label, is_projection)) }
    }

    /// Gives a label that no node has any more to the operator that defines what its own did.
    pub fn recover_label(&mut self, label: u64, original: &Operator) -> bool {
        let is_heir = self.label.is_none()
            && self.op.name() == original.name()
            && made_by(&self.op).intersects(&made_by(original));
        if is_heir {
            self.label = Some(label);
        }
        is_heir || self.inputs.iter_mut().any(|input| input.recover_label(label, original))
    }
}

impl TopLabels {
    /// An operator's label goes below the filters and projections that were put above it.
    pub fn put_on(self, mut tree: Node) -> Node {
        if let Some((label, is_projection)) = self.of_operator {
            let mut node = &mut tree;
            while node.label != Some(label)
                && (matches!(node.op, Operator::Filter(_))
                    || (matches!(node.op, Operator::Project(_)) && !is_projection))
            {
                node = &mut node.inputs[0];
            }
            node.label.get_or_insert(label);
        }
        tree.labelled(self.of_filter)
    }
}

/// A call keeps its state where decorrelation gives it another result.
fn made_by(operator: &Operator) -> ColumnSet {
    let mut made = ColumnSet::default();
    operator.for_each_defined(&mut |column| _ = made.insert(column));
    if let Operator::Aggregate(aggregate) = operator {
        made.extend(aggregate.calls.iter().map(|call| call.state));
    }
    made
}
