//! Which columns tell the rows of a subtree apart.

use super::scalar::{columns_of, reads_any};
use super::{Node, opaque};
use crate::plan::*;

/// Either side of a join may hold the key, so the time can double with each join.
const LARGEST_JOIN: usize = 32;

impl Node {
    /// Whether it gives no more than one row for each row of the enclosing queries.
    pub fn is_at_most_one_row(&self, columns: &Columns) -> bool {
        self.is_unique_on(ColumnSet::default(), columns)
    }

    /// Whether a row of the join's other input matches no more than one of its rows.
    pub fn matches_at_most_once(&self, join: &Join, columns: &Columns) -> bool {
        let keys = join.keys.iter().flat_map(|&(left, right)| [left, right]);
        let keys = keys.filter(|key| columns[*key].data_type.has_exact_equality());
        let mut fixed = keys.filter(|key| self.columns.contains(*key)).collect();
        self.fix(join.filter.iter().flat_map(Expr::conjuncts), &mut fixed, columns);
        self.is_unique_on(fixed, columns)
    }

    /// Adds the columns that the conditions equate with a value that is `fixed`, or not its own.
    fn fix<'e>(
        &self,
        conditions: impl IntoIterator<Item = &'e Expr>,
        fixed: &mut ColumnSet,
        columns: &Columns,
    ) {
        for condition in conditions.into_iter().filter(|it| !it.is_volatile()) {
            let Expr::Compare(Comparison::Equal | Comparison::NotDistinct, left, right) = condition
            else {
                continue;
            };
            for (own, value) in [(left, right), (right, left)] {
                let is_fixed = !reads_any(value, &self.columns)
                    || matches!(**value, Expr::Column(id) if fixed.contains(id));
                fixed.extend(decided_by(own, columns).filter(|_| is_fixed));
            }
        }
    }

    /// Adds the columns on which rows agree if they agree on `fixed`.
    fn add_dependents(&self, fixed: &mut ColumnSet, columns: &Columns) {
        match &self.op {
            Operator::Scan(_) if self.is_unique_on(fixed.clone(), columns) => {
                fixed.add_all(&self.columns)
            }
            Operator::Filter(_) | Operator::Join(Join { kind: JoinKind::Inner, .. }) => {
                self.fix(self.conditions(), fixed, columns)
            }
            Operator::Project(definitions) => fix_sources(definitions, fixed, columns),
            Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => return,
            _ => {}
        }
        self.unpadded_inputs().iter().for_each(|input| input.add_dependents(fixed, columns));
    }

    /// Whether no two rows agree on all of `fixed`.
    pub fn is_unique_on(&self, mut fixed: ColumnSet, columns: &Columns) -> bool {
        match &self.op {
            Operator::Scan(Scan { table, columns, .. }) => {
                let is_fixed =
                    |key| columns.iter().any(|(id, at)| at == key && fixed.contains(*id));
                !table.primary_key.is_empty() && table.primary_key.iter().all(is_fixed)
            }
            Operator::Filter(_) => {
                self.fix(self.conditions(), &mut fixed, columns);
                self.inputs[0].is_unique_on(fixed, columns)
            }
            Operator::Aggregate(aggregate) => {
                self.add_dependents(&mut fixed, columns);
                aggregate.keys.iter().all(|key| fixed.contains(*key))
            }
            Operator::TopN(limit) | Operator::Limit(limit) => {
                matches!(limit.count, Some(0 | 1)) || self.inputs[0].is_unique_on(fixed, columns)
            }
            Operator::Project(definitions) => {
                fix_sources(definitions, &mut fixed, columns);
                self.inputs[0].is_unique_on(fixed, columns)
            }
            Operator::Window(Window { partition, calls, .. }) => {
                let numbers =
                    |it: &WindowCall| &*it.function == "row_number" && fixed.contains(it.output);
                (calls.iter().any(numbers) && partition.iter().all(|key| fixed.contains(*key)))
                    || self.inputs[0].is_unique_on(fixed, columns)
            }
            Operator::Join(_) if self.descendants().nth(LARGEST_JOIN).is_some() => false,
            Operator::Join(join) => {
                if join.kind == JoinKind::Inner {
                    self.fix(self.conditions(), &mut fixed, columns);
                }
                let repeats_rows = join.kind.gives_left() && join.kind.gives_right();
                self.unpadded_inputs().iter().any(|kept| {
                    let other = &self.inputs[usize::from(std::ptr::eq(kept, &self.inputs[0]))];
                    kept.columns.intersects(&fixed)
                        && kept.is_unique_on(fixed.clone(), columns)
                        && (!repeats_rows || other.matches_at_most_once(join, columns))
                })
            }
            Operator::Values(_) | Operator::SingleRow => self.is_one_row(),
            Operator::SharedScan(_)
            | Operator::Expand(_)
            | Operator::Union(_)
            | Operator::Unnest(_)
            | opaque!() => false,
        }
    }
}

fn fix_sources(definitions: &[(ColumnId, Expr)], fixed: &mut ColumnSet, columns: &Columns) {
    for (column, value) in definitions {
        let source = decided_by(value, columns).filter(|_| fixed.contains(*column));
        fixed.extend(source);
        if matches!(value, Expr::Column(_)) && columns_of([value]).is_subset(fixed) {
            fixed.insert(*column);
        }
    }
}

/// The column that is the same in all rows whose `value`s are equal.
fn decided_by(value: &Expr, columns: &Columns) -> Option<ColumnId> {
    match value {
        Expr::Column(column) => {
            Some(*column).filter(|it| columns[*it].data_type.has_exact_equality())
        }
        Expr::Cast(inner, DataType::Int | DataType::BigInt | DataType::Decimal { .. })
            if inner.data_type(columns).is_integer() =>
        {
            decided_by(inner, columns)
        }
        _ => None,
    }
}
