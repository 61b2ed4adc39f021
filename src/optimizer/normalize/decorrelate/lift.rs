//! Lifts the references to an outer row out of a subquery, into the condition of a join.
//!
//! Conditions rise through filters and joins as they are. An operator that works on many rows at
//! once passes only equalities, and then works per value of their inner sides. For anything else
//! the subquery is joined with the distinct outer values, so that it has columns of its own for
//! them. That is the method of Neumann and Kemper, "Unnesting Arbitrary Queries" (2015).

use crate::Result;
use crate::optimizer::normalize::tree::scalar::{
    columns_of, equated, is_null, not, not_distinct, reads_any, renamed,
};
use crate::optimizer::normalize::tree::{GroupingSets, Join, Node, Op, Workspace, only, sides};
use crate::optimizer::normalize::unsupported;
use crate::plan::{
    AggregateCall, ColumnId, ColumnSet, Columns, Comparison, DataType, Expr, JoinKind,
};

/// For each outer row, a subquery's rows are those of `node` that meet the `conditions`.
pub(super) struct Lifted {
    pub node: Node,
    pub conditions: Vec<Expr>,
}

/// Outer columns, each with a column of a subquery that holds its value.
type Bindings = Vec<(ColumnId, ColumnId)>;

pub(super) struct Lifter<'a, 'w> {
    /// It becomes the reader of a stored subplan if its values are needed and cannot be repeated.
    pub outer: &'a mut Node,
    pub workspace: &'a mut Workspace<'w>,
}

impl Lifted {
    fn bound(node: Node, bindings: &Bindings) -> Self {
        let conditions =
            bindings.iter().map(|&(outer, inner)| not_distinct(outer, inner)).collect();
        Self { node, conditions }
    }

    fn then(self, op: Op) -> Self {
        Self { node: self.node.then(op), ..self }
    }
}

impl Lifter<'_, '_> {
    pub fn lift(&mut self, node: Node) -> Result<Lifted> {
        let used = self.outer_among(node.free_columns());
        if used.is_empty() {
            return Ok(Lifted { node, conditions: Vec::new() });
        }
        let Node { op, inputs, .. } = node;
        let op = match op {
            Op::Join(join) => return self.join(join, sides(inputs), &used),
            Op::Union { columns, sources } => return self.union(columns, sources, inputs, &used),
            op => op,
        };
        let input = self.lift(only(inputs))?;
        match op {
            Op::Filter(conditions) => Ok(self.filter(input, conditions)),
            Op::Project(definitions) => {
                let read = self.outer_among(columns_of(definitions.iter().map(|(_, expr)| expr)));
                if read.is_empty() {
                    return Ok(input.then(Op::Project(definitions)));
                }
                let (node, bindings) = self.bind(input, read)?;
                let local = |(column, expr)| (column, renamed(expr, &bindings));
                Ok(Lifted::bound(
                    node.project(definitions.into_iter().map(local).collect()),
                    &bindings,
                ))
            }
            Op::Aggregate { keys, calls } if keys.is_empty() => self.fold_per_value(input, calls),
            Op::Aggregate { mut keys, calls } => {
                let (input, partition) = self.partition(input)?;
                keys.extend(partition);
                Ok(input.then(Op::Aggregate { keys, calls }))
            }
            Op::GroupingSets(mut grouping)
                if grouping.sets.iter().all(|set| set.contains(&true)) =>
            {
                let (Lifted { node, conditions }, partition) = self.partition(input)?;
                let copies: Bindings =
                    partition.iter().map(|&key| (key, self.workspace.copy_column(key))).collect();
                grouping.keys.extend(copies.iter().map(|&(key, copy)| (copy, key)));
                grouping.sets.iter_mut().for_each(|set| set.resize(grouping.keys.len(), true));
                let conditions =
                    conditions.into_iter().map(|condition| renamed(condition, &copies)).collect();
                Ok(Lifted { node: node.then(Op::GroupingSets(grouping)), conditions })
            }
            Op::Window(mut window) => {
                let (input, partition) = self.partition(input)?;
                window.partition.extend(partition);
                Ok(input.then(Op::Window(window)))
            }
            Op::Limit { order, offset, count } => {
                let (Lifted { node, conditions }, partition) = self.partition(input)?;
                let (node, number) = self.workspace.number_rows(node, partition, order);
                let bound = |comparison, row: u64| {
                    Expr::from(number).compare(comparison, i64::try_from(row).unwrap_or(i64::MAX))
                };
                let first = (offset > 0).then(|| bound(Comparison::Greater, offset));
                let last =
                    count.map(|count| bound(Comparison::LessOrEqual, offset.saturating_add(count)));
                Ok(Lifted {
                    node: node.filter(first.into_iter().chain(last).collect()),
                    conditions,
                })
            }
            Op::Unnest(_) => Ok(input.then(op)),
            Op::GroupingSets(grouping) => self.group_per_value(input, grouping),
            _ => unreachable!("leaves and single rows read no outer column"),
        }
    }

