//! Keeps groups in step with the classes of an e-graph.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use rustc_hash::FxHashSet;

use crate::optimizer::groups::{GroupId, Member, Node, Op, Space};
use crate::plan::ColumnSet;
use crate::rule::OpKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ClassNode {
    op: Op,
    children: [Id; 2],
}

impl Language for ClassNode {
    type Discriminant = OpKind;

    fn discriminant(&self) -> OpKind {
        self.op.kind
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op
    }

    fn children(&self) -> &[Id] {
        &self.children[..self.op.kind.inputs()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children[..self.op.kind.inputs()]
    }
}

/// Gives each class its oldest group. That one's first member never leads back to it.
#[derive(Default)]
struct OldestGroup;

impl Analysis<ClassNode> for OldestGroup {
    type Data = Option<GroupId>;

    fn make(_: &mut EGraph<ClassNode, Self>, _: &ClassNode, _: Id) -> Option<GroupId> {
        None
    }

    fn merge(&mut self, kept: &mut Option<GroupId>, other: Option<GroupId>) -> DidMerge {
        *kept = kept.iter().copied().chain(other).min();
        // No class's data depends on its children's.
        DidMerge(false, false)
    }
}

#[derive(Default)]
pub(super) struct Classes {
    egraph: EGraph<ClassNode, OldestGroup>,
    of_group: Vec<Id>,
    /// Whether two groups have ever become one, and whether any have since the last settling.
    has_merged: bool,
    is_unsettled: bool,
}

impl Classes {
    /// The group that holds `member`'s node, new if there is none.
    pub fn add(&mut self, space: &mut Space, member: Member, wanted: &ColumnSet) -> GroupId {
        let class = self.class_of(member.node);
        *self.egraph[class].data.get_or_insert_with(|| {
            self.of_group.push(class);
            space.add_group(member, wanted)
        })
    }

    /// Records that `member` gives the rows of `group`. Gives whether that is news.
    pub fn add_to(&mut self, space: &mut Space, group: GroupId, member: Member) -> bool {
        let class = self.class_of(member.node);
        if let Some(owner) = self.egraph[class].data {
            return self.merge(group, owner);
        }
        // The new class has no parents, so no node changes and the e-graph needs no rebuilding.
        self.egraph.union(self.of_group[group.0 as usize], class);
        space[group].add(member);
        true
    }

    /// Records that two groups give the same rows. Gives whether that is news.
    pub fn merge(&mut self, one: GroupId, other: GroupId) -> bool {
        let [one, other] = [one, other].map(|group| self.of_group[group.0 as usize]);
        let is_news = one != other && self.egraph.union(one, other);
        self.has_merged |= is_news;
        self.is_unsettled |= is_news;
        is_news
    }

    /// The group that now stands for this one.
    pub fn survivor(&self, group: GroupId) -> GroupId {
        if !self.has_merged {
            return group;
        }
        self.egraph[self.of_group[group.0 as usize]].data.unwrap_or(group)
    }

    /// Merges the groups that have become equal through their inputs, and moves the members of
    /// merged groups to their survivors.
    pub fn settle(&mut self, space: &mut Space, round: u16) {
        if !std::mem::take(&mut self.is_unsettled) {
            return;
        }
        self.egraph.rebuild();
        let mut seen = FxHashSet::default();
        for group in (0..space.groups.len() as u32).map(GroupId) {
            let survivor = self.survivor(group);
            let members = std::mem::take(&mut space[group].members);
            if survivor != group {
                space[group].members.push(members[0]);
                space[survivor].label = space[survivor].label.or(space[group].label);
            }
            for (position, mut member) in members.into_iter().enumerate() {
                let before = member.node;
                let inputs = &mut member.node.inputs[..before.op.kind.inputs()];
                inputs.iter_mut().for_each(|input| *input = self.survivor(*input));
                if survivor != group || member.node != before {
                    member.round = round;
                }
                if seen.insert(member.node) || (position == 0 && survivor == group) {
                    space[survivor].add(member);
                }
            }
        }
    }

    fn class_of(&mut self, node: Node) -> Id {
        let mut children = [Id::default(); 2];
        for (child, input) in children.iter_mut().zip(node.inputs()) {
            *child = self.of_group[input.0 as usize];
        }
        self.egraph.add(ClassNode { op: node.op, children })
    }
}
