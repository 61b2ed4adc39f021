//! A host's join algorithms, and its operators of over two inputs, as the search holds them.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Op, Terms};
use crate::plan::{Extension, JoinAlgorithm, Operator, SortKey};
use crate::rule::OpKind;

#[derive(Default)]
pub(super) struct Hosted {
    /// A join's third argument counts these from 1.
    algorithms: Vec<JoinAlgorithm>,
    by_probe_order: FxHashMap<Vec<SortKey>, Vec<u32>>,
    links: FxHashSet<Op>,
}

impl Terms<'_> {
    pub fn add_algorithm(&mut self, algorithm: JoinAlgorithm) -> u32 {
        let Hosted { algorithms, by_probe_order, .. } = &mut self.hosted;
        let alike = by_probe_order.entry(algorithm.probe_order.clone()).or_default();
        let known = alike.iter().find(|handle| algorithms[**handle as usize - 1] == algorithm);
        known.copied().unwrap_or_else(|| {
            algorithms.push(algorithm);
            alike.push(algorithms.len() as u32);
            algorithms.len() as u32
        })
    }

    #[inline]
    pub fn algorithm(&self, handle: u32) -> Option<&JoinAlgorithm> {
        self.hosted.algorithms.get(handle.checked_sub(1)? as usize)
    }

    #[inline]
    pub fn algorithm_of(&self, op: Op) -> Option<&JoinAlgorithm> {
        if op.kind == OpKind::Join { self.algorithm(op.arguments[2]) } else { None }
    }

    /// An operator has at most two inputs here. So an extension with more stands on a chain of
    /// links, each of which takes in one more input and hands on the first as it is. Gives those,
    /// from the lowest. The finished plan has none.
    pub fn extension_links(&mut self, operator: &Operator) -> Vec<Op> {
        let Operator::Extension(whole) = operator else { return Vec::new() };
        let link = |inputs: usize| {
            let name = format!("inputs of {}", whole.name);
            let link = Extension {
                reads: whole.reads.clone(),
                keeps_placement: true,
                keeps_order: true,
                nanos_per_row: whole.nanos_per_row,
                is_deterministic: true,
                ..Extension::new(&name, whole.needs[..inputs].to_vec())
            };
            let op = self.op(Cow::Owned(Operator::Extension(link)));
            self.hosted.links.insert(op);
            op
        };
        (2..whole.needs.len()).map(link).collect()
    }

    pub fn is_link(&self, op: Op) -> bool {
        op.kind == OpKind::BinaryExtension && self.hosted.links.contains(&op)
    }
}
