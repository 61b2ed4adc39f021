//! What a rule's result asks of the engine, beyond plans of version 1.

use super::vocabulary::{RELAY, scope};
use super::{Clause, Function, OpKind, Placing, Rule, Term, Value};
use crate::host::{Capability, Lacks};

impl Rule {
    /// Whether an engine can run its result.
    pub fn suits(&self, lacks: Lacks, plan_version: u32) -> bool {
        let mut demands = Demands::default();
        demands.add_term(&self.result);
        demands.add_placing(&self.need.workers);
        for clause in &self.clauses {
            if let Clause::Let(_, value) = clause {
                demands.add_value(value);
            }
        }
        demands.capabilities.extend(self.names_filters().then_some(Capability::RuntimeFilters));
        (plan_version >= 2 || !demands.has_version_2)
            && !demands.capabilities.into_iter().any(|it| lacks.contains(it))
    }
}

#[derive(Default)]
struct Demands {
    capabilities: Vec<Capability>,
    has_version_2: bool,
}

impl Demands {
    fn add_term(&mut self, term: &Term) {
        match term {
            Term::Plan(_) => {}
            Term::Need(need, plan) => {
                self.add_placing(&need.workers);
                self.add_term(plan);
            }
            Term::Operator { kind, arguments, inputs } => {
                self.has_version_2 |= *kind == OpKind::HashedPartitionTopN;
                match (kind, &arguments[..]) {
                    (OpKind::Exchange, [Value::Constant(scope::NARROW), _])
                    | (OpKind::Exchange, [_, Value::Constant(RELAY)]) => {
                        self.capabilities.push(Capability::ExchangeTrees);
                    }
                    _ => {}
                }
                arguments.iter().for_each(|value| self.add_value(value));
                inputs.iter().for_each(|input| self.add_term(input));
            }
        }
    }

    fn add_placing<T>(&mut self, placing: &Option<Placing<T>>) {
        self.capabilities.extend(match placing {
            Some(Placing::Ranged(_)) => Some(Capability::RangeExchanges),
            Some(Placing::Gridded(_)) => Some(Capability::GridExchanges),
            _ => None,
        });
    }

    fn add_value(&mut self, value: &Value) {
        let Value::Call(function, arguments) = value else { return };
        self.has_version_2 |= *function == Function::OwnShare;
        self.capabilities.extend(match function {
            Function::Onto => Some(Capability::StageWidths),
            Function::Collect => Some(Capability::ExchangeTrees),
            Function::Ranges => Some(Capability::RangeExchanges),
            Function::Grid => Some(Capability::GridExchanges),
            _ => None,
        });
        arguments.iter().for_each(|argument| self.add_value(argument));
    }
}
