//! The ends of a plan: a write, an output, or rows that are stored for several readers.

use super::check::{malformed, stranger};
use super::{NodeId, PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;
use crate::property::Need;

impl PlanBuilder {
    /// Writes named columns to a new folder, and commits it. Gives one row, and the column that
    /// counts the rows written.
    pub fn write<N: AsRef<str>>(
        &mut self,
        input: Relation,
        columns: impl IntoIterator<Item = (N, ColumnId)>,
        path: &str,
        format: &str,
    ) -> Result<(Relation, ColumnId)> {
        let columns = self.named("write", columns, &input)?;
        let target = WriteTarget { path: path.into(), format: format.into() };
        let file = self.new_column("file", DataType::Varchar);
        let rows = self.new_column("rows", DataType::BigInt);
        let total = self.new_column("count", DataType::BigInt);
        let write = Operator::Write(Write { target: target.clone(), columns, file, rows });
        let files = self.push(write, vec![input.node], ColumnSet::default());
        let commit = Operator::Commit(Commit { target, file, rows, total });
        Ok((self.push(commit, vec![files.node], [total].into_iter().collect()), total))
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

    fn finish(mut self, input: NodeId, output: Output) -> Result<LogicalPlan> {
        self.push(Operator::Output(output), vec![input], ColumnSet::default());
        if self.has_stranger {
            return Err(stranger());
        }
        let Self { columns, nodes, shared, labels, .. } = self;
        let shared = shared.into_iter().map(|nodes| LogicalPlan::new(columns.clone(), nodes));
        Ok(LogicalPlan { shared: shared.collect(), columns, nodes, labels })
    }

    /// Makes all that has been built, which `input` ends, a subplan that runs once. Gives its number.
    #[cfg(any(feature = "sql", feature = "substrait"))]
    pub(crate) fn store(&mut self, input: Relation, columns: &ColumnSet) -> usize {
        let columns = columns.iter().map(|id| (self.columns[id].name.clone(), id)).collect();
        let output = Operator::Output(Output::new(columns, Vec::new()));
        self.push(output, vec![input.node], ColumnSet::default());
        self.shared.push(std::mem::take(&mut self.nodes));
        self.shared.len() - 1
    }
}
