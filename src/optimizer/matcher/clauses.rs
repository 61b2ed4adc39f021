//! Runs a rule's clauses on a match of its pattern, and evaluates its values.

use super::Bindings;
use crate::optimizer::groups::{Op, Space};
use crate::rule::{Clause, OpKind, Rule, Value};

/// Calls `fire` for each way in which the clauses hold, starting from the one at `first`.
pub(crate) fn run_clauses<'a, S: AsMut<Space<'a>>>(
    search: &mut S,
    (rule, first): (&Rule, usize),
    bindings: &mut Bindings,
    fire: &mut impl FnMut(&mut S, &Bindings),
) {
    let space = search.as_mut();
    for (position, clause) in rule.clauses.iter().enumerate().skip(first) {
        let holds = match clause {
            Clause::OneOf(slot, set) => bindings.is_one_of(*slot, *set),
            Clause::Guard(guard, expected) => {
                space.evaluate(guard, bindings).is_some_and(|value| (value != 0) == *expected)
            }
            Clause::Let(slot, value) => {
                let value = space.evaluate(value, bindings);
                value.map(|value| bindings.0[usize::from(*slot)] = value).is_some()
            }
            Clause::For(slot, function, arguments) => {
                let arguments = space.evaluate_all(arguments, bindings);
                let values = arguments.map_or(&[][..], |it| space.generate(*function, it));
                if !values.is_empty() {
                    return values.iter().for_each(|value| {
                        bindings.0[usize::from(*slot)] = *value;
                        run_clauses(search, (rule, position + 1), bindings, fire);
                    });
                }
                false
            }
        };
        if !holds {
            return space.hooks.note_match(&rule.name, Some(position));
        }
    }
    space.hooks.note_match(&rule.name, None);
    fire(search, bindings);
}

impl Space<'_> {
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
            Value::Host(word, arguments) => {
                let arguments = self.evaluate_all(arguments, bindings)?;
                self.call_host(word, arguments)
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
        let [first, second, third, _] = self.evaluate_all(given, bindings)?;
        Some(Op { kind, arguments: [first, second, third] })
    }

    #[inline]
    fn evaluate_all(&mut self, values: &[Value], bindings: &Bindings) -> Option<[u32; 4]> {
        let mut arguments = [0; 4];
        for (argument, value) in arguments.iter_mut().zip(values) {
            *argument = self.evaluate(value, bindings)?;
        }
        Some(arguments)
    }
}
