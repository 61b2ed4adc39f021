//! Expressions, in SQL's logic of three values.

use super::row::{Cell, Row};
use super::{Outcome, Run};
use crate::plan::{Comparison, Expr, Literal};

impl Run<'_> {
    pub fn holds(&mut self, condition: Option<&Expr>, row: &Row) -> Outcome<bool> {
        condition.map_or(Ok(true), |expr| Ok(self.evaluate(expr, row)?.truth() == Some(true)))
    }

    pub fn evaluate(&mut self, expr: &Expr, row: &Row) -> Outcome<Cell> {
        if let Expr::Call { function, args, .. } = expr
            && &**function == "case"
        {
            return self.case(args, row);
        }
        let operands = expr.operands().map(|operand| self.evaluate(operand, row));
        let operands: Vec<Cell> = operands.collect::<Outcome<_>>()?;
        let truths = operands.iter().map(Cell::truth);
        Ok(Cell::from_truth(match expr {
            Expr::Column(column) => return Ok(row.get(*column).clone()),
            Expr::Literal(literal) => return Ok(cell(literal)),
            Expr::Cast(..) => return Ok(operands[0].clone()),
            Expr::Call { function, .. } => return self.call(function, operands),
            Expr::Compare(comparison, ..) => compare(*comparison, &operands[0], &operands[1]),
            Expr::And(_) => all(truths),
            Expr::Or(_) => any(truths),
            Expr::Not(_) => operands[0].truth().map(|truth| !truth),
            Expr::IsNull(_) => Some(operands[0] == Cell::Null),
            Expr::InList(..) => {
                any(operands[1..].iter().map(|item| compare(Comparison::Equal, &operands[0], item)))
            }
        }))
    }

    fn case(&mut self, args: &[Expr], row: &Row) -> Outcome<Cell> {
        match args {
            [] => Ok(Cell::Null),
            [default] => self.evaluate(default, row),
            [when, then, ..] if self.holds(Some(when), row)? => self.evaluate(then, row),
            [_, _, rest @ ..] => self.case(rest, row),
        }
    }

    fn call(&mut self, function: &str, mut args: Vec<Cell>) -> Outcome<Cell> {
        let count = args.len();
        args.retain(|arg| *arg != Cell::Null);
        self.volatile_calls += usize::from(function == "random");
        Ok(match (function, &args[..]) {
            ("+" | "/", _) if args.len() < count => Cell::Null,
            ("+", [Cell::Number(a), Cell::Number(b)]) => Cell::Number(a + b),
            ("/", [Cell::Number(a), Cell::Number(b)]) => {
                Cell::Number(a.checked_div(*b).ok_or("division by zero")?)
            }
            ("coalesce" | "random" | "known", []) => Cell::Null,
            ("coalesce" | "random", [first, ..]) => first.clone(),
            ("is false", _) => Cell::from_truth(Some(args == [Cell::Number(0)])),
            ("single_value", [_, Cell::Number(2..)]) => return Err("a second row".into()),
            ("single_value", [value, _]) => value.clone(),
            ("case of", [value, arms @ ..]) => {
                arms.chunks(2).find(|arm| arm[0] == *value).map_or(Cell::Null, |arm| arm[1].clone())
            }
            ("known", _) => Cell::List(args),
            _ => panic!("the interpreter has no function `{function}`"),
        })
    }
}

pub(super) fn cell(literal: &Literal) -> Cell {
    literal.position().map_or(Cell::Null, |number| Cell::Number(number as i64))
}

pub(super) fn compare(comparison: Comparison, left: &Cell, right: &Cell) -> Option<bool> {
    let ordering = left.number().zip(right.number()).map(|(left, right)| left.cmp(&right));
    Some(match comparison {
        Comparison::NotDistinct => left == right,
        Comparison::Equal => ordering?.is_eq(),
        Comparison::NotEqual => ordering?.is_ne(),
        Comparison::Less => ordering?.is_lt(),
        Comparison::LessOrEqual => ordering?.is_le(),
        Comparison::Greater => ordering?.is_gt(),
        Comparison::GreaterOrEqual => ordering?.is_ge(),
    })
}

pub(super) fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let truths = Vec::from_iter(truths);
    if truths.contains(&Some(true)) {
        Some(true)
    } else {
        (!truths.contains(&None)).then_some(false)
    }
}

pub(super) fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.into_iter().map(|truth| truth.map(|truth| !truth))).map(|truth| !truth)
}
