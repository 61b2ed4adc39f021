//! Checks one `(rule ...)` form, and turns it into a [`Rule`].

use super::model::*;
use super::reader::{Fault, Form};
use super::scope::{Scope, constant, describe_all};
use super::words::Words;
use super::{OpKind, Type};
use crate::error::did_you_mean;

const RULE_FORM: &str = "expected `(rule NAME PATTERN CLAUSE... => RESULT)`";

/// A join with a third argument, the host's algorithm, which no pattern sees.
const JOIN_BY: &str = "join-by";

pub(super) fn compile<'t>(
    form: &Form<'t>,
    source: Source,
    words: &'t Words,
) -> Result<Rule, Fault> {
    let Some(("rule", [name, pattern, clauses @ .., arrow, result])) = form.call() else {
        return Err(form.fault(RULE_FORM));
    };
    let name = name.word().filter(|name| !name.starts_with('?')).ok_or(name.fault(RULE_FORM))?;
    if arrow.word() != Some("=>") {
        return Err(arrow.fault("expected `=>` and then one result"));
    }
    let mut compiler =
        Compiler { scope: Scope::new(words), need: NeedPattern::default(), nested: Vec::new() };
    let (kind, root) = compiler.pattern(pattern)?;
    let clauses = clauses.iter().map(|clause| compiler.clause(clause)).collect::<Result<_, _>>()?;
    let term = match kind {
        RuleKind::Logical => compiler.logical(result)?,
        _ => compiler.physical(result, None)?,
    };
    if kind == RuleKind::Enforcer {
        if compiler.need.level().is_none() {
            return Err(pattern.fault("an enforcer must say which need it meets"));
        }
        if !matches!(term, Term::Operator { kind, .. } if kind.is_enforcer()) {
            return Err(result.fault("an enforcer must give an `exchange` or a `sort`"));
        }
    }
    let Compiler { need, nested, .. } = compiler;
    Ok(Rule { name: name.into(), kind, source, need, root, nested, clauses, result: term })
}

struct Compiler<'t> {
    scope: Scope<'t>,
    need: NeedPattern,
    nested: Vec<(Slot, Pattern)>,
}

/// An operator's form, cut into its parts. `None` stands for a step or mode that was left out.
struct OperatorForm<'f, 't> {
    kind: OpKind,
    arguments: Vec<(Option<&'f Form<'t>>, Type)>,
    inputs: &'f [Form<'t>],
}

impl<'t> Compiler<'t> {
    fn pattern(&mut self, form: &Form<'t>) -> Result<(RuleKind, Option<Pattern>), Fault> {
        let Some(("need", items)) = form.call() else {
            return Ok((RuleKind::Logical, Some(self.operator_pattern(form)?)));
        };
        let (parts, plan) = split_need(form, items)?;
        for part in parts {
            match (part.word(), part.call()) {
                (Some("any"), _) => {}
                (Some(name), _) if name.starts_with('?') => self.scope.need = Some(name),
                (_, Some((level @ ("workers" | "streams"), [need]))) => {
                    let placing = placing(level, need, |form, kind| self.scope.binder(form, kind))?;
                    if matches!(placing, Placing::Paired) {
                        return Err(need.fault("match a paired need as `(hashed ?hash)`"));
                    }
                    let NeedPattern { workers, streams, .. } = &mut self.need;
                    *(if level == "workers" { workers } else { streams }) = Some(placing);
                }
                (_, Some(("order", [order]))) => {
                    self.need.order = Some(self.scope.binder(order, Type::Order)?);
                }
                _ => {
                    let expected =
                        "a `?variable`, `(workers ...)`, `(streams ...)` or `(order ...)`";
                    return Err(part.fault(format!("expected {expected}")));
                }
            }
        }
        match plan.variable() {
            Some(name) => {
                self.scope.name_this(name);
                Ok((RuleKind::Enforcer, None))
            }
            None => Ok((RuleKind::Implementation, Some(self.operator_pattern(plan)?))),
        }
    }

    fn operator_pattern(&mut self, form: &Form<'t>) -> Result<Pattern, Fault> {
        let operator = logical_operator(form)?;
        let mut pattern =
            Pattern { kind: operator.kind, arguments: Vec::new(), inputs: Vec::new() };
        for (argument, expected) in operator.arguments {
            let binder = argument.map(|form| self.scope.binder(form, expected)).transpose()?;
            pattern.arguments.push(binder.unwrap_or(Binder::Is(0)));
        }
        // The operator's own variables are bound before those of the operators below it.
        let mut below = Vec::new();
        for input in operator.inputs {
            if input.word().is_some() {
                pattern.inputs.push(self.scope.binder(input, Type::Plan)?);
            } else {
                let slot = self.scope.declare(input, Type::Plan)?;
                pattern.inputs.push(Binder::Bind(slot));
                below.push((slot, input));
            }
        }
        for (slot, input) in below {
            let position = self.nested.len();
            let inner = self.operator_pattern(input)?;
            self.nested.insert(position, (slot, inner));
        }
        Ok(pattern)
    }