    fn outer_among(&self, mut columns: ColumnSet) -> ColumnSet {
        columns.keep_only(&self.outer.columns);
        columns
    }

    fn filter(&self, Lifted { node, mut conditions }: Lifted, added: Vec<Expr>) -> Lifted {
        let (rising, local): (Vec<_>, _) =
            added.into_iter().partition(|condition| reads_any(condition, &self.outer.columns));
        conditions.extend(rising);
        Lifted { node: node.filter(local), conditions }
    }

    fn join(
        &mut self,
        mut join: Join,
        (left, right): (Node, Node),
        used: &ColumnSet,
    ) -> Result<Lifted> {
        let mut read = self.outer_among(right.free_columns());
        read.add_all(&self.outer_among(columns_of(&join.condition)));
        let (mut left, right) = (self.lift(left)?, self.lift(right)?);
        let local = |conditions: Vec<Expr>, bindings: &Bindings| -> Vec<Expr> {
            conditions.into_iter().map(|condition| renamed(condition, bindings)).collect()
        };
        match join.kind {
            JoinKind::Inner => {
                let node = left.node.join(right.node, Join::new(JoinKind::Inner, Vec::new()));
                left.conditions.extend(right.conditions);
                Ok(self.filter(Lifted { node, conditions: left.conditions }, join.condition))
            }
            JoinKind::Full => {
                let (left, mut bindings) = self.bind(left, used.clone())?;
                let (right, right_bindings) = self.bind(right, used.clone())?;
                join.condition = local(join.condition, &bindings);
                let mut merged = Vec::new();
                for ((_, first), (_, second)) in bindings.iter_mut().zip(right_bindings) {
                    join.condition.push(not_distinct(*first, second));
                    let either = Expr::call(
                        "coalesce",
                        vec![(*first).into(), second.into()],
                        self.workspace.type_of(second),
                    );
                    *first = self.workspace.copy_column(second);
                    merged.push((*first, either));
                }
                Ok(Lifted::bound(left.join(right, join).project(merged), &bindings))
            }
            _ if read.is_empty() => Ok(Lifted { node: left.node.join(right.node, join), ..left }),
            _ => {
                let (left, bindings) = self.bind(left, read)?;
                join.condition.extend(right.conditions);
                join.condition = local(join.condition, &bindings);
                Ok(Lifted::bound(left.join(right.node, join), &bindings))
            }
        }
    }

    fn union(
        &mut self,
        mut columns: Vec<ColumnId>,
        mut sources: Vec<Vec<ColumnId>>,
        inputs: Vec<Node>,
        used: &ColumnSet,
    ) -> Result<Lifted> {
        let mut branches = Vec::new();
        for (input, sources) in inputs.into_iter().zip(&mut sources) {
            let lifted = self.lift(input)?;
            let (branch, bindings) = self.bind(lifted, used.clone())?;
            sources.extend(bindings.iter().map(|(_, inner)| inner));
            branches.push(branch);
        }
        let bindings: Bindings =
            used.iter().map(|outer| (outer, self.workspace.copy_column(outer))).collect();
        columns.extend(bindings.iter().map(|(_, inner)| inner));
        Ok(Lifted::bound(Node::new(Op::Union { columns, sources }, branches), &bindings))
    }

