//! Runs a logical plan, with all rows in one stream.

use super::group::splits_ties;
use super::row::{Row, arrangement, ties};
use super::stream::{kept, union_branch};
use super::{Outcome, Run};
use crate::plan::*;

/// Past this many rows, a query takes too long to be worth checking.
const MAX_ROWS: usize = 400;

impl Run<'_> {
    /// The rows of the node at `position`. It also fails if they depend on how ties are broken.
    pub fn logical(&mut self, plan: &LogicalPlan, position: usize) -> Outcome<Vec<Row>> {
        let LogicalNode { operator, inputs } = &plan.nodes[position];
        let inputs = inputs.iter().map(|input| self.logical(plan, *input));
        let mut inputs: Vec<Vec<Row>> = inputs.collect::<Outcome<_>>()?;
        let must_be_alike = |tied: &[Row]| {
            let mut read = Vec::new();
            for node in &plan.nodes[position..] {
                node.operator.for_each_read(&mut |column| read.push(column));
            }
            let are_alike = tied.iter().all(|row| row.agrees(&tied[0], &read));
            if are_alike { Ok(()) } else { Err("ties decide the answer".to_owned()) }
        };
        let rows = match operator {
            Operator::Scan(scan) => self.scan(scan, &self.data[&scan.table.name])?,
            Operator::Values(values) => self.values(values)?,
            Operator::Join(join) => self.join(join, &inputs[..1], &inputs[1])?.concat(),
            Operator::Union(union) => {
                let branches = inputs.iter().enumerate();
                branches.flat_map(|(branch, rows)| union_branch(union, branch, rows)).collect()
            }
            Operator::Extension(extension) => {
                self.sort(&mut inputs[0], &arrangement(&extension.needs[0].grouped, &[]));
                self.extension(extension, &inputs[0], inputs.get(1).map_or(0, Vec::len))
            }
            Operator::Limit(limit) | Operator::TopN(limit) => {
                self.sort(&mut inputs[0], &limit.order);
                for (tied, count) in kept_of_each_tie(&inputs[0], limit) {
                    if count < tied.len() {
                        must_be_alike(tied)?;
                    }
                }
                self.apply(operator, inputs.remove(0))?
            }
            Operator::Window(window) => {
                let order = arrangement(&window.partition, &window.order);
                self.sort(&mut inputs[0], &order);
                if window.calls.iter().any(splits_ties) {
                    ties(&inputs[0], &order).try_for_each(must_be_alike)?;
                }
                self.apply(operator, inputs.remove(0))?
            }
            _ => self.apply(operator, inputs.remove(0))?,
        };
        if rows.len() > MAX_ROWS { Err("too many rows".into()) } else { Ok(rows) }
    }
}

/// Each run of tied rows from which a limit keeps any, with how many it keeps.
pub(super) fn kept_of_each_tie<'a>(sorted: &'a [Row], limit: &'a Limit) -> Vec<(&'a [Row], usize)> {
    let (kept, mut end) = (kept(limit, sorted.len()), 0);
    let counted = ties(sorted, &limit.order).map(|tied| {
        end += tied.len();
        (tied, (end - tied.len()..end).filter(|position| kept.contains(position)).count())
    });
    counted.filter(|(_, count)| *count > 0).collect()
}
