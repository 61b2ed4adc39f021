//! Builds the operators that take more than a node.

use std::sync::Arc;

use super::tree::scalar::{cast, not_distinct};
use super::tree::{Node, Workspace};
use crate::Result;
use crate::catalog::Table;
use crate::plan::*;

/// A converted part of a query.
pub(crate) struct Rows {
    pub node: Node,
    /// Its columns, in the order that the query knows them.
    pub columns: Vec<ColumnId>,
    pub order: Order,
}

/// The order that a query has asked for.
#[derive(Default)]
pub(crate) struct Order {
    pub keys: Vec<SortKey>,
    /// Whether the result must have it. That of a derived table only steers a limit above it.
    pub binds_result: bool,
}

impl Rows {
    pub fn unordered(node: Node, columns: Vec<ColumnId>) -> Self {
        Self { node, columns, order: Order::default() }
    }

    pub fn limit(self, offset: u64, count: Option<u64>) -> Self {
        if offset == 0 && count.is_none() {
            return self;
        }
        let keys = self.order.keys;
        let node = self.node.then(Operator::Limit(Limit {
            step: Step::Single,
            order: keys.clone(),
            offset,
            count,
        }));
        Self { node, columns: self.columns, order: Order { keys, binds_result: true } }
    }
}

impl Workspace<'_> {
    /// Reads every column of a table.
    pub fn scan(&mut self, table: &Arc<Table>, alias: &str) -> Rows {
        let alias: Arc<str> =
            if table.name.eq_ignore_ascii_case(alias) { table.name.clone() } else { alias.into() };
        let ids: Vec<_> = (table.columns.iter())
            .map(|stored| {
                let (name, data_type) = (stored.name.clone(), stored.data_type.clone());
                self.columns.add(Column { name, qualifier: Some(alias.clone()), data_type })
            })
            .collect();
        let columns = ids.iter().copied().zip(0..).collect();
        let scan =
            Scan { table: table.clone(), alias, columns, filter: None, mode: ScanMode::Stored };
        Rows::unordered(Node::new(Operator::Scan(scan), Vec::new()), ids)
    }

    /// Reads these columns of a shared subplan into new ones.
    pub fn read_shared(&mut self, source: usize, stored: &[ColumnId]) -> Rows {
        let own: Vec<_> = stored.iter().map(|column| self.copy_column(*column)).collect();
        let pairs = own.iter().copied().zip(stored.iter().copied()).collect();
        Rows::unordered(Node::shared_scan(source, pairs), own)
    }

    /// Each row's cells are computed on a node of one row. A row that is not constant becomes a
    /// branch of a union.
    pub fn values(&mut self, columns: Vec<ColumnId>, rows: Vec<(Node, Vec<Expr>)>) -> Result<Rows> {
        let (mut constant, mut branches, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (node, cells) in rows {
            let typed = |(cell, column): (Expr, &ColumnId)| {
                self.simplify(cast(cell, self.type_of(*column), &self.columns))
            };
            let cells: Vec<_> =
                cells.into_iter().zip(&columns).map(typed).collect::<Result<_>>()?;
            if cells.iter().all(|cell| matches!(cell, Expr::Literal(_))) {
                constant.push(cells);
            } else {
                let (branch, computed) = self.compute(node, cells);
                branches.push(branch);
                sources.push(computed);
            }
        }
        if branches.is_empty() {
            return Ok(Rows::unordered(Node::values(columns.clone(), constant), columns));
        }
        sources.push(columns.iter().map(|column| self.copy_column(*column)).collect());
        branches.push(Node::values(sources[branches.len()].clone(), constant));
        Ok(Rows::unordered(Node::union(columns.clone(), sources, branches), columns))
    }

    /// All rows of the inputs, cast to the types of the new `columns`.
    pub fn union(&mut self, columns: Vec<ColumnId>, inputs: Vec<Rows>) -> Rows {
        let (mut branches, mut sources) = (Vec::new(), Vec::new());
        for rows in inputs {
            let typed = rows.columns.iter().zip(&columns).map(|(source, column)| {
                cast((*source).into(), self.type_of(*column), &self.columns)
            });
            let typed = typed.collect();
            let (branch, typed) = self.compute(rows.node, typed);
            match branch.op {
                Operator::Union(Union { columns: given, sources: nested, .. }) => {
                    let at: Vec<_> = typed
                        .iter()
                        .filter_map(|id| given.iter().position(|other| other == id))
                        .collect();
                    sources
                        .extend(nested.iter().map(|from| at.iter().map(|&at| from[at]).collect()));
                    branches.extend(branch.inputs);
                }
                _ => {
                    sources.push(typed);
                    branches.push(branch);
                }
            }
        }
        Rows::unordered(Node::union(columns.clone(), sources, branches), columns)
    }

    /// INTERSECT is a semi join on all columns, and EXCEPT an anti join. With ALL, the copies of a
    /// row are numbered on each side, so that each copy matches only one other.
    pub fn set_operation(
        &mut self,
        kind: JoinKind,
        is_distinct: bool,
        left: (Node, Vec<Expr>),
        right: (Node, Vec<Expr>),
    ) -> Node {
        let [(left, left_keys), (right, right_keys)] = [left, right].map(|(node, keys)| {
            let (node, mut keys) = self.compute(node, keys);
            if is_distinct {
                return (node, keys);
            }
            let (node, number) = self.number_rows(node, keys.clone(), Vec::new());
            keys.push(number);
            (node, keys)
        });
        let pairs = left_keys.into_iter().zip(right_keys);
        left.join(right, kind, pairs.map(|(left, right)| not_distinct(left, right)).collect())
    }
}