    /// Whether each condition equates the outer row with an inner value, or reads no inner value.
    pub fn has_only_equalities(&self, Lifted { node, conditions }: &Lifted) -> bool {
        conditions.iter().all(|condition| {
            equated(condition, &self.outer.columns, &node.columns).is_some()
                || !(reads_any(condition, &node.columns) || condition.is_volatile())
        })
    }

    /// Gives columns such that the rows of each outer row are those with one value of them. The
    /// conditions then read no other inner column.
    pub fn partition(&mut self, lifted: Lifted) -> Result<(Lifted, Vec<ColumnId>)> {
        if !self.has_only_equalities(&lifted) {
            let (node, bindings) = self.bind(lifted, ColumnSet::default())?;
            return Ok((
                Lifted::bound(node, &bindings),
                bindings.iter().map(|(_, inner)| *inner).collect(),
            ));
        }
        let (Lifted { mut node, mut conditions }, mut keys) = (lifted, Vec::new());
        for condition in &mut conditions {
            if let Some((comparison, outer, inner)) =
                equated(condition, &self.outer.columns, &node.columns)
            {
                let key;
                (node, key) = self.workspace.compute_one(node, inner.clone());
                *condition = outer.clone().compare(comparison, key);
                if !keys.contains(&key) {
                    keys.push(key);
                }
            }
        }
        Ok((Lifted { node, conditions }, keys))
    }

    /// An aggregate without keys, which owes a row even to an outer row that has no inner ones.
    pub fn fold_per_value(&mut self, input: Lifted, calls: Vec<AggregateCall>) -> Result<Lifted> {
        let (values, bindings) = self.values(&self.outer_among(columns_of(&input.conditions)))?;
        let conditions =
            input.conditions.into_iter().map(|condition| renamed(condition, &bindings));
        let input = Lifted { node: input.node, conditions: conditions.collect() };
        Ok(Lifted::bound(fold_matches(values, input, calls, self.workspace), &bindings))
    }

    /// Grouping sets of which one is empty, and so owes a row to every outer row.
    fn group_per_value(&mut self, input: Lifted, mut grouping: GroupingSets) -> Result<Lifted> {
        let (values, bindings) = self.values(&self.outer_among(columns_of(&input.conditions)))?;
        let conditions = input.conditions.into_iter().map(|it| renamed(it, &bindings)).collect();
        let count = self.workspace.call("count", Vec::new(), DataType::BigInt);
        let has_rows = Expr::from(count.output).compare(Comparison::Greater, 0i64);
        grouping.calls.push(count);
        let rows = with_matches(
            values,
            Lifted { node: input.node, conditions },
            &mut grouping.calls,
            self.workspace,
        );
        let empty = (0..).zip(&grouping.sets).filter(|(_, set)| !set.contains(&true));
        let is_owed = Expr::InList(
            Box::new(grouping.set_id.into()),
            empty.map(|(id, _): (i32, _)| id.into()).collect(),
        );
        let mut copies = Bindings::new();
        for (outer, inner) in bindings {
            copies.push((outer, self.workspace.copy_column(inner)));
            grouping.keys.extend(copies.last().map(|(_, copy)| (*copy, inner)));
        }
        grouping.sets.iter_mut().for_each(|set| set.resize(grouping.keys.len(), true));
        let groups =
            rows.then(Op::GroupingSets(grouping)).filter(vec![Expr::Or(vec![has_rows, is_owed])]);
        Ok(Lifted::bound(groups, &copies))
    }

