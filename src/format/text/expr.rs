//! Expressions, spelled much as in SQL.

use crate::format::{COMPARISONS, Names, word};
use crate::plan::{DataType, Expr, Literal, Value};
use crate::stack::descend;

/// Longer `IN` lists are cut.
const MAX_LIST: usize = 12;

/// How tightly an expression holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Atom,
}

impl Names {
    /// An expression.
    pub fn expr(&self, expr: &Expr) -> String {
        self.operand(expr, Binding::Or)
    }

    /// Expressions, with commas between them.
    pub(super) fn exprs(&self, exprs: &[Expr]) -> String {
        self.operands(exprs, ", ", Binding::Or)
    }

    fn operands(&self, exprs: &[Expr], between: &str, least: Binding) -> String {
        exprs.iter().map(|expr| self.operand(expr, least)).collect::<Vec<_>>().join(between)
    }

    /// An expression, in brackets if it binds more loosely than `least`.
    fn operand(&self, expr: &Expr, least: Binding) -> String {
        let (text, binding) = descend(|| self.spell(expr));
        if binding < least { format!("({text})") } else { text }
    }

    fn spell(&self, expr: &Expr) -> (String, Binding) {
        let value = |expr| self.operand(expr, Binding::Sum);
        match expr {
            Expr::Column(column) => (self.column(*column).into(), Binding::Atom),
            Expr::Literal(constant) => (literal(constant), Binding::Atom),
            Expr::Compare(comparison, left, right) => {
                let sign = word(&COMPARISONS, *comparison);
                (format!("{} {sign} {}", value(left), value(right)), Binding::Comparison)
            }
            Expr::And(parts) if parts.is_empty() => ("true".into(), Binding::Atom),
            Expr::Or(parts) if parts.is_empty() => ("false".into(), Binding::Atom),
            Expr::And(parts) => (self.operands(parts, " AND ", Binding::And), Binding::And),
            Expr::Or(parts) => (self.operands(parts, " OR ", Binding::Not), Binding::Or),
            Expr::Not(negated) => match &**negated {
                Expr::IsNull(tested) => {
                    (format!("{} IS NOT NULL", value(tested)), Binding::Comparison)
                }
                other => (format!("NOT {}", self.operand(other, Binding::Atom)), Binding::Not),
            },
            Expr::IsNull(tested) => (format!("{} IS NULL", value(tested)), Binding::Comparison),
            Expr::InList(tested, list) => {
                let mut items = self.exprs(&list[..list.len().min(MAX_LIST)]);
                if list.len() > MAX_LIST {
                    items += &format!(", and {} more", list.len() - MAX_LIST);
                }
                (format!("{} IN ({items})", value(tested)), Binding::Comparison)
            }
            Expr::Cast(source, target) => {
                (format!("CAST({} AS {target})", self.expr(source)), Binding::Atom)
            }
            Expr::Call { function, .. } if expr.parameter_number().is_some() => {
                (function.to_string(), Binding::Atom)
            }
            Expr::Call { function, args, .. } => self.spell_call(function, args),
        }
    }

    fn spell_call(&self, function: &str, args: &[Expr]) -> (String, Binding) {
        let (own, left_least, right_least) = match (function, args.len()) {
            ("+" | "-", 2) => (Binding::Sum, Binding::Sum, Binding::Product),
            ("*" | "/" | "%", 2) => (Binding::Product, Binding::Product, Binding::Atom),
            ("like" | "ilike", 2) => (Binding::Comparison, Binding::Sum, Binding::Sum),
            (sign, 2) if !sign.contains(char::is_alphanumeric) => {
                (Binding::Comparison, Binding::Atom, Binding::Atom)
            }
            ("case", 2..) => {
                let arms = args.chunks(2).map(|arm| match arm {
                    [when, then] => format!("WHEN {} THEN {} ", self.expr(when), self.expr(then)),
                    otherwise => format!("ELSE {} ", self.exprs(otherwise)),
                });
                return (format!("CASE {}END", arms.collect::<String>()), Binding::Atom);
            }
            _ => return (format!("{function}({})", self.exprs(args)), Binding::Atom),
        };
        let (left, right) =
            (self.operand(&args[0], left_least), self.operand(&args[1], right_least));
        (format!("{left} {} {right}", function.to_uppercase()), own)
    }
}

pub(super) fn literal(constant: &Literal) -> String {
    match (&constant.value, &constant.data_type) {
        (Value::Text(text), _) => format!("'{}'", text.replace('\'', "''")),
        (Value::Integer(_), moment @ (DataType::Date | DataType::Timestamp)) => {
            format!("{moment} '{constant}'")
        }
        _ => constant.to_string(),
    }
}
