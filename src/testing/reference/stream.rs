//! What each operator does with one stream of rows.

use super::row::{Cell, Row, groups};
use super::{Outcome, Run, group};
use crate::plan::*;

impl Run<'_> {
    pub fn scan(&mut self, scan: &Scan, stored: &[Vec<Cell>]) -> Outcome<Vec<Row>> {
        let read = |cells: &Vec<Cell>| {
            Row::default().with(scan.columns.iter().map(|(id, at)| (*id, cells[*at].clone())))
        };
        self.filter(scan.filter.as_ref(), stored.iter().map(read))
    }

    pub fn values(&mut self, values: &Values) -> Outcome<Vec<Row>> {
        let row = |cells| self.project(values.columns.iter().zip(cells), Row::default());
        values.rows.iter().map(row).collect()
    }

    /// Runs an operator that has one input.
    pub fn apply(&mut self, operator: &Operator, mut rows: Vec<Row>) -> Outcome<Vec<Row>> {
        Ok(match operator {
            Operator::Filter(condition) => self.filter(Some(condition), rows)?,
            Operator::Project(computed) => {
                let project = |row| self.project(computed.iter().map(|(id, expr)| (id, expr)), row);
                rows.into_iter().map(project).collect::<Outcome<_>>()?
            }
            Operator::Aggregate(aggregate) => self.aggregate(aggregate, rows),
            Operator::Expand(expand) => group::expand(expand, &rows),
            Operator::Sort(order) => {
                self.sort(&mut rows, order);
                rows
            }
            Operator::TopN(limit) => {
                self.sort(&mut rows, &limit.order);
                rows[kept(limit, rows.len())].to_vec()
            }
            Operator::Limit(limit) => rows[kept(limit, rows.len())].to_vec(),
            Operator::Window(window) => group::window(window, &rows),
            Operator::PartitionTopN(top) if top.hashed => {
                let unsorted = rows.split_off(self.random.usize(rows.len() / 2..=rows.len()));
                self.sort(&mut rows, &super::row::arrangement(&top.partition, &top.order));
                let mut kept = [group::partition_top_n(top, &rows), unsorted].concat();
                self.random.shuffle(&mut kept);
                kept
            }
            Operator::PartitionTopN(top) => group::partition_top_n(top, &rows),
            Operator::SingleRow if rows.len() > 1 => return Err("more than one row".into()),
            Operator::SingleRow => vec![rows.pop().unwrap_or_default()],
            Operator::Unnest(lists) => rows.iter().flat_map(|row| unnest(lists, row)).collect(),
            Operator::Write(write) => {
                let columns = || write.columns.iter().map(|(_, column)| *column);
                self.written.extend(rows.iter().map(|row| row.cells(columns())));
                vec![Row::default().with([(write.rows, Cell::count(rows.len()))])]
            }
            Operator::Commit(commit) => {
                let total = rows.iter().filter_map(|row| row.get(commit.rows).number()).sum();
                vec![Row::default().with([(commit.total, Cell::Number(total))])]
            }
            Operator::Output(_) => rows,
            other => unreachable!("{} does not work on one stream", other.name()),
        })
    }

    /// Every extension adds the size of the row's group, plus the count of its second input's rows.
    pub fn extension(&mut self, extension: &Extension, rows: &[Row], second: usize) -> Vec<Row> {
        let keys = &extension.needs[0].grouped;
        let sized = groups(rows, keys).flat_map(|group| {
            let size = Cell::count(second + if keys.is_empty() { 0 } else { group.len() });
            group.iter().map(move |row| row.clone().with([(extension.adds[0], size.clone())]))
        });
        let mut rows = Vec::from_iter(sized);
        if !extension.keeps_order {
            self.random.shuffle(&mut rows);
        }
        rows
    }

    pub fn sort(&mut self, rows: &mut [Row], order: &[SortKey]) {
        self.random.shuffle(rows);
        rows.sort_by(|first, second| first.compare(second, order));
    }

    fn filter(
        &mut self,
        condition: Option<&Expr>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Outcome<Vec<Row>> {
        let judge = |row| self.holds(condition, &row).map(|holds| holds.then_some(row)).transpose();
        rows.into_iter().filter_map(judge).collect()
    }

    fn project<'e>(
        &mut self,
        computed: impl Iterator<Item = (&'e ColumnId, &'e Expr)>,
        row: Row,
    ) -> Outcome<Row> {
        let added = computed.map(|(id, expr)| Ok((*id, self.evaluate(expr, &row)?)));
        let added: Vec<_> = added.collect::<Outcome<_>>()?;
        Ok(row.with(added))
    }
}

/// The positions that a limit keeps, of so many rows.
pub(super) fn kept(limit: &Limit, rows: usize) -> std::ops::Range<usize> {
    let end = limit.count.map_or(u64::MAX, |count| count.saturating_add(limit.offset));
    limit.offset.min(rows as u64) as usize..end.min(rows as u64) as usize
}

pub(super) fn union_branch(union: &Union, branch: usize, rows: &[Row]) -> Vec<Row> {
    let pairs = union.columns.iter().copied().zip(union.sources[branch].iter().copied());
    rows.iter().map(|row| row.renamed(pairs.clone())).collect()
}

fn unnest(unnest: &Unnest, row: &Row) -> Vec<Row> {
    let length = |list: &Cell| match list {
        Cell::Null => unnest.keep_nulls.into(),
        list => list.items().len(),
    };
    let count = unnest.elements.iter().map(|(_, list)| length(row.get(*list))).max().unwrap_or(0);
    let at = |position| {
        let item = |&(id, list)| Some((id, row.get(list).items().get::<usize>(position)?.clone()));
        row.clone().with(unnest.elements.iter().filter_map(item))
    };
    (0..count).map(at).collect()
}
