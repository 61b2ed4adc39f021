//! Matches a rule's pattern against the members of groups.

use crate::optimizer::groups::{GroupId, Node};
use crate::rule::{Binder, Clause, OpKind, Pattern, Rule, SLOTS, Slot, THIS};

/// The values of a rule's variables.
#[derive(Clone, Copy)]
pub(crate) struct Bindings(pub [u32; SLOTS]);

/// Where the members of groups are kept.
pub(crate) trait Members {
    /// How many members a group has, or 0 if none is of this kind.
    fn count(&self, group: GroupId, kind: OpKind) -> usize;

    /// How many of them were there when the rule last ran. Those come first.
    fn old(&self, _group: GroupId) -> usize {
        0
    }

    fn member(&self, group: GroupId, position: usize) -> Node;
}

impl Bindings {
    pub fn of(group: GroupId) -> Self {
        let mut values = [0; SLOTS];
        values[usize::from(THIS)] = group.0;
        Self(values)
    }

    pub fn plan(&self, slot: Slot) -> GroupId {
        GroupId(self.0[usize::from(slot)])
    }

    #[inline]
    pub fn bind(&mut self, binder: Binder, value: u32) -> bool {
        match binder {
            Binder::Bind(slot) => {
                self.0[usize::from(slot)] = value;
                true
            }
            Binder::Same(slot) => self.0[usize::from(slot)] == value,
            Binder::Is(constant) => constant == value,
        }
    }

    /// Whether a variable's value is in a bit set.
    #[inline]
    pub fn is_one_of(&self, slot: Slot, set: u32) -> bool {
        set & 1u32.checked_shl(self.0[usize::from(slot)]).unwrap_or(1 << 31) != 0
    }

    /// False if the rule's first clause is a `one-of` that refuses, as it does most matches.
    #[inline]
    pub fn may_pass(&self, rule: &Rule) -> bool {
        !matches!(rule.clauses[..], [Clause::OneOf(slot, set), ..] if !self.is_one_of(slot, set))
    }

    #[inline]
    fn bind_node(&mut self, pattern: &Pattern, node: &Node) -> bool {
        let mut arguments = pattern.arguments.iter().zip(node.op.arguments);
        node.op.kind == pattern.kind
            && arguments.all(|(to, value)| self.bind(*to, value))
            && pattern.inputs.iter().zip(node.inputs).all(|(to, input)| self.bind(*to, input.0))
    }
}

/// Calls `found` for each way in which the rule's pattern matches with `top` on top, and with some
/// member that is new.
#[inline]
pub(crate) fn for_each_binding<M: Members>(
    members: &mut M,
    rule: &Rule,
    (top, is_new): (Node, bool),
    bindings: &mut Bindings,
    found: &mut impl FnMut(&mut M, &mut Bindings),
) {
    if rule.root.as_ref().is_none_or(|root| bindings.bind_node(root, &top)) {
        bind_nested(members, &rule.nested, is_new, bindings, found);
    }
}

fn bind_nested<M: Members>(
    members: &mut M,
    nested: &[(Slot, Pattern)],
    has_new: bool,
    bindings: &mut Bindings,
    found: &mut impl FnMut(&mut M, &mut Bindings),
) {
    let Some(((slot, pattern), rest)) = nested.split_first() else {
        return if has_new {
            found(members, bindings)
        };
    };
    let group = bindings.plan(*slot);
    let count = members.count(group, pattern.kind);
    let old = if count == 0 || has_new { 0 } else { members.old(group) };
    for position in (if rest.is_empty() { old } else { 0 })..count {
        if bindings.bind_node(pattern, &members.member(group, position)) {
            bind_nested(members, rest, has_new || position >= old, bindings, found);
        }
    }
}
