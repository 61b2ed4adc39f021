//! The variables of one rule, and the type check of the values made from them.

use super::model::{Binder, SLOTS, Slot, Value};
use super::reader::{Fault, Form};
use super::words::Words;
use super::{Function, Type};
use crate::error::did_you_mean;

pub(super) struct Scope<'t> {
    /// By slot. A slot without a name holds a part of the pattern.
    variables: Vec<(&'t str, Type)>,
    /// The variable that stands for the whole need.
    pub need: Option<&'t str>,
    words: &'t Words,
}

impl<'t> Scope<'t> {
    pub fn new(words: &'t Words) -> Self {
        Self { variables: vec![("?this", Type::Plan)], need: None, words }
    }

    /// Makes `name` a second name for `?this`.
    pub fn name_this(&mut self, name: &'t str) {
        self.variables[0].0 = name;
    }

    /// Takes a slot for a new variable, or for an operator inside the pattern.
    pub fn declare(&mut self, form: &Form<'t>, of_type: Type) -> Result<Slot, Fault> {
        let name = form.variable().unwrap_or("");
        if !name.is_empty() && (self.find(name).is_some() || self.need == Some(name)) {
            return Err(form.fault(format!("`{name}` is already bound")));
        }
        if self.variables.len() == SLOTS {
            return Err(form.fault(format!("a rule may bind at most {SLOTS} things")));
        }
        self.variables.push((name, of_type));
        Ok(self.variables.len() as Slot - 1)
    }

    /// A variable or a constant in a pattern.
    pub fn binder(&mut self, form: &Form<'t>, expected: Type) -> Result<Binder, Fault> {
        match form.variable() {
            Some(name) if self.find(name).is_none() => {
                self.declare(form, expected).map(Binder::Bind)
            }
            Some(_) => self.variable(form, expected).map(Binder::Same),
            None => constant(form, expected).map(Binder::Is),
        }
    }

    /// A variable that is already bound.
    pub fn variable(&self, form: &Form, expected: Type) -> Result<Slot, Fault> {
        let (slot, found) = self.lookup(form)?;
        check_type(form, found, expected).map(|()| slot)
    }

    pub fn lookup(&self, form: &Form) -> Result<(Slot, Type), Fault> {
        let name = form.variable().ok_or_else(|| form.fault("expected a `?variable`"))?;
        if self.need == Some(name) {
            return Err(form.fault(format!("`{name}` is a need, and may only start a `need`")));
        }
        self.find(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.variables.iter().map(|(known, _)| *known));
            form.fault(format!("`{name}` is not bound by the pattern or a clause above{hint}"))
        })
    }

    pub fn value(&self, form: &Form, expected: Type) -> Result<Value, Fault> {
        if form.word().is_some() && form.variable().is_none() {
            return constant(form, expected).map(Value::Constant);
        }
        let (value, found) = self.infer(form)?;
        check_type(form, found, expected).map(|()| value)
    }

    /// A variable or a call, with its type.
    pub fn infer(&self, form: &Form) -> Result<(Value, Type), Fault> {
        if form.word().is_some() {
            return self.lookup(form).map(|(slot, found)| (Value::Variable(slot), found));
        }
        if let Some((name, given)) = form.call()
            && let Some(word) = self.words.find(name)
        {
            let (parameters, result) = word.signature();
            let arguments = self.arguments(form, (name, given), &parameters)?;
            return Ok((Value::Host(word.clone(), arguments), result));
        }
        let (function, arguments) = self.call(form)?;
        if function.is_generator() {
            let name = function.name();
            return Err(form.fault(format!("`{name}` gives several values; bind it with `for`")));
        }
        Ok((Value::Call(function, arguments), function.signature().1))
    }

    pub fn call(&self, form: &Form) -> Result<(Function, Vec<Value>), Fault> {
        let (name, given) = form.call().ok_or_else(|| form.fault("expected `(function ...)`"))?;
        let known = Function::ALL.iter().copied();
        let Some(function) = known.clone().find(|function| function.name() == name) else {
            let hint = did_you_mean(name, self.words.names().chain(known.map(|own| own.name())));
            return Err(form.fault(format!("there is no guard or function `{name}`{hint}")));
        };
        Ok((function, self.arguments(form, (name, given), function.signature().0)?))
    }

    fn arguments(
        &self,
        form: &Form,
        (name, given): (&str, &[Form]),
        parameters: &[Type],
    ) -> Result<Vec<Value>, Fault> {
        if given.len() != parameters.len() {
            return Err(form.fault(format!("`{name}` takes {}", describe_all(parameters))));
        }
        given.iter().zip(parameters).map(|(form, kind)| self.value(form, *kind)).collect()
    }

    fn find(&self, name: &str) -> Option<(Slot, Type)> {
        if name == "?this" {
            return Some((0, Type::Plan));
        }
        let slot = self.variables.iter().position(|(known, _)| *known == name)?;
        Some((slot as Slot, self.variables[slot].1))
    }
}

/// A word that stands for a value. Hyphens and underscores are the same in it.
pub(super) fn constant(form: &Form, expected: Type) -> Result<u32, Fault> {
    let wrong = |hint: &str| form.fault(format!("expected {}{hint}", expected.describe()));
    let word = form.word().ok_or_else(|| wrong(""))?;
    if expected == Type::Number {
        let number = word.parse::<f32>().ok().filter(|number| number.is_finite());
        return number.map(f32::to_bits).ok_or_else(|| wrong(""));
    }
    let known: Vec<String> = expected.constants().iter().map(|c| c.replace('_', "-")).collect();
    match known.iter().position(|name| *name == word.replace('_', "-")) {
        Some(position) => Ok(position as u32),
        None if known.is_empty() => Err(wrong(&format!(", not `{word}`"))),
        None => Err(wrong(&format!(" ({}), not `{word}`", known.join(", ")))),
    }
}

pub(super) fn describe_all(types: &[Type]) -> String {
    if types.is_empty() {
        return "nothing".into();
    }
    types.iter().map(|kind| kind.describe()).collect::<Vec<_>>().join(", then ")
}

fn check_type(form: &Form, found: Type, expected: Type) -> Result<(), Fault> {
    if found == expected {
        return Ok(());
    }
    Err(form.fault(format!("expected {}, but this is {}", expected.describe(), found.describe())))
}
