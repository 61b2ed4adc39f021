//! The results that a logical plan allows, and whether a distributed plan gives one of them.

use fastrand::Rng;

use super::logical::kept_of_each_tie;
use super::row::{Cell, Row};
use super::{Data, Run};
#[cfg(test)]
use super::{Outcome, cluster::Replanner};
#[cfg(test)]
use crate::plan::DistributedPlan;
use crate::plan::{Limit, LogicalPlan, Operator, Output, Step};

pub(crate) struct Answer {
    data: Data,
    /// The result is so many of the first rows in any order, then so many of the second, and so on.
    parts: Vec<(usize, Vec<Vec<Cell>>)>,
    volatile_calls: usize,
    written: Vec<Vec<Cell>>,
}

impl Answer {
    /// Gives none if the query fails on this data, or if ties below its last operator decide it.
    pub fn new(plan: &LogicalPlan, data: Data) -> Option<Self> {
        let root = plan.nodes.last()?;
        let Operator::Output(output) = &root.operator else { return None };
        let below = &plan.nodes[root.inputs[0]];
        let all = Limit { step: Step::Single, order: output.order.clone(), offset: 0, count: None };
        let (limit, input) = match &below.operator {
            Operator::Limit(limit) | Operator::TopN(limit) if limit.order == output.order => {
                (limit, below.inputs[0])
            }
            _ => (&all, root.inputs[0]),
        };
        let mut run = Run::new(&data, &mut Rng::with_seed(0));
        let mut rows = run.logical(plan, input).ok()?;
        run.sort(&mut rows, &limit.order);
        let parts = kept_of_each_tie(&rows, limit).into_iter();
        let parts = parts.map(|(tied, count)| (count, result(output, tied))).collect();
        let Run { volatile_calls, mut written, .. } = run;
        written.sort();
        Some(Self { data, parts, volatile_calls, written })
    }

    pub fn row_count(&self) -> usize {
        self.parts.iter().map(|(count, _)| count).sum()
    }

    /// One of the results that it allows.
    pub fn rows(&self) -> impl Iterator<Item = &Vec<Cell>> {
        self.parts.iter().flat_map(|(count, allowed)| &allowed[..*count])
    }

    pub fn allows(&self, rows: &[Vec<Cell>]) -> bool {
        let mut rest = rows.iter();
        rows.len() == self.row_count()
            && self.parts.iter().all(|(count, allowed)| {
                let mut unused = Vec::from_iter(allowed);
                rest.by_ref().take(*count).all(|row| {
                    let position = unused.iter().position(|other| *other == row);
                    position.map(|position| unused.swap_remove(position)).is_some()
                })
            })
    }
}

#[cfg(test)]
impl Answer {
    /// Runs the plan once, and says what is wrong with its result.
    pub fn check(&self, plan: &DistributedPlan, random: &mut Rng) -> Outcome<()> {
        self.check_replanned(plan, random, &mut |_, _, _| Ok(None))
    }

    /// The same, for a plan that may change after each stage.
    pub fn check_replanned(
        &self,
        plan: &DistributedPlan,
        random: &mut Rng,
        next: Replanner,
    ) -> Outcome<()> {
        self.find_fault(plan, Run::new(&self.data, random), next).map_err(|fault| {
            format!("{fault}\nexpected: {:?}\ntables: {:?}\n{plan}", self.parts, self.data)
        })
    }

    fn find_fault(&self, plan: &DistributedPlan, mut run: Run, next: Replanner) -> Outcome<()> {
        let Operator::Output(output) = &plan.fragments[0].root.operator else {
            return Err("the root is no output".into());
        };
        let rows = result(output, &run.distributed(plan, next)?);
        run.written.sort();
        if !self.allows(&rows) {
            Err(format!("wrong rows: {rows:?}"))
        } else if run.written != self.written {
            Err(format!("wrong rows written: {:?}, not {:?}", run.written, self.written))
        } else if run.volatile_calls > self.volatile_calls {
            Err(format!("{} volatile calls, not {}", run.volatile_calls, self.volatile_calls))
        } else {
            Ok(())
        }
    }
}

fn result(output: &Output, rows: &[Row]) -> Vec<Vec<Cell>> {
    let cells = |row: &Row| row.cells(output.columns.iter().map(|(_, column)| *column));
    rows.iter().map(cells).collect()
}
