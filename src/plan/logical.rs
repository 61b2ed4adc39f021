//! The optimizer's input.

use super::{Columns, Operator, Scan, Step};

/// What a query computes, with no word on where. [`super::PlanBuilder`] makes one.
///
/// It can be walked from its [root](Self::root), [rewritten](Self::rewrite),
/// [normalized](Self::normalize), printed, and [stored](Self::to_json).
#[derive(Clone, Debug, PartialEq)]
pub struct LogicalPlan {
    pub(crate) columns: Columns,
    /// A tree: each node comes after its inputs, and the last is the output.
    pub(crate) nodes: Vec<LogicalNode>,
    /// Subplans that run only once. The `source` of a shared scan is a position here, and a subplan
    /// reads only earlier ones.
    pub(crate) shared: Vec<LogicalPlan>,
    /// Positions in `nodes`, each with the host's id for it.
    pub(crate) labels: Vec<(usize, u64)>,
    /// Whether the right side of some join, here or in a shared subplan, reads its left side.
    pub(crate) is_correlated: bool,
}

/// One operator of a [`LogicalPlan`], with all below it.
#[derive(Clone, Copy)]
pub struct LogicalView<'a> {
    plan: &'a LogicalPlan,
    position: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogicalNode {
    pub operator: Operator,
    /// Positions in [`LogicalPlan::nodes`].
    pub inputs: Vec<usize>,
}

impl LogicalPlan {
    pub(crate) fn new(columns: Columns, nodes: Vec<LogicalNode>) -> Self {
        Self { columns, nodes, shared: Vec::new(), labels: Vec::new(), is_correlated: false }
    }

    pub(crate) fn label(&self, node: usize) -> Option<u64> {
        self.labels.iter().find(|(own, _)| *own == node).map(|(_, label)| *label)
    }

    /// A bound on how deep its operators and expressions nest.
    pub(crate) fn depth(&self) -> usize {
        let mut depths = Vec::with_capacity(self.nodes.len());
        for LogicalNode { operator, inputs } in &self.nodes {
            let below = inputs.iter().map(|input| depths[*input]);
            depths.push(1 + below.fold(operator.expression_depth(), usize::max));
        }
        depths.pop().into_iter().chain(self.shared.iter().map(Self::depth)).sum()
    }

    /// Every scan, those of its shared subplans too.
    pub(crate) fn scans(&self) -> Vec<&Scan> {
        let nodes = self.shared.iter().chain([self]).flat_map(|plan| &plan.nodes);
        nodes.filter_map(|node| node.operator.as_scan()).collect()
    }

    /// Only the rest of a plan that is under way has one.
    pub(crate) fn has_split_aggregate(&self) -> bool {
        let mut nodes = self.shared.iter().chain([self]).flat_map(|plan| &plan.nodes);
        nodes.any(|it| matches!(&it.operator, Operator::Aggregate(own) if own.step != Step::Single))
    }

    /// Every column that the plan names.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Its [`Operator::Output`].
    pub fn root(&self) -> LogicalView<'_> {
        LogicalView { plan: self, position: self.nodes.len() - 1 }
    }

    /// The output of each shared subplan. The `source` of a shared scan is a position among them.
    pub fn shared(&self) -> impl ExactSizeIterator<Item = LogicalView<'_>> {
        self.shared.iter().map(Self::root)
    }
}

impl<'a> LogicalView<'a> {
    /// What it does.
    pub fn operator(self) -> &'a Operator {
        &self.plan.nodes[self.position].operator
    }

    /// Its inputs, in order.
    pub fn inputs(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        self.plan.nodes[self.position].inputs.iter().map(move |&position| Self { position, ..self })
    }

    /// The host's id for its rows, from [`super::PlanBuilder::label`].
    pub fn label(self) -> Option<u64> {
        self.plan.label(self.position)
    }

    /// This operator and all below it, each before its inputs.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|it| pending.extend(it.inputs().rev())))
    }
}

impl std::fmt::Debug for LogicalView<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.operator().fmt(formatter)
    }
}
