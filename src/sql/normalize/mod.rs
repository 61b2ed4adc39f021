//! Rewrites that always win. Those that cost must decide are rules of the optimizer.

mod implied;
mod inner_join;
mod keys;
mod other_join;
mod prune;
mod push;

use super::tree::{Node, Workspace};
use crate::Result;
use crate::plan::ColumnSet;

/// Gives an equivalent tree, as far as the `needed` columns go.
pub(super) fn normalize(node: Node, needed: &ColumnSet, workspace: &mut Workspace) -> Result<Node> {
    let mut node = prune::prune(node, needed.clone());
    // The first pass makes outer joins inner, and brings conditions to where the second finds them
    // to draw conclusions from.
    for _ in 0..2 {
        node = push::Pusher { workspace }.push(node, Vec::new(), ColumnSet::default())?;
        node = prune::prune(node, needed.clone());
    }
    Ok(keys::expose_keys(node, workspace))
}
