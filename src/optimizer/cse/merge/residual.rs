//! Merges the filters and projections of the copies, which need not agree.
//!
//! A condition that every copy has is applied. Any other goes into the residuals of those that have
//! it, and the merged plan keeps a row if some residual does. An expression that can fail is
//! guarded, so that it still sees only rows that it saw before.

use super::{Merger, Part};
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::only_if;
use crate::plan::{ColumnId, Expr, Join, JoinKind, Operator};

impl Merger<'_> {
    /// Adds each copy's chain of filters and projections, given from the top down.
    pub(super) fn add_chains(&mut self, mut part: Part, mut chains: Vec<Vec<&Operator>>) -> Part {
        while chains.iter().any(|chain| !chain.is_empty()) {
            let conditions = chains.iter_mut().map(|chain| self.pop_filters(chain)).collect();
            part = self.add_conditions(part, conditions);
            let next: Vec<_> = chains.iter_mut().map(Vec::pop).collect();
            part = self.add_projections(part, &next);
        }
        part
    }

    /// Adds each copy's conjuncts, which are already in merged ids.
    pub(super) fn add_conditions(&self, mut part: Part, conditions: Vec<Vec<Expr>>) -> Part {
        let are_all_same = conditions.iter().all(|own| *own == conditions[0]);
        let is_common = |conjunct: &&Expr| {
            are_all_same
                || (!conjunct.can_fail(self.columns)
                    && conditions.iter().all(|own| own.contains(conjunct)))
        };
        let mut applied: Vec<Expr> = conditions[0].iter().filter(is_common).cloned().collect();
        let mut has_grown = false;
        for (residual, own) in part.residuals.iter_mut().zip(conditions) {
            for conjunct in own.into_iter().filter(|conjunct| !applied.contains(conjunct)) {
                let guarded = only_if(Expr::all(residual.iter().cloned()), conjunct, self.columns);
                residual.push(guarded);
                has_grown = true;
            }
        }
        applied.extend(has_grown.then(|| any_of(&part.residuals)).flatten());
        Part { node: filtered(part.node, applied), ..part }
    }

    pub(super) fn conjuncts(&self, condition: Option<&Expr>) -> Vec<Expr> {
        condition.iter().flat_map(|it| it.conjuncts()).map(|it| self.ids.in_expr(it)).collect()
    }

    fn pop_filters(&self, chain: &mut Vec<&Operator>) -> Vec<Expr> {
        let mut conjuncts = Vec::new();
        while let Some(Operator::Filter(condition)) = chain.last() {
            conjuncts.extend(self.conjuncts(Some(condition)));
            chain.pop();
        }
        conjuncts
    }

    fn add_projections(&mut self, part: Part, nodes: &[Option<&Operator>]) -> Part {
        // Each different expression, with the copies that compute it.
        let mut all: Vec<(ColumnId, Expr, Vec<usize>)> = Vec::new();
        for (copy, node) in nodes.iter().enumerate() {
            let Some(Operator::Project(computed)) = node else {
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
            (id, only_if(guard.flatten(), expr, self.columns))
        });
        let computed = computed.collect();
        Part { node: part.node.project(computed), ..part }
    }
}

/// Filters a node of the merged plan, within the node if it can hold a condition.
pub(super) fn filtered(mut node: Node, conjuncts: Vec<Expr>) -> Node {
    let filter = match &mut node.op {
        Operator::Scan(scan) => &mut scan.filter,
        Operator::Join(Join { kind: JoinKind::Inner, filter, .. }) => filter,
        _ => return node.filter(conjuncts),
    };
    *filter = Expr::all(filter.take().into_iter().chain(conjuncts));
    node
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
