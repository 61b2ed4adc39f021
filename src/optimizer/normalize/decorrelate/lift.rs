//! Lifts the references to an outer row out of a subquery, into the condition of a join.
//!
//! Conditions rise through filters and joins as they are. An operator that works on many rows at
//! once passes only equalities, and then works per value of their inner sides. For anything else
//! the subquery is joined with its domain, the distinct outer values, so that it has columns of
//! its own for them. That is the method of Neumann and Kemper, "Unnesting Arbitrary Queries" (2015).

use crate::Result;
use crate::optimizer::normalize::tree::scalar::{
    columns_of, conjuncts, equated, is_null, not, not_distinct, reads_any, renamed,
};
use crate::optimizer::normalize::tree::{Node, Workspace, only, sides, take_conditions};
use crate::optimizer::normalize::unsupported;
use crate::plan::*;

/// For each outer row, a subquery's rows are those of `node` that meet the `conditions`.
pub(super) struct Lifted {
    pub node: Node,
    pub conditions: Vec<Expr>,
}

/// Outer columns, each with a column of a subquery that holds its value.
type Bindings = Vec<(ColumnId, ColumnId)>;

pub(super) struct Lifter<'a, 'w> {
    /// A part of it is stored if that gives a domain, and cannot or should not be copied.
    outer: &'a mut Node,
    pub workspace: &'a mut Workspace<'w>,
    /// The columns of the domains made so far.
    domains: ColumnSet,
}

impl Lifted {
    fn bound(node: Node, bindings: &Bindings) -> Self {
        let conditions =
            bindings.iter().map(|&(outer, inner)| not_distinct(outer, inner)).collect();
        Self { node, conditions }
    }

    fn then(self, op: Operator) -> Self {
        Self { node: self.node.then(op), ..self }
    }
}

impl<'a, 'w> Lifter<'a, 'w> {
    pub fn new(outer: &'a mut Node, workspace: &'a mut Workspace<'w>) -> Self {
        Self { outer, workspace, domains: ColumnSet::default() }
    }

