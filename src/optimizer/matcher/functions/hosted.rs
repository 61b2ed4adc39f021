//! Calls of the words that a host has added.

use crate::ErrorKind;
use crate::host::{RuleType, RuleValue};
use crate::optimizer::groups::{GroupId, Handle, Op, Route, Space};
use crate::plan::{ColumnId, DataType, Expr, Join, JoinKind, Operator, SortKey};
use crate::property::Hashing;
use crate::rule::{HostFunction, OpKind, Word};

impl Space<'_> {
    pub fn call_host(&mut self, word: &Word, arguments: [u32; 4]) -> Option<u32> {
        let (terms, [first, ..]) = (&mut self.terms, arguments);
        let placed = match word {
            Word::Function(function) => return self.call_function(function, arguments),
            _ if first == 0 => return None,
            Word::Distribution(distribution) => {
                terms.custom(&distribution.on(terms.orders.get(Handle::new(first)).to_vec()))
            }
            Word::Hash(function) => {
                let keys = terms.keys.get(Handle::new(first)).to_vec();
                terms.hash(&Hashing { keys, function: function.clone() })
            }
        };
        Some(terms.routes.intern(Route::Hash(placed)).0)
    }

    fn call_function(&mut self, function: &HostFunction, arguments: [u32; 4]) -> Option<u32> {
        let typed = function.parameters.iter().zip(arguments);
        let given = typed.map(|(of_type, handle)| self.export(*of_type, handle));
        let result = (function.body)(&given.collect::<Option<Vec<_>>>()?)?;
        let fault = match result.rule_type() {
            found if found != function.result => {
                Some(format!("{found:?}, not {:?}", function.result))
            }
            _ => self.fault_of(&result).map(String::from),
        };
        if let Some(fault) = fault {
            let message = format!("the function `{}` gave {fault}", function.name);
            self.hooks.fail(ErrorKind::Host, message);
            return None;
        }
        self.import(result)
    }

    fn export(&self, of_type: RuleType, handle: u32) -> Option<RuleValue<'_>> {
        let terms = &self.terms;
        Some(match of_type {
            RuleType::Plan => RuleValue::Plan(self.subplan(GroupId(handle))),
            RuleType::Keys => RuleValue::Keys(terms.keys.get(Handle::new(handle)).to_vec()),
            RuleType::Order => RuleValue::Order(terms.orders.get(Handle::new(handle)).to_vec()),
            RuleType::Condition => RuleValue::Condition(terms.condition_expr(Handle::new(handle))),
            RuleType::On => {
                let op = Op::new(OpKind::Join, [JoinKind::Inner as u32, handle]);
                let Operator::Join(join) = terms.operator(op).into_owned() else { return None };
                RuleValue::On(join)
            }
            RuleType::Kind => RuleValue::Kind(JoinKind::NAMES[handle as usize].0),
            RuleType::Algorithm => RuleValue::Algorithm(terms.algorithm(handle)?.clone()),
            RuleType::Number => RuleValue::Number(super::number(handle)),
            RuleType::Truth => RuleValue::Truth(handle != 0),
        })
    }

    fn import(&mut self, value: RuleValue) -> Option<u32> {
        let terms = &mut self.terms;
        Some(match value {
            RuleValue::Plan(_) => return None,
            RuleValue::Keys(keys) => terms.keys.intern(&keys).0,
            RuleValue::Order(order) => terms.orders.intern(&order).0,
            RuleValue::Condition(condition) => terms.make_condition(condition.as_ref()).0,
            RuleValue::On(join) => {
                terms.op(std::borrow::Cow::Owned(Operator::Join(join))).arguments[1]
            }
            RuleValue::Kind(kind) => kind as u32,
            RuleValue::Algorithm(algorithm) => terms.add_algorithm(algorithm),
            RuleValue::Number(number) => (number as f32).to_bits(),
            RuleValue::Truth(holds) => holds.into(),
        })
    }

    /// What is wrong with a result, such that the search could not work with it.
    fn fault_of(&self, value: &RuleValue) -> Option<&'static str> {
        let sorted = |order: &[SortKey]| Vec::from_iter(order.iter().map(|key| key.column));
        let (mut named, condition): (Vec<ColumnId>, Option<&Expr>) = match value {
            RuleValue::Keys(keys) => (keys.clone(), None),
            RuleValue::Order(order) => (sorted(order), None),
            RuleValue::Condition(condition) => (Vec::new(), condition.as_ref()),
            RuleValue::On(Join { keys, mark, filter, .. }) => {
                let keys = keys.iter().flat_map(|pair| [pair.0, pair.1]);
                (keys.chain(*mark).collect(), filter.as_ref())
            }
            RuleValue::Algorithm(it) => {
                let prices = [it.nanos_per_probe_row, it.nanos_per_build_row];
                if !prices.iter().all(|price| (0.0..f64::INFINITY).contains(price)) {
                    return Some("an algorithm whose cost is negative or not finite");
                }
                ([sorted(&it.probe_order), sorted(&it.build_order)].concat(), None)
            }
            _ => return None,
        };
        condition.iter().for_each(|it| it.for_each_column(&mut |column| named.push(column)));
        if named.iter().any(|column| self.columns.get(*column).is_none()) {
            return Some("a column of another plan");
        }
        let is_mistyped = |it: &Expr| {
            it.data_type(&self.columns) != DataType::Boolean
                || it.mistyped_operand(&self.columns).is_some()
        };
        condition.is_some_and(is_mistyped).then_some("a condition of the wrong types")
    }
}
