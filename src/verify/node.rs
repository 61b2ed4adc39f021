//! The check of one node: which operator does what, how columns resolve, and how faults are worded.

use std::fmt::Display;

use super::facts::Var;
use super::refusal;
use super::rows::{OrderKey, Reach, Rows, Streams};
use crate::format::Names;
use crate::plan::{ColumnId, DataType, DistributedPlan, Operator, PlanNode, SortKey};
use crate::{Error, Result};

/// A node, and where it runs.
pub(super) struct Check<'a> {
    pub plan: &'a DistributedPlan,
    /// How many workers run its fragment.
    pub tasks: u32,
    pub node: &'a PlanNode,
}

impl<'a> Check<'a> {
    /// Checks the node against the rows of its inputs, or of its source, and gives its own.
    pub fn derive(&self, mut inputs: Vec<Rows<'a>>) -> Result<Rows<'a>> {
        inputs.iter().try_for_each(|input| self.admit_copies(input))?;
        let mut next = || match inputs.is_empty() {
            true => Err(self.refuse("it lacks an input")),
            false => Ok(inputs.remove(0)),
        };
        let mut rows = match &self.node.operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::SharedScan(scan) => self.shared_scan(scan, next()?),
            Operator::Values(values) => self.values(values),
            Operator::Filter(condition) => self.filter(condition, next()?),
            Operator::Project(computed) => self.project(computed, next()?),
            Operator::Aggregate(aggregate) => self.aggregate(aggregate, next()?),
            Operator::Expand(expand) => self.expand(expand, next()?),
            Operator::Join(join) => self.join(join, next()?, next()?),
            Operator::Sort(order) => self.sort(order, next()?),
            Operator::TopN(limit) => self.limit(limit, self.sort(&limit.order, next()?)?),
            Operator::Limit(limit) => self.limit(limit, next()?),
            Operator::Window(window) => self.window(window, next()?),
            Operator::PartitionTopN(top) => self.partition_top_n(top, next()?),
            Operator::Union(union) => self.union(union, inputs),
            Operator::SingleRow => self.single_row(next()?),
            Operator::Unnest(unnest) => self.unnest(unnest, next()?),
            Operator::Write(write) => self.write(write, next()?),
            Operator::Commit(commit) => self.commit(commit, next()?),
            Operator::Output(output) => self.output(output, next()?),
            Operator::Exchange(exchange) => self.exchange(exchange, next()?),
            Operator::Extension(extension) => self.extension(extension, inputs),
            Operator::BuildFilter(build) => self.build_filter(build, next()?),
            Operator::RuntimeFilter(filter) => self.runtime_filter(filter, next()?, next()?),
        }?;
        self.waive(&mut rows);
        let mut offered = std::mem::take(&mut rows.columns);
        for &column in &self.node.columns {
            self.data_type(column)?;
            let Some(var) = offered.remove(&column) else {
                let fault = if rows.columns.contains_key(&column) {
                    " twice"
                } else {
                    ", which it does not have"
                };
                return Err(self.refuse(format!("it lists column `{}`{fault}", self.name(column))));
            };
            rows.columns.insert(column, var);
        }
        Ok(rows)
    }

    /// Where the rows of this fragment are, if each is there once.
    pub fn reach(&self) -> Reach {
        if self.tasks == 1 { Reach::Single } else { Reach::Spread }
    }

    /// The configured number of streams.
    pub fn parallel(&self) -> Streams {
        if self.plan.cluster.streams == 1 { Streams::One } else { Streams::Fixed }
    }

    pub fn data_type(&self, column: ColumnId) -> Result<&'a DataType> {
        let known = self.plan.columns.get(column).map(|column| &column.data_type);
        known.ok_or_else(|| self.refuse("it names a column that is not the plan's"))
    }

    pub fn expect_type(&self, column: ColumnId, expected: &DataType) -> Result<()> {
        match self.data_type(column)? {
            found if found == expected => Ok(()),
            found => Err(self.refuse(format!(
                "column `{}` is of type {found}, and should be {expected}",
                self.name(column)
            ))),
        }
    }

    /// A column of `input` that the node only hands on or merges, and so may be a state.
    pub fn carried(&self, input: &Rows, column: ColumnId) -> Result<Var> {
        input.columns.get(&column).copied().ok_or_else(|| {
            let mut given: Vec<ColumnId> = input.columns.keys().copied().collect();
            given.sort();
            let more = if given.len() > 12 { ", ..." } else { "" };
            given.truncate(12);
            let names = Names::of(self.plan);
            self.refuse(format!(
                "it reads column `{}`, but its input gives only ({}{more})",
                names.column(column),
                names.columns(&given)
            ))
        })
    }

    /// A column of `input` whose values the node looks at.
    pub fn var(&self, input: &Rows, column: ColumnId) -> Result<Var> {
        if *self.data_type(column)? == DataType::State {
            return Err(self.refuse(format!(
                "it uses `{}` as a value, but only an aggregate can read a state",
                self.name(column)
            )));
        }
        if *self.data_type(column)? == DataType::Filter {
            return Err(
                self.refuse(format!("it uses the filter `{}` as a value", self.name(column)))
            );
        }
        self.carried(input, column)
    }

    pub fn vars(&self, input: &Rows, columns: &[ColumnId]) -> Result<Vec<Var>> {
        columns.iter().map(|column| self.var(input, *column)).collect()
    }

    pub fn order(&self, input: &Rows, order: &[SortKey]) -> Result<Vec<OrderKey>> {
        let resolve = |&SortKey { column, descending, nulls_first }| {
            Ok(OrderKey { var: self.var(input, column)?, descending, nulls_first })
        };
        order.iter().map(resolve).collect()
    }

    /// Refuses work whose result could differ from one copy of replicated rows to the next.
    pub fn forbid_drift(&self, input: &Rows, cause: &str) -> Result<()> {
        match input.reach {
            Reach::Replicated => Err(self.refuse(format!(
                "its rows are replicated, and {cause} would make the copies differ"
            ))),
            _ => Ok(()),
        }
    }

    pub fn name(&self, column: ColumnId) -> String {
        Names::of(self.plan).column(column).into()
    }

    /// A node for a message: its id, what it does, and the rule that made it.
    pub fn describe(&self, node: &PlanNode) -> String {
        const MAX_TITLE: usize = 120;
        let mut title = Names::of(self.plan).title(node);
        if title.len() > MAX_TITLE {
            title.replace_range(title.floor_char_boundary(MAX_TITLE).., "...");
        }
        let rule =
            node.rule.as_ref().map_or_else(String::new, |rule| format!(", by rule `{rule}`"));
        format!("node {} ({title}{rule})", node.id)
    }

    pub fn refuse(&self, fault: impl Display) -> Error {
        refusal(format!("{}: {fault}", self.describe(self.node)))
    }
}
