//! An id for a group that outlives its search.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::{GroupId, Space, View};
use crate::plan::JoinKind;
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
            // The inputs decide its condition, which each order spells in its own way.
            View::Join(JoinKind::Inner, _) => inputs[0].wrapping_add(inputs[1]),
            View::Join(..) => inputs[0].wrapping_add(mixed((text(), inputs[1]))),
            View::Filter(condition) => {
                let parts = self.terms.conjuncts(condition).map(|part| mixed(&part.value));
                parts.fold(inputs[0], u64::wrapping_add)
            }
            _ => mixed((text(), inputs)),
        }
    }
}

/// The hasher is nearly linear, so sums of its hashes would collide.
pub(super) fn mixed(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(hash ^ hash >> 32)
}