    fn clause(&mut self, form: &Form<'t>) -> Result<Clause, Fault> {
        match form.call() {
            Some((word @ ("if" | "unless"), [guard])) => match guard.call() {
                Some(("one-of", [variable, choices @ ..])) => {
                    let (slot, found) = self.scope.lookup(variable)?;
                    let mut set = 0;
                    for choice in choices {
                        set |= 1u32.checked_shl(constant(choice, found)?).unwrap_or(0);
                    }
                    Ok(Clause::OneOf(slot, if word == "if" { set } else { !set }))
                }
                _ => Ok(Clause::Guard(self.scope.value(guard, Type::Truth)?, word == "if")),
            },
            Some(("let", [name, value])) if name.variable().is_some() => {
                let (value, found) = self.scope.infer(value)?;
                Ok(Clause::Let(self.scope.declare(name, found)?, value))
            }
            Some(("for", [name, call])) if name.variable().is_some() => {
                let (function, arguments) = self.scope.call(call)?;
                if !function.is_generator() {
                    return Err(call.fault("this gives one value; bind it with `let`"));
                }
                let slot = self.scope.declare(name, function.signature().1)?;
                Ok(Clause::For(slot, function, arguments))
            }
            _ => Err(form.fault(
                "expected `(if GUARD)`, `(unless GUARD)`, `(let ?name VALUE)`, `(for ?name VALUES)` or `=>`",
            )),
        }
    }

    /// A plan whose implementation is left to other rules.
    fn logical(&mut self, form: &Form<'t>) -> Result<Term, Fault> {
        if form.word().is_some() {
            return self.scope.variable(form, Type::Plan).map(Term::Plan);
        }
        let operator = logical_operator(form)?;
        let inputs = operator.inputs.iter().map(|input| self.logical(input));
        let inputs = inputs.collect::<Result<_, _>>()?;
        Ok(Term::Operator { kind: operator.kind, arguments: self.arguments(&operator)?, inputs })
    }

    /// Operators to run as written, down to the needs that they have of their inputs.
    fn physical(&mut self, form: &Form<'t>, parent: Option<OpKind>) -> Result<Term, Fault> {
        if form.word().is_some() {
            return Ok(Term::Need(Box::default(), Box::new(self.logical(form)?)));
        }
        if let Some(("need", items)) = form.call() {
            let (parts, plan) = split_need(form, items)?;
            let term = Term::Need(Box::new(self.need_term(parts)?), Box::new(self.logical(plan)?));
            if term.is_paired() && !matches!(parent, Some(OpKind::Join | OpKind::Union)) {
                return Err(form.fault("only an input of a join or a union can be `paired`"));
            }
            return Ok(term);
        }
        let operator = operator(form)?;
        let inputs = operator.inputs.iter().map(|input| self.physical(input, Some(operator.kind)));
        let inputs: Vec<Term> = inputs.collect::<Result<_, _>>()?;
        if inputs.len() == 2 && inputs.iter().all(Term::is_paired) {
            return Err(form.fault("only one input can be `paired`; make the other `keyed`"));
        }
        Ok(Term::Operator { kind: operator.kind, arguments: self.arguments(&operator)?, inputs })
    }

    fn arguments(&self, operator: &OperatorForm) -> Result<Vec<Value>, Fault> {
        let value = |&(argument, expected): &(Option<&Form>, Type)| {
            argument.map_or(Ok(Value::Constant(0)), |form| self.scope.value(form, expected))
        };
        operator.arguments.iter().map(value).collect()
    }

    fn need_term(&mut self, parts: &[Form<'t>]) -> Result<NeedTerm, Fault> {
        let mut need = NeedTerm::default();
        let value = |form: &Form, expected| self.scope.value(form, expected);
        for part in parts {
            match (part.word(), part.call()) {
                (Some("any"), _) => need.base = NeedBase::Any,
                (Some("parallel"), _) if parts.len() == 1 => need.base = NeedBase::Parallel,
                (Some(name), _) if self.scope.need == Some(name) => {
                    self.need.is_inherited = true;
                    need.base = NeedBase::Inherited;
                }
                (_, Some(("declared", [details]))) => {
                    let output = value(details, Type::Details(OpKind::Output));
                    let details =
                        output.or_else(|_| value(details, Type::Details(OpKind::Extension)));
                    need.base = NeedBase::Declared(details?);
                }
                (_, Some(("workers", [form]))) => {
                    need.workers = Some(placing("workers", form, value)?);
                }
                (_, Some(("streams", [form]))) => {
                    need.streams = Some(placing("streams", form, value)?);
                }
                (_, Some(("grouped", [keys]))) => need.grouped = Some(value(keys, Type::Keys)?),
                (_, Some(("order", [order]))) => need.order = Some(value(order, Type::Order)?),
                _ => {
                    return Err(part.fault(
                        "expected `any`, `parallel` alone, the pattern's need, `(declared ...)`, \
                         `(workers ...)`, `(streams ...)`, `(grouped ...)` or `(order ...)`",
                    ));
                }
            }
        }
        Ok(need)
    }
}

fn split_need<'f, 't>(
    form: &Form,
    items: &'f [Form<'t>],
) -> Result<(&'f [Form<'t>], &'f Form<'t>), Fault> {
    match items {
        [parts @ .., plan] if !parts.is_empty() => Ok((parts, plan)),
        _ => Err(form.fault("expected `(need WHAT... PLAN)`")),
    }
}

