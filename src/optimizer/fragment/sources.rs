//! Connects each runtime filter to its source: the other input of the join that it serves.
//!
//! The search places the two apart. Here that input becomes a shared fragment, which both the join
//! and the filter read, so that nothing is computed twice.

use crate::optimizer::groups::{GroupId, Space};
use crate::optimizer::physical::Candidate;
use crate::rule::OpKind;

/// Rows of a join's input that are stored.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub plan: &'a Candidate<'a>,
    /// What shared scans call it, until fragments are numbered.
    pub position: usize,
    pub fragment: usize,
    /// Whether an aggregate or a window stands between the join and the node that is being cut.
    pub is_across_groups: bool,
}

/// The plans at the top of one input of a join that filters in its `other` input are made of.
pub(super) fn find<'a>(
    space: &Space,
    input: &'a Candidate<'a>,
    other: &'a Candidate<'a>,
) -> Vec<&'a Candidate<'a>> {
    let (mut wanted, mut pending) = (Vec::<GroupId>::new(), vec![other]);
    while let Some(plan) = pending.pop() {
        wanted.extend(source_of(space, plan));
        pending.extend(plan.inputs());
    }
    // These give no row that their input lacks. An empty filter starts a second reading.
    let below = |plan: &&'a Candidate<'a>| {
        let kind = plan.op.kind;
        let only_drops = matches!(kind, OpKind::Filter | OpKind::RuntimeFilter);
        plan.inputs[0].filter(|_| kind.is_enforcer() || (only_drops && !plan.op.is_identity()))
    };
    let mut found = Vec::from_iter(std::iter::successors(Some(input), below));
    found.dedup_by_key(|plan| plan.group);
    found.retain(|plan| wanted.contains(&plan.group));
    found
}

/// The group whose keys a runtime filter tests for.
pub(super) fn source_of(space: &Space, plan: &Candidate) -> Option<GroupId> {
    let filter = plan.inputs[1].filter(|_| plan.op.kind == OpKind::RuntimeFilter)?;
    space.built_filter(filter.group).map(|(.., source)| source)
}
