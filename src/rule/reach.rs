//! What the implementation rules in force can make of each operator. Lower bounds follow from it.

use std::sync::Arc;

use super::{Binder, OpKind, Pattern, Rule, RuleId, RuleKind, Term, Value};

#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// A bit for each operator that some rule runs as it is, on its own inputs.
    direct: u32,
    /// By operator, the rules that put something else in its place.
    substitutes: Vec<Vec<RuleId>>,
    /// A bit for each operator that some plan may compute without computing all of its inputs.
    skips_inputs: u32,
}

impl Reach {
    pub(super) fn of(rules: &[Arc<Rule>]) -> Self {
        let substitutes = vec![Vec::new(); OpKind::ALL.len()];
        let mut reach = Self { direct: 0, substitutes, skips_inputs: 0 };
        let implementations = (0..).map(RuleId).zip(rules).filter_map(|(id, rule)| {
            Some((id, rule, rule.root.as_ref().filter(|_| rule.kind != RuleKind::Logical)?))
        });
        let implementations: Vec<_> = implementations.collect();
        for &(id, rule, root) in &implementations {
            match rule.nested.is_empty() && is_same(rule.result.logical(), root) {
                true => reach.direct |= root.kind.bit(),
                false => reach.substitutes[root.kind as usize].push(id),
            }
        }
        loop {
            let known = reach.skips_inputs;
            for &(_, rule, root) in &implementations {
                let is_computed = |input| reach.computes(&rule.result, input);
                if !root.inputs.iter().all(is_computed) {
                    reach.skips_inputs |= root.kind.bit();
                }
            }
            if reach.skips_inputs == known {
                return reach;
            }
        }
    }

    pub fn is_direct(&self, kind: OpKind) -> bool {
        self.direct & kind.bit() != 0
    }

    pub fn substitutes(&self, kind: OpKind) -> &[RuleId] {
        &self.substitutes[kind as usize]
    }

    pub fn skips_inputs(&self, kind: OpKind) -> bool {
        self.skips_inputs & kind.bit() != 0
    }

    /// Whether every plan for `term` holds a plan for this input of the pattern.
    fn computes(&self, term: &Term, input: &Binder) -> bool {
        match term {
            Term::Plan(slot) => stands_for(input, *slot),
            Term::Operator { inputs, .. } => inputs.iter().any(|it| self.computes(it, input)),
            Term::Need(_, plan) => self.computes_under_need(plan, input),
        }
    }

    /// Under a need, operators do not run as written: other rules implement them.
    fn computes_under_need(&self, term: &Term, input: &Binder) -> bool {
        match term.logical() {
            Term::Operator { kind, inputs, .. } => {
                !self.skips_inputs(*kind)
                    && inputs.iter().any(|it| self.computes_under_need(it, input))
            }
            plan => self.computes(plan, input),
        }
    }
}

/// Whether a result is the operator of the pattern, on the same inputs.
fn is_same(result: &Term, pattern: &Pattern) -> bool {
    let Term::Operator { kind, arguments, inputs } = result else { return false };
    let is_argument = |(value, binder): (&Value, &Binder)| match (value, binder) {
        (Value::Variable(slot), _) => stands_for(binder, *slot),
        (Value::Constant(value), Binder::Is(constant)) => value == constant,
        _ => false,
    };
    let is_input = |(input, binder): (&Term, &Binder)| matches!(input.logical(), Term::Plan(slot) if stands_for(binder, *slot));
    *kind == pattern.kind
        && arguments.len() == pattern.arguments.len()
        && arguments.iter().zip(&pattern.arguments).all(is_argument)
        && inputs.iter().zip(&pattern.inputs).all(is_input)
}

fn stands_for(binder: &Binder, slot: super::Slot) -> bool {
    matches!(binder, Binder::Bind(own) | Binder::Same(own) if *own == slot)
}
