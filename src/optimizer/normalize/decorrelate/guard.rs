//! Keeps a subquery from failing for the rows that do not evaluate it.
//!
//! Once it is a join, it runs for every outer row. So the conditions under which its expression
//! reaches it, as the arm of a `CASE` or a later operand of `AND` or `OR`, are taken into it.

use std::mem::{replace, take};

use rustc_hash::FxHashMap;

use super::lift::domain_source;
use super::{Subquery, SubqueryKind, is_row_by_row};
use crate::optimizer::normalize::tree::scalar::{
    columns_of, depends_only_on, equal, is_null, not, only_if, reads_any,
};
use crate::optimizer::normalize::tree::{Node, Workspace};
use crate::plan::{ColumnId, ColumnSet, Columns, Comparison, DataType, Expr, Join, Operator};

/// Gives each subquery that can fail the conditions under which the expressions use its result.
pub(crate) fn find_guards(
    subqueries: &mut [Subquery],
    exprs: &[Expr],
    is_condition: bool,
    columns: &Columns,
) {
    if !subqueries.iter().any(|subquery| subquery.can_fail(columns)) {
        return;
    }
    let results = subqueries.iter().enumerate();
    let results = results.flat_map(|(at, it)| it.results().into_iter().map(move |id| (id, at)));
    let mut uses =
        Uses { results: results.collect(), path: Vec::new(), guards: vec![None; subqueries.len()] };
    exprs.iter().for_each(|expr| uses.walk(expr, is_condition));
    for (at, subquery) in subqueries.iter_mut().enumerate().rev() {
        // A subquery uses the results of earlier ones wherever it is used itself.
        uses.path = uses.guards[at].take().unwrap_or_default();
        subquery.outer_columns().iter().for_each(|column| uses.note(column));
        if subquery.can_fail(columns) {
            subquery.guards = take(&mut uses.path);
        }
    }
}

struct Uses {
    /// The subquery that gives each column.
    results: FxHashMap<ColumnId, usize>,
    /// What holds where the walk is, in the order of evaluation. None is ever NULL.
    path: Vec<Expr>,
    /// For each subquery, what holds at all its uses so far.
    guards: Vec<Option<Vec<Expr>>>,
}

impl Uses {
    /// In a condition, it does not matter whether a value is false or NULL.
    fn walk(&mut self, expr: &Expr, is_condition: bool) {
        let test = |name, value: &Expr| Expr::call(name, vec![value.clone()], DataType::Boolean);
        let depth = self.path.len();
        match expr {
            Expr::Column(column) => self.note(*column),
            Expr::And(parts) | Expr::Or(parts) => {
                for part in parts {
                    self.walk(part, is_condition);
                    self.path.push(match expr {
                        Expr::Or(_) => not(test("is true", part)),
                        _ if is_condition => test("is true", part),
                        _ => not(test("is false", part)),
                    });
                }
            }
            Expr::Call { function, args, .. } if &**function == "coalesce" => {
                for arg in args {
                    self.walk(arg, false);
                    self.path.push(is_null(arg.clone()));
                }
            }
            Expr::Call { function, args, .. } if matches!(&**function, "case" | "case of") => {
                let (value, arms) = args.split_at(usize::from(&**function == "case of"));
                value.iter().for_each(|value| self.walk(value, false));
                let (arms, default) = arms.as_chunks();
                for [when, then] in arms {
                    self.walk(when, value.is_empty());
                    let matches = value.first().map(|value| equal(value.clone(), when.clone()));
                    let is_taken = test("is true", matches.as_ref().unwrap_or(when));
                    self.path.push(is_taken.clone());
                    self.walk(then, false);
                    self.path.pop();
                    self.path.push(not(is_taken));
                }
                default.iter().for_each(|default| self.walk(default, false));
            }
            _ => expr.operands().for_each(|operand| self.walk(operand, false)),
        }
        self.path.truncate(depth);
    }

    fn note(&mut self, column: ColumnId) {
        if let Some(&subquery) = self.results.get(&column) {
            let guards = self.guards[subquery].get_or_insert_with(|| self.path.clone());
            let common = guards.iter().zip(&self.path).take_while(|(a, b)| a == b).count();
            guards.truncate(common);
        }
    }
}

impl Subquery {
    fn results(&self) -> Vec<ColumnId> {
        match self.kind {
            SubqueryKind::Exists { mark } | SubqueryKind::In { mark, .. } => vec![mark],
            SubqueryKind::Scalar | SubqueryKind::PerRow => self.rows.columns.iter().collect(),
        }
    }

    fn can_fail(&self, columns: &Columns) -> bool {
        matches!(&self.kind, SubqueryKind::In { value, .. } if value.can_fail(columns))
            || self.rows.descendants().any(|node| node.op.can_fail(columns))
    }

