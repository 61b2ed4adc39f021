//! The ends of a plan: a write or an output.

use std::collections::BTreeMap;

use super::check::{malformed, stranger};
use super::{NodeId, PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;
use crate::property::Need;

impl PlanBuilder {
    /// Writes named columns to a new folder, and commits it. Gives one row, and the column that
    /// counts the rows written. From plan version 2, the files keep the order of a [`Self::sort`].
    pub fn write<N: AsRef<str>>(
        &mut self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        path: &str,
        format: &str,
    ) -> Result<(Relation, ColumnId)> {
        let columns = self.named("write", columns, &input)?;
        let target = WriteTarget { path: path.into(), format: format.into() };
        let (write, commit) = target.operators((columns, input.order), &mut self.columns);
        let (files, total) = (
            self.push(Operator::Write(write), vec![input.node], ColumnSet::default()),
            commit.total,
        );
        Ok((
            self.push(Operator::Commit(commit), vec![files.node], [total].into_iter().collect()),
            total,
        ))
    }

    /// Ends the plan with its result's named columns, which one worker hands to the user.
    pub fn output<N: AsRef<str>>(
        self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
    ) -> Result<LogicalPlan> {
        let columns = self.named("output", columns, &input)?;
        self.finish(input.node, Output::new(columns, input.order))
    }

    /// Ends the plan with a result that stays on the workers, placed as `need` says.
    ///
    /// It refuses an input that [`Self::sort`] has ordered, since the need states any order.
    pub fn partitioned_output<N: AsRef<str>>(
        self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        need: Need,
    ) -> Result<LogicalPlan> {
        let columns = self.named("output", columns, &input)?;
        self.check_need("output", &need, &input)?;
        if !input.order.is_empty() {
            return Err(malformed("a partitioned output takes its order from its need".into()));
        }
        self.finish(input.node, Output { columns, order: Vec::new(), need: Some(need) })
    }

    pub(super) fn finish(mut self, input: NodeId, output: Output) -> Result<LogicalPlan> {
        let root = self.push(Operator::Output(output), vec![input], ColumnSet::default()).node.1;
        if self.has_stranger {
            return Err(stranger());
        }
        let mut nodes = Vec::from_iter(self.nodes.drain(..).map(Some));
        let shared = self.shared.iter().map(|root| self.extract(&mut nodes, *root)).collect();
        let mut plan = LogicalPlan { shared, ..self.extract(&mut nodes, root) };
        let parts = plan.shared.iter().chain([&plan]).map(|part| self.check_scopes(part));
        plan.is_correlated = parts.collect::<Result<Vec<_>>>()?.contains(&true);
        Ok(plan)
    }

    /// Takes out the tree under `root`.
    fn extract(&self, nodes: &mut [Option<LogicalNode>], root: usize) -> LogicalPlan {
        let (mut tree, mut pending) = (BTreeMap::new(), vec![root]);
        while let Some(at) = pending.pop() {
            let node = nodes[at].take().expect("a relation is the input of only one operator");
            pending.extend(&node.inputs);
            tree.insert(at, node);
        }
        let (old, mut nodes): (Vec<usize>, Vec<LogicalNode>) = tree.into_iter().unzip();
        for input in nodes.iter_mut().flat_map(|node| &mut node.inputs) {
            *input = old.partition_point(|at| at < input);
        }
        let moved = |(at, label): &(usize, u64)| Some((old.binary_search(at).ok()?, *label));
        let mut labels = Vec::from_iter(self.labels.iter().filter_map(moved));
        labels.sort_unstable();
        LogicalPlan { labels, ..LogicalPlan::new(self.columns.clone(), nodes) }
    }
}
