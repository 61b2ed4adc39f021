//! Fills in what an edit leaves stale: the numbers of nodes and fragments, and how each one sends.

use crate::plan::Fragment;
use crate::plan::numbering::{number_nodes, order_fragments, settle_outputs};

pub(super) fn settle(fragments: &mut [Fragment], keeps_ids: bool) {
    number_nodes(fragments);
    if !keeps_ids {
        order_fragments(fragments);
    }
    settle_outputs(fragments);
}
