//! An id for a group that outlives its search.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::{GroupId, Space, View};
use crate::plan::{Comparison, Expr, JoinKind, Operator};
use crate::stack::descend;

impl Space<'_> {
    /// A tree of joins and filters is a sum of its parts, so their order makes no difference.
    pub(super) fn fingerprint(&self, group: GroupId) -> u64 {
        let origin = self[group].origin;
        let inputs = origin.node.inputs().iter().map(|input| descend(|| self.fingerprint(*input)));
        let inputs: Vec<u64> = inputs.collect();
        let text = || format!("{:?}", self.terms.operator(origin.node.op));
        match origin.node.op.view() {
            View::Scan(_, details) => {
                let scan = self.terms.scan(details);
                mixed((&scan.alias, &scan.table.name, &scan.columns, &scan.filter))
            }
            _ if origin.rule.is_some() => mixed((text(), inputs)),
            // The inputs decide its equalities, which each order spells in its own way. Other
            // conditions may wait above an outer join, where they are a filter's.
            View::Join(JoinKind::Inner, on) => {
                let on = self.terms.joins[on];
                let parts = self.terms.conjuncts(on.filter).map(|part| &part.value);
                let parts = parts.filter(|part| !is_equality(part)).map(mixed);
                let operator = self.terms.operator(origin.node.op);
                let keys = match &*operator {
                    Operator::Join(join) if join.nulls_equal => &join.keys[..],
                    _ => &[],
                };
                let keys = keys.iter().map(|key| mixed((key.0.min(key.1), key.0.max(key.1))));
                parts.chain(keys).chain(inputs).fold(0, u64::wrapping_add)
            }
            View::Join(..) => inputs[0].wrapping_add(mixed((text(), inputs[1]))),
            View::Filter(condition) => {
                let parts = self.terms.conjuncts(condition).map(|part| mixed(&part.value));
                parts.fold(inputs[0], u64::wrapping_add)
            }
            _ => mixed((text(), inputs)),
        }
    }
}

fn is_equality(condition: &Expr) -> bool {
    let is_column = |operand: &Expr| matches!(operand, Expr::Column(_));
    matches!(condition, Expr::Compare(Comparison::Equal, ..)) && condition.operands().all(is_column)
}

/// The hasher is nearly linear, so sums of its hashes would collide.
pub(super) fn mixed(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(hash ^ hash >> 32)
}
