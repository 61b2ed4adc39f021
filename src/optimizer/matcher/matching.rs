//! Matches a rule's pattern against groups, and runs its clauses.

use crate::optimizer::groups::{GroupId, Member, Op, Space};
use crate::rule::{Binder, Clause, OpKind, Rule, SLOTS, Shape, Slot, THIS, Value};

/// The values of a rule's variables.
#[derive(Clone, Copy)]
pub(crate) struct Bindings([u32; SLOTS]);

/// Something that runs rules over a space.
pub(crate) trait Host<'a> {
    fn space(&mut self) -> &mut Space<'a>;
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

    #[inline]
    fn bind_shape(&mut self, shape: &Shape, member: &Member) -> bool {
        let node = &member.node;
        node.op.kind == shape.kind
            && shape
                .arguments
                .iter()
                .zip(node.op.arguments)
                .all(|(to, value)| self.bind(*to, value))
            && shape.inputs.iter().zip(node.inputs).all(|(to, input)| self.bind(*to, input.0))
    }
}

/// Calls `fire` for each way in which `rule` matches with `member` on top, and its clauses hold.
/// A match counts only if one of its members is from round `since` or later.
#[inline]
pub(crate) fn for_each_match<'a, H: Host<'a>>(
    host: &mut H,
    rule: &Rule,
    member: &Member,
    bindings: &mut Bindings,
    since: u16,
    fire: &mut impl FnMut(&mut H, &Bindings),
) {
    if rule.root.as_ref().is_none_or(|root| bindings.bind_shape(root, member)) {
        let since = if member.round >= since { 0 } else { since };
        match_nested(host, &rule.clauses, &rule.nested, bindings, since, fire);
    }
}

fn match_nested<'a, H: Host<'a>>(
    host: &mut H,
    clauses: &[Clause],
    nested: &[(Slot, Shape)],
    bindings: &mut Bindings,
    since: u16,
    fire: &mut impl FnMut(&mut H, &Bindings),
) {
    let Some(((slot, shape), rest)) = nested.split_first() else {
        if since == 0 {
            run_clauses(host, clauses, bindings, fire);
        }
        return;
    };
    let group = bindings.plan(*slot);
    if !host.space()[group].has(shape.kind) {
        return;
    }
    for position in 0..host.space()[group].members.len() {
        let member = host.space()[group].members[position];
        if bindings.bind_shape(shape, &member) {
            let since = if member.round >= since { 0 } else { since };
            match_nested(host, clauses, rest, bindings, since, fire);
        }
    }
}

fn run_clauses<'a, H: Host<'a>>(
    host: &mut H,
    clauses: &[Clause],
    bindings: &mut Bindings,
    fire: &mut impl FnMut(&mut H, &Bindings),
) -> Option<()> {
    for (position, clause) in clauses.iter().enumerate() {
        let space = host.space();
        match clause {
            Clause::OneOf(slot, set) => {
                let bit = 1u32.checked_shl(bindings.0[usize::from(*slot)]).unwrap_or(1 << 31);
                (set & bit != 0).then_some(())?;
            }
            Clause::Guard(guard, expected) => {
                ((space.evaluate(guard, bindings)? != 0) == *expected).then_some(())?;
            }
            Clause::Let(slot, value) => {
                bindings.0[usize::from(*slot)] = space.evaluate(value, bindings)?;
            }
            Clause::For(slot, function, arguments) => {
                let arguments = space.evaluate_all(arguments, bindings)?;
                for &value in space.generate(*function, arguments) {
                    bindings.0[usize::from(*slot)] = value;
                    run_clauses(host, &clauses[position + 1..], bindings, fire);
                }
                return Some(());
            }
        }
    }
    fire(host, bindings);
    Some(())
}

impl<'a> Host<'a> for Space<'a> {
    fn space(&mut self) -> &mut Space<'a> {
        self
    }
}

impl Space<'_> {
    /// Whether a rule's pattern matches anywhere, in a way that passes this many of its clauses.
    pub fn has_match(&mut self, rule: &Rule, clauses: usize) -> bool {
        let (clauses, mut is_found) = (&rule.clauses[..clauses], false);
        for group in (0..self.groups.len() as u32).map(GroupId) {
            for member in self[group].members.clone() {
                let mut bindings = Bindings::of(group);
                if rule.root.as_ref().is_none_or(|root| bindings.bind_shape(root, &member)) {
                    let fire = &mut |_: &mut Self, _: &Bindings| is_found = true;
                    match_nested(self, clauses, &rule.nested, &mut bindings, 0, fire);
                }
            }
        }
        is_found
    }

    /// `None` if a function in it has no value for its arguments.
    #[inline]
    pub fn evaluate(&mut self, value: &Value, bindings: &Bindings) -> Option<u32> {
        match value {
            Value::Variable(slot) => Some(bindings.0[usize::from(*slot)]),
            Value::Constant(constant) => Some(*constant),
            Value::Call(function, arguments) => {
                let arguments = self.evaluate_all(arguments, bindings)?;
                self.call(*function, arguments)
            }
            Value::Host(word, argument) => {
                let argument = self.evaluate(argument, bindings)?;
                self.call_host(word, argument)
            }
        }
    }

    #[inline]
    pub fn evaluate_op(
        &mut self,
        kind: OpKind,
        given: &[Value],
        bindings: &Bindings,
    ) -> Option<Op> {
        let mut arguments = [0; 3];
        for (argument, value) in arguments.iter_mut().zip(given) {
            *argument = self.evaluate(value, bindings)?;
        }
        Some(Op { kind, arguments })
    }

    fn evaluate_all(&mut self, values: &[Value], bindings: &Bindings) -> Option<[u32; 4]> {
        let mut arguments = [0; 4];
        for (argument, value) in arguments.iter_mut().zip(values) {
            *argument = self.evaluate(value, bindings)?;
        }
        Some(arguments)
    }
}
