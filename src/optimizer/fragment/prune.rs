//! Leaves each node of the chosen plan only the columns that this plan reads.

use crate::optimizer::groups::Space;
use crate::optimizer::physical::Candidate;
use crate::plan::{ColumnSet, Operator};

/// Drops the columns that a leaf or a union would give for nothing.
pub(super) fn operator(operator: &mut Operator, wanted: &ColumnSet) {
    match operator {
        Operator::Scan(scan) => {
            let mut read = wanted.clone();
            scan.filter
                .iter()
                .for_each(|filter| filter.for_each_column(&mut |id| _ = read.insert(id)));
            scan.columns.retain(|(column, _)| read.contains(*column));
        }
        Operator::SharedScan(scan) => scan.columns.retain(|(column, _)| wanted.contains(*column)),
        Operator::Union(union) => {
            for sources in &mut union.sources {
                let mut columns = union.columns.iter();
                sources.retain(|_| columns.next().is_some_and(|column| wanted.contains(*column)));
            }
            union.columns.retain(|column| wanted.contains(*column));
        }
        _ => {}
    }
}

/// What one input must give, for the pruned operator on top of `plan` to give `wanted`.
pub(super) fn wanted_of(
    space: &Space,
    plan: &Candidate,
    operator: &Operator,
    side: usize,
    wanted: &ColumnSet,
) -> ColumnSet {
    if let Operator::Union(union) = operator {
        return union.sources[side].iter().copied().collect();
    }
    let mut below = if plan.op.passes(side) { wanted.clone() } else { ColumnSet::default() };
    space.terms.add_reads(plan.op, &mut below);
    if let Some(input) = plan.inputs[side] {
        below.keep_only(&space[input.group].columns);
    }
    below
}