fn placing<'t, T>(
    level: &str,
    form: &Form<'t>,
    mut inner: impl FnMut(&Form<'t>, Type) -> Result<T, Fault>,
) -> Result<Placing<T>, Fault> {
    match (level, form.word(), form.call()) {
        (_, Some("any"), _) => Ok(Placing::Any),
        (_, Some("paired"), _) => Ok(Placing::Paired),
        ("workers", Some("single"), _) | ("streams", Some("one"), _) => Ok(Placing::One),
        ("workers", Some("spread"), _) | ("streams", Some("fixed"), _) => Ok(Placing::Spread),
        ("workers", Some("replicated"), _) => Ok(Placing::Replicated),
        (.., Some(("clustered", [keys]))) => inner(keys, Type::Keys).map(Placing::Clustered),
        (.., Some(("keyed", [keys]))) => inner(keys, Type::Keys).map(Placing::Keyed),
        (.., Some(("hashed" | "placed", [hash]))) => inner(hash, Type::Route).map(Placing::Hashed),
        ("workers", _, Some(("ranged", [order]))) => inner(order, Type::Order).map(Placing::Ranged),
        ("workers", _, Some(("gridded", [grid]))) => inner(grid, Type::Route).map(Placing::Gridded),
        _ => {
            let own = match level {
                "workers" => "single, spread, replicated, (ranged ORDER), (gridded GRID)",
                _ => "one, fixed",
            };
            let shared = "paired, (clustered KEYS), (keyed KEYS) or (hashed HASH)";
            Err(form.fault(format!("{level} can be any, {own}, {shared}")))
        }
    }
}

fn logical_operator<'f, 't>(form: &'f Form<'t>) -> Result<OperatorForm<'f, 't>, Fault> {
    let problem = match form.call() {
        Some(("need", _)) => "a `need` cannot stand inside a logical plan".into(),
        Some((
            name @ ("exchange"
            | "sort"
            | "streaming-aggregate"
            | "hashed-partition-top-n"
            | JOIN_BY),
            _,
        )) => {
            format!("a logical plan holds no `{name}`; only the result of a `need` rule does")
        }
        _ => return operator(form),
    };
    Err(form.fault(problem))
}

fn operator<'f, 't>(form: &'f Form<'t>) -> Result<OperatorForm<'f, 't>, Fault> {
    let (name, items) = form.call().ok_or_else(|| form.fault("expected `(OPERATOR ...)`"))?;
    if name == JOIN_BY {
        let [algorithm, kind, on, _, _] = items else {
            let all = [Type::Algorithm, Type::Kind, Type::On, Type::Plan, Type::Plan];
            return Err(form.fault(format!("`{name}` takes {}", describe_all(&all))));
        };
        let arguments = [(kind, Type::Kind), (on, Type::On), (algorithm, Type::Algorithm)];
        let arguments = arguments.map(|(form, expected)| (Some(form), expected)).into();
        return Ok(OperatorForm { kind: OpKind::Join, arguments, inputs: &items[3..] });
    }
    let known = OpKind::ALL.iter().copied();
    let Some(kind) = known.clone().find(|kind| kind.name() == name) else {
        let hint = did_you_mean(name, known.map(OpKind::name).chain([JOIN_BY]));
        return Err(form.fault(format!("there is no operator `{name}`{hint}")));
    };
    let parameters = kind.parameters();
    let has_default = matches!(parameters.first(), Some(Type::Phase | Type::Mode));
    let left_out = match (parameters.len() + kind.inputs()).checked_sub(items.len()) {
        Some(0) => 0,
        Some(1) if has_default => 1,
        _ => {
            let all = [parameters, &[Type::Plan; 2][..kind.inputs()]].concat();
            return Err(form.fault(format!("`{name}` takes {}", describe_all(&all))));
        }
    };
    let (given, inputs) = items.split_at(parameters.len() - left_out);
    let arguments = std::iter::repeat_n(None, left_out).chain(given.iter().map(Some));
    Ok(OperatorForm {
        kind,
        arguments: arguments.zip(parameters.iter().copied()).collect(),
        inputs,
    })
}
