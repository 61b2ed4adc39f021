//! Fills in what an edit leaves stale: the numbers of nodes and fragments, and how each one sends.

use rustc_hash::FxHashMap;

use crate::plan::numbering::{for_each_node, number_nodes, order_fragments};
use crate::plan::{Exchange, Fragment, Operator};

pub(super) fn settle(fragments: &mut [Fragment]) {
    number_nodes(fragments);
    order_fragments(fragments);
    let mut outputs = FxHashMap::default();
    for_each_node(fragments, |node| {
        if let Operator::Exchange(Exchange { source: Some(source), kind, .. }) = &node.operator {
            outputs.insert(*source, kind.clone());
        }
    });
    fragments.iter_mut().for_each(|fragment| fragment.output = outputs.remove(&fragment.id));
}
