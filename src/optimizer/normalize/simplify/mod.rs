//! Folds constants, and brings conditions into the forms that later steps look for.
//!
//! Each rewrite keeps the value, NULL included. DataFusion's simplifier only evaluates constants
//! for us: its other rules lose NULLs in `IN` lists, and drop casts that round.

mod comparison;
mod logic;
mod truth;

use std::mem::replace;

pub(super) use comparison::converted;
pub(super) use truth::as_condition;

use super::tree::Workspace;
use super::tree::scalar::{cast, is_never_true, is_null, not, null, without_repeats};
use crate::Result;
use crate::plan::{DataType, Expr, Literal, Value};

impl Workspace<'_> {
    /// Some functions, such as `now()`, can be evaluated only after this.
    pub fn simplify(&self, expr: Expr) -> Result<Expr> {
        self.simplify_part(expr, false)
    }

    /// A constant that `is_guarded` may never be evaluated, so it is no error if it cannot be.
    fn simplify_part(&self, mut expr: Expr, is_guarded: bool) -> Result<Expr> {
        let guards = matches!(&expr, Expr::Call { function, .. }
            if matches!(&**function, "case" | "case of" | "coalesce"));
        for operand in expr.operands_mut() {
            *operand = self.simplify_part(replace(operand, false.into()), is_guarded || guards)?;
        }
        let simple = match expr {
            Expr::Column(_) | Expr::Literal(_) => return Ok(expr),
            _ if expr.parameter_number().is_some() => return Ok(expr),
            Expr::And(parts) => return Ok(logic::all(parts)),
            Expr::Or(parts) => return Ok(logic::any(parts, &self.columns)),
            Expr::Not(condition) => return Ok(logic::negation(*condition, &self.columns)),
            Expr::Compare(op, left, right) => comparison::compare(op, *left, *right, &self.columns),
            Expr::InList(value, list) => comparison::in_list(*value, list, &self.columns),
            Expr::Cast(value, to) => match comparison::converted(&value, &to) {
                Some(exact) => exact,
                None => cast(*value, to, &self.columns),
            },
            Expr::Call { function, args, data_type, .. } if &*function == "case" => {
                case(args, data_type)
            }
            Expr::Call { function, args, data_type, .. } if &*function == "coalesce" => {
                coalesce(args, data_type)
            }
            // A row differs from another if some member does.
            Expr::Call { ref function, ref args, .. }
                if let ("is false", [Expr::And(parts)]) = (&**function, &args[..]) =>
            {
                let test =
                    |part: &Expr| Expr::call("is false", vec![part.clone()], DataType::Boolean);
                return Ok(Expr::Or(parts.iter().map(test).collect()));
            }
            other => other,
        };
        let is_constant = !matches!(simple, Expr::Column(_) | Expr::Literal(_))
            && simple.operands().all(|operand| matches!(operand, Expr::Literal(_)))
            && !simple.is_volatile();
        match is_constant.then(|| self.evaluate(&simple)) {
            Some(Ok(Some(value))) => {
                Ok(cast(Expr::Literal(value), simple.data_type(&self.columns), &self.columns))
            }
            Some(Err(error)) if !is_guarded => Err(error),
            _ => Ok(simple),
        }
    }

    /// What overflows is left to fail when it runs, if it does.
    fn evaluate(&self, constant: &Expr) -> Result<Option<Literal>> {
        let Some(exact) = integer_arithmetic(constant) else {
            return self.evaluator.evaluate(constant, &self.columns);
        };
        Ok(match comparison::converted(&exact, &constant.data_type(&self.columns)) {
            Some(Expr::Literal(value)) => Some(value),
            _ => None,
        })
    }
}

/// The result in a type that is wide enough. DataFusion would let it wrap around.
fn integer_arithmetic(constant: &Expr) -> Option<Expr> {
    let Expr::Call { function, args, data_type, .. } = constant else { return None };
    let integer = |arg: &Expr| match arg {
        Expr::Literal(Literal { value: Value::Integer(number), data_type: own })
            if own == data_type && own.is_integer() =>
        {
            Some(*number)
        }
        _ => None,
    };
    let (left, right) = (integer(args.first()?)?, integer(args.get(1)?)?);
    let value = Value::Integer(match &**function {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        _ => return None,
    });
    Some(Expr::Literal(Literal { value, data_type: DataType::Decimal { precision: 38, scale: 0 } }))
}

/// Drops the arms that no row reaches.
fn case(args: Vec<Expr>, data_type: DataType) -> Expr {
    let (mut args, mut kept) = (args.into_iter(), Vec::new());
    while let Some(first) = args.next() {
        match args.next() {
            None => kept.push(first),
            Some(_) if is_never_true(&first) => {}
            Some(result) if first == true.into() => {
                kept.push(result);
                break;
            }
            Some(result) => kept.extend([first, result]),
        }
    }
    let is_plain = |value: &Expr| matches!(value, Expr::Column(_));
    match &kept[..] {
        [test, other, value] if is_plain(value) && *test == is_null(value.clone()) => {
            coalesce(vec![value.clone(), other.clone()], data_type)
        }
        [test, value, other] if is_plain(value) && *test == not(is_null(value.clone())) => {
            coalesce(vec![value.clone(), other.clone()], data_type)
        }
        _ => only_or_call("case", kept, data_type),
    }
}

fn coalesce(mut args: Vec<Expr>, data_type: DataType) -> Expr {
    args.retain(|arg| !matches!(arg, Expr::Literal(value) if value.is_null()));
    if let Some(constant) = args.iter().position(|arg| matches!(arg, Expr::Literal(_))) {
        args.truncate(constant + 1);
    }
    only_or_call("coalesce", without_repeats(args), data_type)
}

fn only_or_call(function: &str, mut args: Vec<Expr>, data_type: DataType) -> Expr {
    match args.len() {
        0 => null(data_type),
        1 => args.remove(0),
        _ => Expr::call(function, args, data_type),
    }
}
