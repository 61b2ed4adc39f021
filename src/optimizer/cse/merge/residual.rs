//! Merges the filters and projections of the copies, which need not agree.
//!
//! A condition that every copy has is applied. Any other goes into the residuals of those that have
//! it, and the merged plan keeps a row if some residual does. An expression that can fail is
//! guarded, so that it still sees only rows that it saw before.

use super::{Merger, Part};
use crate::plan::{ColumnId, DataType, Expr, Join, JoinKind, LogicalNode, Operator};

impl Merger<'_, '_> {
    /// Adds each copy's chain of filters and projections, given from the top down.
    pub(super) fn add_chains(&mut self, part: &mut Part, mut chains: Vec<Vec<usize>>) {
        while chains.iter().any(|chain| !chain.is_empty()) {
            let conditions = chains.iter_mut().map(|chain| self.pop_filters(chain)).collect();
            self.add_conditions(part, conditions);
            let next: Vec<Option<usize>> = chains.iter_mut().map(Vec::pop).collect();
            self.add_projections(part, &next);
        }
    }

    /// Adds each copy's conjuncts, which are already in merged ids.
    pub(super) fn add_conditions(&mut self, part: &mut Part, conditions: Vec<Vec<Expr>>) {
        let are_all_same = conditions.iter().all(|own| *own == conditions[0]);
        let is_common = |conjunct: &&Expr| {
            are_all_same
                || (!conjunct.can_fail(self.forest.columns())
                    && conditions.iter().all(|own| own.contains(conjunct)))
        };
        let mut applied: Vec<Expr> = conditions[0].iter().filter(is_common).cloned().collect();
        let mut has_grown = false;
        for (residual, own) in part.residuals.iter_mut().zip(conditions) {
            for conjunct in own.into_iter().filter(|conjunct| !applied.contains(conjunct)) {
                let guarded = self.guarded(conjunct, Expr::all(residual.iter().cloned()));
                residual.push(guarded);
                has_grown = true;
            }
        }
        applied.extend(has_grown.then(|| any_of(&part.residuals)).flatten());
        part.node = self.filtered(part.node, applied);
    }

    /// Filters a node of the merged plan, within the node if it can hold a condition.
    pub(super) fn filtered(&mut self, node: usize, conjuncts: Vec<Expr>) -> usize {
        let Some(condition) = Expr::all(conjuncts) else { return node };
        let filter = match &mut self.forest.node_mut(node).operator {
            Operator::Scan(scan) => &mut scan.filter,
            Operator::Join(Join { kind: JoinKind::Inner, filter, .. }) => filter,
            _ => return self.forest.push(Operator::Filter(condition), vec![node]),
        };
        *filter = Expr::all(filter.take().into_iter().chain([condition]));
        node
    }

    pub(super) fn conjuncts(&self, condition: Option<&Expr>) -> Vec<Expr> {
        condition.iter().flat_map(|it| it.conjuncts()).map(|it| self.ids.in_expr(it)).collect()
    }

    fn pop_filters(&self, chain: &mut Vec<usize>) -> Vec<Expr> {
        let mut conjuncts = Vec::new();
        while let Some(LogicalNode { operator: Operator::Filter(condition), .. }) =
            chain.last().map(|node| self.forest.node(*node))
        {
            conjuncts.extend(self.conjuncts(Some(condition)));
            chain.pop();
        }
        conjuncts
    }

    fn add_projections(&mut self, part: &mut Part, nodes: &[Option<usize>]) {
        // Each different expression, with the copies that compute it.
        let mut all: Vec<(ColumnId, Expr, Vec<usize>)> = Vec::new();
        for (copy, node) in nodes.iter().enumerate() {
            let Some(Operator::Project(computed)) = node.map(|it| &self.forest.node(it).operator)
            else {
                continue;
            };
            for (id, expr) in computed {
                let expr = self.ids.in_expr(expr);
                match all.iter_mut().find(|(_, other, _)| *other == expr) {
                    Some((merged, _, users)) => {
                        self.ids.set(*id, *merged);
                        users.extend((users.last() != Some(&copy)).then_some(copy));
                    }
                    None => all.push((*id, expr, vec![copy])),
                }
            }
        }
        let computed = all.into_iter().map(|(id, expr, users)| {
            let is_for_all = users.len() == nodes.len();
            let guard = (!is_for_all).then(|| any_of(users.iter().map(|it| &part.residuals[*it])));
            (id, self.guarded(expr, guard.flatten()))
        });
        let computed: Vec<_> = computed.collect();
        if !computed.is_empty() {
            part.node = self.forest.push(Operator::Project(computed), vec![part.node]);
        }
    }

    /// The expression, but NULL where `guard` is not true if it could fail there.
    fn guarded(&self, expr: Expr, guard: Option<Expr>) -> Expr {
        let columns = self.forest.columns();
        let Some(guard) = guard.filter(|_| expr.can_fail(columns)) else { return expr };
        let data_type: DataType = expr.data_type(columns);
        Expr::call("case", vec![guard, expr], data_type)
    }
}

/// The condition that some residual holds, unless one of them is empty and so always does.
pub(super) fn any_of<'a>(residuals: impl IntoIterator<Item = &'a Vec<Expr>>) -> Option<Expr> {
    let mut branches = Vec::new();
    for residual in residuals {
        let branch = Expr::all(residual.iter().cloned())?;
        if !branches.contains(&branch) {
            branches.push(branch);
        }
    }
    if branches.len() > 1 { Some(Expr::Or(branches)) } else { branches.pop() }
}
