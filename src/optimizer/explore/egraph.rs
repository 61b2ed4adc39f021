//! The e-graph of logical plans. Its analysis derives the logical properties of each class.

use egg::{Analysis, DidMerge, Id, Language};
use rustc_hash::FxHashSet;

use crate::optimizer::groups::{GroupId, Member, Node, Space, View};
use crate::plan::ColumnSet;
use crate::rule::{OpKind, RuleId};

pub(super) type EGraph<'a> = egg::EGraph<Node<Id>, Properties<'a>>;

impl Language for Node<Id> {
    type Discriminant = OpKind;

    fn discriminant(&self) -> OpKind {
        self.op.kind
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op
    }

    fn children(&self) -> &[Id] {
        self.inputs()
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.inputs[..self.op.kind.inputs()]
    }
}

/// The analysis: each class has a group, which holds its columns, facts and cardinality.
pub(super) struct Properties<'a> {
    pub space: Space<'a>,
    pub allowances: super::rewrite::Allowances,
    /// By group, whether rules may match it. Those past the end were made since it was filled.
    pub is_promising: Vec<bool>,
    /// The rule whose result is being added.
    pub rule: Option<RuleId>,
    /// Whether two groups have become one, since the last rebuild and ever.
    pub needs_rebuild: bool,
    has_merged: bool,
    /// What the node that is being added is known to be.
    next: Destination,
    /// By group, the node that it was made for.
    origins: Vec<Id>,
    /// By node, the group that it was added to, and the rule that made it.
    makers: Vec<(GroupId, Option<RuleId>)>,
}

#[derive(Debug)]
pub(super) struct Class {
    /// The oldest of those that were merged into it.
    pub group: GroupId,
    /// How many nodes it had when the last round started, and when this one did.
    pub lengths: [usize; 2],
}

enum Destination {
    /// A new class, of which parents read these columns.
    New(ColumnSet),
    /// Another way to compute this group, so that nothing needs deriving again.
    Known(GroupId),
}

impl<'a> Analysis<Node<Id>> for Properties<'a> {
    type Data = Class;

    fn make(egraph: &mut EGraph<'a>, node: &Node<Id>, id: Id) -> Class {
        let node = node.map(|class| group_of(egraph, class));
        let Properties { space, rule, next, origins, makers, .. } = &mut egraph.analysis;
        let group = match next {
            Destination::Known(group) => *group,
            Destination::New(wanted) => {
                origins.push(id);
                space.add_group(Member { node, rule: *rule }, wanted)
            }
        };
        makers.push((group, *rule));
        space[group].kinds |= node.op.kind.bit();
        Class { group, lengths: [0; 2] }
    }

    /// The older group's properties stay. Taking the least estimate would drift toward zero.
    fn merge(&mut self, kept: &mut Class, other: Class) -> DidMerge {
        if kept.group != other.group {
            let (older, newer) = (kept.group.min(other.group), kept.group.max(other.group));
            let (kinds, label) = (self.space[newer].kinds, self.space[newer].label);
            self.space[older].kinds |= kinds;
            self.space[older].label = self.space[older].label.or(label);
            (kept.group, self.needs_rebuild, self.has_merged) = (older, true, true);
        }
        // Parents keep what was derived for them.
        DidMerge(false, false)
    }
}

pub(super) fn new(space: Space<'_>) -> EGraph<'_> {
    EGraph::new(Properties {
        space,
        allowances: Default::default(),
        is_promising: Vec::new(),
        rule: None,
        needs_rebuild: false,
        has_merged: false,
        next: Destination::Known(GroupId::default()),
        origins: Vec::new(),
        makers: Vec::new(),
    })
}

impl Properties<'_> {
    /// An id of a group's class.
    #[inline]
    pub fn class(&self, group: GroupId) -> Id {
        self.origins[group.index()]
    }

    /// Whether rules may match a group. A filter that goes back to its own source's source must
    /// stay above that, for both to be stored.
    #[inline]
    pub fn is_open(&self, group: GroupId) -> bool {
        let space = &self.space;
        let goes_back = |source| space.is_filtered_by(source, group);
        let known = self.is_promising.get(group.index()).copied();
        known.unwrap_or_else(|| !space.filter_source(group).is_some_and(goes_back))
    }
}

/// The group that holds `node`, new if there is none.
pub(super) fn add(egraph: &mut EGraph, node: Node, wanted: &ColumnSet) -> GroupId {
    egraph.analysis.next = Destination::New(wanted.clone());
    let class = egraph.add(node.map(|group| egraph.analysis.class(group)));
    group_of(egraph, class)
}

/// A class's group. Until two groups merge, that needs no lookup in egg's tables.
#[inline]
pub(super) fn group_of(egraph: &EGraph, class: Id) -> GroupId {
    match egraph.analysis.has_merged {
        true => egraph[class].data.group,
        false => egraph.analysis.makers[usize::from(class)].0,
    }
}

/// Records that `node` gives the rows of `group`. Returns true if the e-graph changed.
pub(super) fn add_to(egraph: &mut EGraph, group: GroupId, node: Node) -> bool {
    egraph.analysis.next = Destination::Known(group);
    let class = egraph.add(node.map(|group| egraph.analysis.class(group)));
    // A new class has no parents, so its union changes no other node, and needs no rebuild.
    egraph.union(egraph.analysis.class(group), class)
}

/// The group that now stands for this one.
pub(super) fn survivor(egraph: &EGraph, group: GroupId) -> GroupId {
    group_of(egraph, egraph.analysis.class(group))
}

/// Each node with its group, oldest first.
pub(super) fn members(egraph: &EGraph) -> impl Iterator<Item = (GroupId, Member)> {
    egraph.nodes().iter().zip(&egraph.analysis.makers).enumerate().map(
        |(position, (node, (_, rule)))| {
            let mut node = node.map(|class| group_of(egraph, class));
            if let View::BuildFilter(.., source) = node.op.view() {
                node.op.arguments[2] = survivor(egraph, source).0;
            }
            (group_of(egraph, position.into()), Member { node, rule: *rule })
        },
    )
}

/// Gives each group the nodes of its class, oldest first, so that the search is repeatable.
pub(super) fn extract(egraph: EGraph<'_>) -> Space<'_> {
    let (members, mut seen) = (Vec::from_iter(members(&egraph)), FxHashSet::default());
    let Properties { mut space, has_merged, .. } = egraph.analysis;
    for (group, member) in members {
        if !has_merged || seen.insert((group, member.node)) {
            let group = &mut space[group];
            group.members.push(member);
            group.origin = group.members[0];
        }
    }
    space
}