    /// Takes its guards in. `outer` may gain a column that tells whether they hold.
    pub(super) fn apply_guards(&mut self, outer: &mut Node, workspace: &mut Workspace) {
        let may_multiply = matches!(self.kind, SubqueryKind::Scalar)
            && !self.rows.is_at_most_one_row(&workspace.columns);
        if self.guards.is_empty() || may_multiply {
            return;
        }
        let (read, is_whole) = (self.outer_columns(), outer.is_repeatable(&workspace.columns));
        let Some(mut test) = Expr::all(self.usable_guards(outer, &read, &workspace.columns)) else {
            return;
        };
        if is_whole {
            let column = workspace.new_column("wanted", DataType::Boolean);
            let test = replace(&mut test, column.into());
            outer.update(&[], |outer| outer.project(vec![(column, test)]));
        }
        let guard = Guard { test, read, is_whole, columns: &workspace.columns };
        if let SubqueryKind::In { value, .. } = &mut self.kind {
            guard.protect(value);
        }
        guard.apply(&mut self.rows);
        let is_correlated_by_guard = guard.read.is_empty() && !self.rows.free_columns().is_empty();
        if is_correlated_by_guard && matches!(self.kind, SubqueryKind::Exists { .. }) {
            // Counting per value of the guard avoids a nested loop over both sides.
            let count = workspace.call("count", Vec::new(), DataType::BigInt);
            let has_rows = Expr::from(count.output).compare(Comparison::Greater, 0i64);
            self.rows
                .update(&[], |rows| rows.aggregate(Vec::new(), vec![count]).filter(vec![has_rows]));
        }
    }

    /// The guards that can be evaluated on the outer rows, without the need to store those.
    fn usable_guards(&mut self, outer: &Node, read: &ColumnSet, columns: &Columns) -> Vec<Expr> {
        let (mut known, mut wanted) = (outer.columns.clone(), read.clone());
        known.add_all(read);
        let has_source = |wanted: &ColumnSet| {
            let own = wanted.iter().filter(|column| outer.columns.contains(*column)).collect();
            domain_source(outer, &own, columns).is_some()
        };
        let (is_stored_anyway, mut has_gap) = (!has_source(read), false);
        let is_usable = |guard: &Expr| {
            let mut more = columns_of([guard]);
            more.add_all(&wanted);
            let is_usable = depends_only_on(guard, &known)
                && !(has_gap && guard.can_fail(columns))
                && (is_stored_anyway || more.is_subset(&wanted) || has_source(&more));
            if is_usable {
                wanted = more
            } else {
                has_gap = true
            }
            is_usable
        };
        take(&mut self.guards).into_iter().filter(is_usable).collect()
    }
}

struct Guard<'a> {
    test: Expr,
    /// The outer columns that the subquery reads.
    read: ColumnSet,
    /// Whether it also covers what reads none of those. That takes a second run of the outer query.
    is_whole: bool,
    columns: &'a Columns,
}

impl Guard<'_> {
    fn apply(&self, node: &mut Node) {
        if node.op == Operator::SingleRow {
            return;
        }
        let is_per_row = node.is_one_row() || is_row_by_row(node);
        let can_fail = node.op.can_fail(self.columns);
        node.inputs.iter_mut().for_each(|input| self.apply(input));
        match &mut node.op {
            _ if !can_fail => {}
            Operator::Filter(filter) | Operator::Join(Join { filter: Some(filter), .. }) => {
                self.protect_condition(filter)
            }
            Operator::Project(definitions) if is_per_row || !self.is_whole => {
                definitions.iter_mut().for_each(|(_, value)| self.protect(value))
            }
            _ if self.is_whole && !node.inputs.is_empty() => {
                let input = if node.is_grouping_sets() { &[0, 0][..] } else { &[0] };
                node.update(input, |input| input.filter(vec![self.test.clone()]));
            }
            _ => {}
        }
    }

    fn protect_condition(&self, condition: &mut Expr) {
        match condition {
            Expr::And(parts) => parts.iter_mut().for_each(|part| self.protect_condition(part)),
            // It must stay a key to join on.
            Expr::Compare(Comparison::Equal | Comparison::NotDistinct, left, right)
                if [&**left, &**right].iter().all(|side| !columns_of([*side]).is_empty()) =>
            {
                let outer = [left, right].into_iter().filter(|side| reads_any(side, &self.read));
                outer.for_each(|side| self.protect(side));
            }
            _ => self.protect(condition),
        }
    }

    fn protect(&self, value: &mut Expr) {
        if self.is_whole || reads_any(value, &self.read) {
            *value = only_if(Some(self.test.clone()), replace(value, false.into()), self.columns);
        }
    }
}