    pub fn lift(&mut self, node: Node) -> Result<Lifted> {
        let used = self.outer_among(node.free_columns());
        if used.is_empty() {
            return Ok(Lifted { node, conditions: Vec::new() });
        }
        let (op, input) = match node.op {
            Operator::Join(join) => return self.join(join, sides(node.inputs), &used),
            Operator::Union(union) => return self.union(union, node.inputs, &used),
            Operator::Aggregate(aggregate) => return self.aggregate(aggregate, only(node.inputs)),
            op => (op, only(node.inputs)),
        };
        let (mut input, read) = (self.lift(input)?, self.outer_among(columns_of(op.expressions())));
        if !matches!(op, Operator::Filter(_)) && op.can_fail(&self.workspace.columns) {
            input = self.restrict(input, read.clone())?;
        }
        match op {
            Operator::Filter(condition) => Ok(self.filter(input, conjuncts(condition))),
            Operator::Project(definitions) => {
                if read.is_empty() {
                    return Ok(input.then(Operator::Project(definitions)));
                }
                let (node, bindings) = self.bind(input, read)?;
                let local = |(column, expr)| (column, renamed(expr, &bindings));
                Ok(Lifted::bound(
                    node.project(definitions.into_iter().map(local).collect()),
                    &bindings,
                ))
            }
            Operator::Window(mut window) => {
                let (input, partition) = self.partition(input)?;
                window.partition.extend(partition);
                Ok(input.then(Operator::Window(window)))
            }
            Operator::Limit(Limit { order, offset, count, .. }) => {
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
            Operator::Unnest(_) => Ok(input.then(op)),
            _ => unreachable!("no other operator reads an outer column, or stands above one"),
        }
    }

    fn aggregate(&mut self, aggregate: Aggregate, input: Node) -> Result<Lifted> {
        let (expand, input) = match input.op {
            Operator::Expand(expand) => (Some(expand), only(input.inputs)),
            _ => (None, input),
        };
        let (mut input, Aggregate { mut keys, calls, .. }) = (self.lift(input)?, aggregate);
        if keys.is_empty() {
            return self.fold_per_value(input, calls);
        }
        if let Some(expand @ Expand { present: Some(_), .. }) = expand {
            return self.group_per_value(input, expand, keys, calls);
        }
        if calls.iter().any(|it| call_can_fail(&it.function, &it.args, &self.workspace.columns)) {
            input = self.restrict(input, ColumnSet::default())?;
        }
        let (Lifted { node, conditions }, partition) = self.partition(input)?;
        keys.extend(partition);
        let node = expand.map(Operator::Expand).into_iter().fold(node, Node::then);
        Ok(Lifted { node: node.aggregate(keys, calls), conditions })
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
        let (mut on, mut read) =
            (take_conditions(&mut join), self.outer_among(right.free_columns()));
        read.add_all(&self.outer_among(columns_of(&on)));
        let (mut left, right) = (self.lift(left)?, self.lift(right)?);
        let local = |conditions: Vec<Expr>, bindings: &Bindings| -> Vec<Expr> {
            conditions.into_iter().map(|condition| renamed(condition, bindings)).collect()
        };
        match join.kind {
            JoinKind::Inner => {
                let node = left.node.join(right.node, JoinKind::Inner, Vec::new());
                left.conditions.extend(right.conditions);
                Ok(self.filter(Lifted { node, conditions: left.conditions }, on))
            }
            JoinKind::Full => {
                let (left, mut bindings) = self.bind(left, used.clone())?;
                let (right, right_bindings) = self.bind(right, used.clone())?;
                on = local(on, &bindings);
                let mut merged = Vec::new();
                for ((_, first), (_, second)) in bindings.iter_mut().zip(right_bindings) {
                    on.push(not_distinct(*first, second));
                    let either = Expr::call(
                        "coalesce",
                        vec![(*first).into(), second.into()],
                        self.workspace.type_of(second),
                    );
                    *first = self.workspace.copy_column(second);
                    merged.push((*first, either));
                }
                Ok(Lifted::bound(left.join_with(right, join, on).project(merged), &bindings))
            }
            _ if read.is_empty() => {
                Ok(Lifted { node: left.node.join_with(right.node, join, on), ..left })
            }
            _ => {
                let (left, bindings) = self.bind(left, read)?;
                on.extend(right.conditions);
                on = local(on, &bindings);
                Ok(Lifted::bound(left.join_with(right.node, join, on), &bindings))
            }
        }
    }

    fn union(
        &mut self,
        Union { mut columns, mut sources, .. }: Union,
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
        Ok(Lifted::bound(Node::union(columns, sources, branches), &bindings))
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
        let (domain, matches, bindings) = self.with_domain(input)?;
        Ok(Lifted::bound(fold_matches(domain, matches, calls, self.workspace), &bindings))
    }

    /// Grouping sets of which one is empty, and so owes a row to every outer row.
    fn group_per_value(
        &mut self,
        input: Lifted,
        mut expand: Expand,
        mut keys: Vec<ColumnId>,
        mut calls: Vec<AggregateCall>,
    ) -> Result<Lifted> {
        // The rows that the join pads take the place of the expand's placeholders.
        let present = expand.present.take();
        calls.iter_mut().for_each(|call| _ = call.filter.take_if(|it| Some(*it) == present));
        let (domain, matches, bindings) = self.with_domain(input)?;
        let count = self.workspace.call("count", Vec::new(), DataType::BigInt);
        let has_rows = Expr::from(count.output).compare(Comparison::Greater, 0i64);
        calls.push(count);
        let rows = with_matches(domain, matches, &mut calls, self.workspace);
        let empty = (0..).zip(&expand.sets).filter(|(_, set)| !set.contains(&true));
        let empty = empty.map(|(id, _): (i32, _)| id.into()).collect();
        let is_owed = Expr::InList(Box::new(expand.set_id.into()), empty);
        keys.extend(bindings.iter().map(|(_, inner)| inner));
        let groups = rows.then(Operator::Expand(expand)).aggregate(keys, calls);
        Ok(Lifted::bound(groups.filter(vec![Expr::Or(vec![has_rows, is_owed])]), &bindings))
    }

    /// The domain of the conditions, and the same subquery correlated with that.
    fn with_domain(&mut self, lifted: Lifted) -> Result<(Node, Lifted, Bindings)> {
        let (domain, bindings) = self.domain(&self.outer_among(columns_of(&lifted.conditions)))?;
        let conditions = lifted.conditions.into_iter().map(|it| renamed(it, &bindings)).collect();
        Ok((domain, Lifted { node: lifted.node, conditions }, bindings))
    }

    /// Leaves only the rows that some outer row asks for, so that no other can fail the operator
    /// above, which reads the `wanted` outer columns.
    pub fn restrict(&mut self, lifted: Lifted, mut wanted: ColumnSet) -> Result<Lifted> {
        wanted.add_all(&self.outer_among(columns_of(&lifted.conditions)));
        if wanted.is_empty() || self.source(&wanted).is_none() {
            return Ok(lifted);
        }
        let (node, bindings) = self.bind_to(lifted, &wanted, true)?;
        Ok(Lifted::bound(node, &bindings))
    }

    /// Applies the conditions within the subquery. Gives a column of it for each outer column that
    /// they read and each of `wanted`, in order of id.
    fn bind(&mut self, lifted: Lifted, mut wanted: ColumnSet) -> Result<(Node, Bindings)> {
        wanted.add_all(&self.outer_among(columns_of(&lifted.conditions)));
        let can_fail = lifted.conditions.iter().any(|it| it.can_fail(&self.workspace.columns));
        self.bind_to(lifted, &wanted, can_fail && self.source(&wanted).is_some())
    }

    /// Unless it `needs_domain`, an inner column can stand for the outer one that it equals.
    fn bind_to(
        &mut self,
        Lifted { node, conditions }: Lifted,
        wanted: &ColumnSet,
        needs_domain: bool,
    ) -> Result<(Node, Bindings)> {
        let equal_column = |outer: ColumnId| {
            let mut pairs =
                conditions.iter().filter_map(|c| equated(c, &self.outer.columns, &node.columns));
            pairs.find_map(|pair| match pair {
                (_, Expr::Column(known), Expr::Column(inner)) if *known == outer => {
                    (!needs_domain || self.domains.contains(*inner)).then_some((outer, *inner))
                }
                _ => None,
            })
        };
        let (node, bindings) = match wanted.iter().map(equal_column).collect::<Option<Bindings>>() {
            Some(bindings) => (node, bindings),
            None => {
                let (domain, bindings) = self.domain(wanted)?;
                (node.join(domain, JoinKind::Inner, Vec::new()), bindings)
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
    fn domain(&mut self, columns: &ColumnSet) -> Result<(Node, Bindings)> {
        let (path, is_stored) = match self.source(columns) {
            Some(path) => {
                let source = self.outer.at(&path);
                (
                    path,
                    source.descendants().any(|it| it.inputs.len() > 1)
                        && source.is_too_large_to_copy(),
                )
            }
            None if self.outer.free_columns().is_empty() => (Vec::new(), true),
            None => {
                return Err(unsupported(
                    "a subquery that is correlated, through two levels, with values that may differ when computed twice",
                ));
            }
        };
        if is_stored {
            self.outer.update(&path, |source| self.workspace.store(&source));
        }
        let (copy, new) = self.workspace.copy(self.outer.at(&path));
        let bindings: Bindings = columns.iter().map(|outer| (outer, new[&outer])).collect();
        let keys: Vec<_> = bindings.iter().map(|(_, inner)| *inner).collect();
        self.domains.extend(keys.iter().copied());
        Ok((copy.aggregate(keys, Vec::new()), bindings))
    }

    fn source(&self, wanted: &ColumnSet) -> Option<Vec<usize>> {
        domain_source(self.outer, wanted, &self.workspace.columns)
    }

    /// Whether [`Self::domain`] can give the values that the conditions read.
    pub fn can_repeat_outer(&self, lifted: &Lifted) -> bool {
        let read = self.outer_among(columns_of(&lifted.conditions));
        self.outer.free_columns().is_empty() || self.source(&read).is_some()
    }
}

/// The path to the part of an outer query that can be run again for the values of the `wanted`
/// columns. It keeps the query's filters and inner joins if it can, but not its other subqueries.
pub(super) fn domain_source(
    mut node: &Node,
    wanted: &ColumnSet,
    columns: &Columns,
) -> Option<Vec<usize>> {
    let mut path = Vec::new();
    loop {
        let drops_rows = match &node.op {
            Operator::Join(join) => {
                matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti)
            }
            other => matches!(other, Operator::Filter(_)),
        };
        let stops = node.is_grouping_sets() || (drops_rows && node.is_repeatable(columns));
        match node.unpadded_inputs().iter().position(|it| !stops && wanted.is_subset(&it.columns)) {
            Some(position) => {
                path.push(position);
                node = &node.inputs[position];
            }
            None => return node.is_repeatable(columns).then_some(path),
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
    with_matches(rows, matches, &mut calls, workspace).aggregate(keys, calls)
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
    rows.join(node.project(vec![(matched, true.into())]), JoinKind::Left, conditions)
}
