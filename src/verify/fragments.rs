//! The shape of a plan: its fragments, and what reads each of them.

use rustc_hash::FxHashSet;

use super::node::Check;
use super::refusal;
use crate::Result;
use crate::plan::{DistributedPlan, Exchange, Fragment, Operator, PlanNode, Scope};

pub(super) fn check(plan: &DistributedPlan) -> Result<()> {
    if plan.cluster.workers == 0 || plan.cluster.streams == 0 {
        return Err(refusal("the cluster needs a worker and a stream".into()));
    }
    let mut ids = FxHashSet::default();
    if let Some(repeat) = plan.fragments.iter().find(|fragment| !ids.insert(fragment.id)) {
        return Err(refusal(format!("two fragments have the id {}", repeat.id)));
    }
    let Some(root) = plan.fragments.iter().find(|fragment| fragment.id == 0) else {
        return Err(refusal("the plan has no fragment 0, which is its root".into()));
    };
    if !matches!(root.root.operator, Operator::Output(_)) {
        return Err(checks(plan, root).next().map_or_else(
            || refusal("fragment 0 is empty".into()),
            |check| check.refuse("the root of fragment 0 must be an output"),
        ));
    }
    let (mut node_ids, mut read) = (FxHashSet::default(), FxHashSet::default());
    for check in plan.fragments.iter().flat_map(|fragment| checks(plan, fragment)) {
        if !node_ids.insert(check.node.id) {
            return Err(check.refuse("another node has its id"));
        }
        if matches!(check.node.operator, Operator::Output(_)) && check.node.id != root.root.id {
            return Err(check.refuse("only the root of fragment 0 may be an output"));
        }
        check.input_count()?;
        if let Some(source) = check.node.source() {
            if !ids.contains(&source) {
                return Err(check.refuse(format!("the plan has no fragment {source}")));
            }
            read.insert(source);
        }
    }
    if let Some(unread) = plan.fragments.iter().find(|own| own.id != 0 && !read.contains(&own.id)) {
        return Err(refusal(format!(
            "no exchange or shared scan reads fragment {}, so its rows are lost",
            unread.id
        )));
    }
    check_order(plan)?;
    for fragment in plan.fragments.iter().filter(|fragment| fragment.is_finished()) {
        let is_pending = |source: usize| !plan.fragments[source].is_finished();
        if let Some(check) =
            checks(plan, fragment).find(|it| it.node.source().is_some_and(is_pending))
        {
            return Err(
                check.refuse("its fragment has finished, but the one that it reads has not")
            );
        }
    }
    check_ends(plan)
}

pub(super) fn checks<'a>(
    plan: &'a DistributedPlan,
    fragment: &'a Fragment,
) -> impl Iterator<Item = Check<'a>> {
    fragment.root.descendants().map(move |node| Check { plan, tasks: fragment.tasks, node })
}

/// Each fragment comes before those that feed it, which also rules out a cycle.
fn check_order(plan: &DistributedPlan) -> Result<()> {
    for fragment in &plan.fragments {
        let reads_back = |check: &Check| check.node.source().is_some_and(|id| id <= fragment.id);
        if let Some(check) = checks(plan, fragment).find(reads_back) {
            return Err(check.refuse(format!(
                "it is in fragment {}, and may read only a later one, or fragments could wait on \
                 each other in a cycle",
                fragment.id
            )));
        }
    }
    match plan.fragments.iter().enumerate().find(|(position, own)| own.id != *position) {
        Some((position, fragment)) => {
            Err(refusal(format!("fragment {} is at position {position} of the plan", fragment.id)))
        }
        None => Ok(()),
    }
}

/// Each fragment sends as its readers expect.
fn check_ends(plan: &DistributedPlan) -> Result<()> {
    let mut readers: Vec<Option<&PlanNode>> = vec![None; plan.fragments.len()];
    for check in plan.fragments.iter().flat_map(|fragment| checks(plan, fragment)) {
        let Some(source) = check.node.source() else { continue };
        let expected = match &check.node.operator {
            Operator::Exchange(exchange) => Some(&exchange.kind),
            _ => None,
        };
        if let Some(other) = readers[source].replace(check.node)
            && (expected.is_some() || matches!(other.operator, Operator::Exchange(_)))
        {
            return Err(check.refuse(format!(
                "{} reads that fragment too, and only shared scans can share one",
                check.describe(other)
            )));
        }
        if plan.fragments[source].output.as_ref() != expected {
            return Err(check.refuse(format!("fragment {source} sends its rows in another way")));
        }
    }
    match plan.fragments[0].output {
        Some(_) => Err(refusal("fragment 0 is the root, and has nowhere to send rows".into())),
        None => Ok(()),
    }
}

impl Check<'_> {
    fn input_count(&self) -> Result<()> {
        let expected = match &self.node.operator {
            Operator::Exchange(Exchange { scope: Scope::Remote, source: None, .. }) => {
                return Err(self.refuse("a remote exchange needs a source fragment"));
            }
            Operator::Exchange(Exchange { scope: Scope::Local, source: Some(_), .. }) => {
                return Err(self.refuse("a local exchange cannot bring rows from another fragment"));
            }
            Operator::Scan(_)
            | Operator::SharedScan(_)
            | Operator::Values(_)
            | Operator::Exchange(Exchange { scope: Scope::Remote, .. }) => 0,
            Operator::Join(_) | Operator::RuntimeFilter(_) => 2,
            Operator::Union(union) => union.sources.len().max(1),
            Operator::Extension(extension) => extension.needs.len(),
            _ => 1,
        };
        match self.node.inputs.len() {
            found if found == expected => Ok(()),
            found => {
                Err(self.refuse(format!("its inputs number {found}, and should be {expected}")))
            }
        }
    }
}
