//! Merges subplans of one shape into one, operator by operator.
//!
//! At every node, the merged rows that pass a copy's residual are exactly that copy's rows, and each
//! merged row passes some residual. A merged column keeps the id of the first copy that has it.

mod grouping;
mod residual;

use std::sync::Arc;

use self::residual::{any_of, filtered};
use super::shape::is_transparent;
use crate::optimizer::normalize::tree::Node;
use crate::plan::*;

/// One plan in place of several copies.
pub(super) struct Merged {
    pub node: Node,
    /// For each copy, the conditions that pick its rows.
    pub residuals: Vec<Vec<Expr>>,
    pub ids: Ids,
}

/// The merged column for each column of a copy.
pub(super) struct Ids(Vec<ColumnId>);

pub(super) struct Merger<'a> {
    columns: &'a mut Columns,
    ids: Ids,
}

/// A [`Merged`] under construction.
struct Part {
    pub node: Node,
    pub residuals: Vec<Vec<Expr>>,
}

/// The payloads of `$operators`, if all are of this variant.
macro_rules! each {
    ($operators:expr, $variant:path) => {
        ($operators.iter().map(|it| if let $variant(it) = it { Some(it) } else { None }))
            .collect::<Option<Vec<_>>>()?
    };
}

impl Merger<'_> {
    /// Gives `None` if the copies differ too much.
    pub fn merge_all(copies: &[&Node], columns: &mut Columns) -> Option<Merged> {
        let ids = Ids(columns.iter().map(|(id, _)| id).collect());
        let mut merger = Merger { columns, ids };
        let Part { node, residuals } = merger.merge(copies)?;
        Some(Merged { node, residuals, ids: merger.ids })
    }

    fn merge(&mut self, copies: &[&Node]) -> Option<Part> {
        let (mut cores, mut chains) = (copies.to_vec(), vec![Vec::new(); copies.len()]);
        for (core, chain) in cores.iter_mut().zip(&mut chains) {
            while is_transparent(&core.op) {
                chain.push(&core.op);
                *core = &core.inputs[0];
            }
        }
        let mut inputs = Vec::new();
        for position in 0..agreed(cores.iter().map(|core| core.inputs.len()))? {
            inputs.push(self.merge(&Vec::from_iter(cores.iter().map(|it| &it.inputs[position])))?);
        }
        let operators: Vec<_> = cores.iter().map(|core| &core.op).collect();
        agreed(operators.iter().map(|operator| operator.name()))?;
        let part = match operators[0] {
            Operator::Scan(_) => self.scan(&each!(operators, Operator::Scan)),
            Operator::Values(_) => self.values(&each!(operators, Operator::Values)),
            Operator::Join(_) => {
                self.join(&each!(operators, Operator::Join), inputs.try_into().ok()?)
            }
            Operator::Union(_) => self.union(&each!(operators, Operator::Union), inputs),
            _ => self.over_one_input(&operators, inputs.pop()?),
        }?;
        Some(self.add_chains(part, chains))
    }

    fn over_one_input(&mut self, operators: &[&Operator], input: Part) -> Option<Part> {
        let operator = match operators[0] {
            Operator::Aggregate(_) => {
                return self.aggregate(&each!(operators, Operator::Aggregate), input);
            }
            Operator::Window(_) => self.window(&each!(operators, Operator::Window), &input)?,
            Operator::Expand(_) => self.expand(&each!(operators, Operator::Expand), &input)?,
            Operator::Unnest(_) => self.unnest(&each!(operators, Operator::Unnest))?,
            // What is left depends on every row of its input.
            _ if !input.is_same_for_all() => return None,
            Operator::TopN(_) => Operator::TopN(self.limit(&each!(operators, Operator::TopN))?),
            Operator::Limit(_) => Operator::Limit(self.limit(&each!(operators, Operator::Limit))?),
            Operator::SingleRow => Operator::SingleRow,
            _ => return None,
        };
        Some(Part { node: input.node.then(operator), ..input })
    }

    fn scan(&mut self, scans: &[&Scan]) -> Option<Part> {
        let first = scans[0];
        if !scans.iter().all(|it| Arc::ptr_eq(&it.table, &first.table) || it.table == first.table) {
            return None;
        }
        let columns = self.ids.unite(scans.iter().flat_map(|scan| scan.columns.iter().copied()));
        let part = Self::leaf(
            Operator::Scan(Scan { columns, filter: None, ..first.clone() }),
            scans.len(),
        );
        let conditions = scans.iter().map(|scan| self.conjuncts(scan.filter.as_ref())).collect();
        Some(self.add_conditions(part, conditions))
    }

    fn values(&mut self, copies: &[&Values]) -> Option<Part> {
        let columns = &*self.columns;
        let types =
            |it: &Values| it.columns.iter().map(|id| &columns[*id].data_type).collect::<Vec<_>>();
        agreed(copies.iter().map(|values| (&values.rows, types(values))))?;
        self.ids.unite(copies.iter().flat_map(|values| values.columns.iter().copied().zip(0..)));
        Some(Self::leaf(Operator::Values(copies[0].clone()), copies.len()))
    }

    fn leaf(operator: Operator, copies: usize) -> Part {
        Part { node: Node::new(operator, Vec::new()), residuals: vec![Vec::new(); copies] }
    }

    fn join(&mut self, joins: &[&Join], [left, right]: [Part; 2]) -> Option<Part> {
        let keys = |join: &Join| {
            join.keys.iter().map(|&(a, b)| (self.ids.of(a), self.ids.of(b))).collect()
        };
        let (kind, ..) =
            agreed(joins.iter().map(|it| (it.kind, it.nulls_equal, as_set(keys(it)))))?;
        let mut join = Join { keys: keys(joins[0]), filter: None, ..joins[0].clone() };
        let mut conditions: Vec<_> =
            joins.iter().map(|it| self.conjuncts(it.filter.as_ref())).collect();

        // A filter commutes with a join only on a side whose rows decide nothing about the other's.
        let (on_left, on_right) = (!left.is_same_for_all(), !right.is_same_for_all());
        let commutes = match kind {
            JoinKind::Inner => {
                let can_fail = |conjunct: &Expr| conjunct.can_fail(self.columns);
                !(on_left && on_right && conditions.iter().flatten().any(can_fail))
            }
            JoinKind::Full => !on_left && !on_right,
            JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => !on_left,
            _ => !on_right,
        };
        if !commutes {
            return None;
        }
        if kind != JoinKind::Inner {
            join.filter = Expr::all(agreed(conditions.iter_mut().map(std::mem::take))?);
        }
        self.ids.unite(joins.iter().filter_map(|join| Some((join.mark?, ()))));

        let mut node = Node::new(Operator::Join(join), vec![left.node, right.node]);
        let mut residuals = left.residuals;
        residuals.iter_mut().zip(right.residuals).for_each(|(left, right)| left.extend(right));
        if on_left && on_right {
            node = filtered(node, any_of(&residuals).into_iter().collect());
        }
        let part = Part { node, residuals };
        Some(self.add_conditions(part, conditions))
    }

    fn union(&mut self, unions: &[&Union], branches: Vec<Part>) -> Option<Part> {
        let feeds = |union: &Union, position: usize| -> Vec<ColumnId> {
            union.sources.iter().map(|branch| self.ids.of(branch[position])).collect()
        };
        let columns = unions.iter().flat_map(|union| {
            union.columns.iter().enumerate().map(|(position, id)| (*id, feeds(union, position)))
        });
        let mut columns = self.ids.unite(columns.collect::<Vec<_>>());

        // A residual passes if it says the same of every branch. The union gains what it reads.
        let mut residuals = Vec::new();
        for copy in 0..unions.len() {
            let reads = branches.iter().map(|branch| {
                let mut read = Vec::new();
                branch.residuals[copy]
                    .iter()
                    .for_each(|it| it.for_each_column(&mut |id| read.push(id)));
                read
            });
            let reads: Vec<Vec<ColumnId>> = reads.collect();
            let mut outputs = Vec::new();
            for position in 0..agreed(reads.iter().map(Vec::len))? {
                let feeds: Vec<ColumnId> = reads.iter().map(|read| read[position]).collect();
                agreed(feeds.iter().map(|id| &self.columns[*id].data_type))?;
                let known = columns.iter().find(|(_, other)| *other == feeds).map(|(id, _)| *id);
                outputs.push(
                    known.unwrap_or_else(|| self.columns.add(self.columns[feeds[0]].clone())),
                );
                columns.extend(known.is_none().then(|| (outputs[position], feeds)));
            }
            residuals.push(agreed(branches.iter().map(|branch| {
                let (mut residual, mut outputs) = (branch.residuals[copy].clone(), outputs.iter());
                residual
                    .iter_mut()
                    .for_each(|it| it.rename(&mut |id| *outputs.next().unwrap_or(&id)));
                residual
            }))?);
        }
        let sources = |branch: usize| columns.iter().map(|(_, feeds)| feeds[branch]).collect();
        let union = Union::new(
            columns.iter().map(|(id, _)| *id).collect(),
            (0..branches.len()).map(sources).collect(),
        );
        let inputs = branches.into_iter().map(|branch| branch.node).collect();
        Some(Part { node: Node::new(Operator::Union(union), inputs), residuals })
    }

    fn limit(&self, limits: &[&Limit]) -> Option<Limit> {
        agreed(limits.iter().map(|&it| Limit { order: self.ids.in_order(&it.order), ..it.clone() }))
    }

    fn unnest(&mut self, unnests: &[&Unnest]) -> Option<Operator> {
        let elements = |unnest: &Unnest| -> Vec<_> {
            unnest.elements.iter().map(|&(id, list)| (id, self.ids.of(list))).collect()
        };
        let lists = |unnest| as_set(elements(unnest).into_iter().map(|(_, list)| list).collect());
        let (keep_nulls, _) = agreed(unnests.iter().map(|it| (it.keep_nulls, lists(it))))?;
        let elements: Vec<_> = unnests.iter().flat_map(|unnest| elements(unnest)).collect();
        Some(Operator::Unnest(Unnest { elements: self.ids.unite(elements), keep_nulls }))
    }
}

impl Part {
    fn is_same_for_all(&self) -> bool {
        self.residuals.iter().all(Vec::is_empty)
    }
}

impl Ids {
    pub fn of(&self, column: ColumnId) -> ColumnId {
        self.0[column.index()]
    }

    pub fn set(&mut self, column: ColumnId, merged: ColumnId) {
        self.0[column.index()] = merged;
    }

    pub fn in_expr(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.rename(&mut |column| self.of(column));
        expr
    }

    fn in_order(&self, order: &[SortKey]) -> Vec<SortKey> {
        order.iter().map(|key| SortKey { column: self.of(key.column), ..*key }).collect()
    }

    /// Keeps the first column of each definition, and maps the others to it.
    fn unite<T: PartialEq>(
        &mut self,
        columns: impl IntoIterator<Item = (ColumnId, T)>,
    ) -> Vec<(ColumnId, T)> {
        let mut united: Vec<(ColumnId, T)> = Vec::new();
        for (id, definition) in columns {
            match united.iter().find(|(_, other)| *other == definition) {
                Some((first, _)) => self.set(id, *first),
                None => united.push((id, definition)),
            }
        }
        united
    }
}

/// The value that all the items have, if they do.
fn agreed<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}

fn as_set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