    /// Applies the conditions within the subquery. Gives a column of it for each outer column that
    /// they read and each of `wanted`, in order of id.
    fn bind(
        &mut self,
        Lifted { node, conditions }: Lifted,
        mut wanted: ColumnSet,
    ) -> Result<(Node, Bindings)> {
        wanted.add_all(&self.outer_among(columns_of(&conditions)));
        let equal_column = |outer: ColumnId| {
            let mut pairs =
                conditions.iter().filter_map(|c| equated(c, &self.outer.columns, &node.columns));
            pairs.find_map(|pair| match pair {
                (_, Expr::Column(known), Expr::Column(inner)) if *known == outer => {
                    Some((outer, *inner))
                }
                _ => None,
            })
        };
        let (node, bindings) = match wanted.iter().map(equal_column).collect::<Option<Bindings>>() {
            Some(bindings) => (node, bindings),
            None => {
                let (values, bindings) = self.values(&wanted)?;
                (node.join(values, Join::new(JoinKind::Inner, Vec::new())), bindings)
            }
        };
        let local =
            conditions.into_iter().filter_map(|condition| match renamed(condition, &bindings) {
                Expr::Compare(Comparison::NotDistinct, left, right) if left == right => None,
                Expr::Compare(Comparison::Equal, left, right) if left == right => {
                    Some(not(is_null(*left)))
                }
                other => Some(other),
            });
        Ok((node.filter(local.collect()), bindings))
    }

    /// The distinct values of some outer columns, perhaps with others that no outer row has.
    fn values(&mut self, columns: &ColumnSet) -> Result<(Node, Bindings)> {
        if source(self.outer, columns, &self.workspace.columns).is_none()
            && self.outer.free_columns().is_empty()
        {
            *self.outer = self.workspace.store(self.outer);
        }
        let source = source(self.outer, columns, &self.workspace.columns).ok_or_else(|| {
            unsupported("a subquery that is correlated, through two levels, with values that may differ when computed twice")
        })?;
        let (copy, new) = self.workspace.copy(source);
        let bindings: Bindings = columns.iter().map(|outer| (outer, new[&outer])).collect();
        let keys = bindings.iter().map(|(_, inner)| *inner).collect();
        Ok((copy.then(Op::Aggregate { keys, calls: Vec::new() }), bindings))
    }

    /// Whether [`Self::values`] can give the values that the conditions read.
    pub fn can_repeat_outer(&self, lifted: &Lifted) -> bool {
        let read = self.outer_among(columns_of(&lifted.conditions));
        self.outer.free_columns().is_empty()
            || source(self.outer, &read, &self.workspace.columns).is_some()
    }
}

/// The part of an outer query that can be run again for the values of the `wanted` columns. It
/// keeps the query's filters and inner joins if it can, but not its other subqueries.
fn source<'n>(mut node: &'n Node, wanted: &ColumnSet, columns: &Columns) -> Option<&'n Node> {
    loop {
        let is_repeatable = node.is_repeatable(columns);
        let candidates = match &node.op {
            Op::Join(Join { kind: JoinKind::Full, .. }) | Op::SingleRow => &[][..],
            Op::Filter(_) | Op::Join(Join { kind: JoinKind::Inner, .. }) if is_repeatable => &[],
            Op::Join(Join { kind: JoinKind::Inner, .. }) => &node.inputs,
            _ => node.inputs.get(..1).unwrap_or_default(),
        };
        match candidates.iter().find(|input| wanted.is_subset(&input.columns)) {
            Some(input) => node = input,
            None => return is_repeatable.then_some(node),
        }
    }
}

/// Adds to each of the distinct `rows` the calls' results over its matches, even if it has none.
pub(super) fn fold_matches(
    rows: Node,
    matches: Lifted,
    mut calls: Vec<AggregateCall>,
    workspace: &mut Workspace,
) -> Node {
    let keys = rows.columns.iter().collect();
    with_matches(rows, matches, &mut calls, workspace).then(Op::Aggregate { keys, calls })
}

/// The left join of the rows with their matches. Makes the calls skip its padded rows.
fn with_matches(
    rows: Node,
    Lifted { node, conditions }: Lifted,
    calls: &mut [AggregateCall],
    workspace: &mut Workspace,
) -> Node {
    let matched = workspace.new_column("matched", DataType::Boolean);
    // A call's own filter is NULL in a padded row.
    calls.iter_mut().for_each(|call| _ = call.filter.get_or_insert(matched));
    rows.join(node.project(vec![(matched, true.into())]), Join::new(JoinKind::Left, conditions))
}
