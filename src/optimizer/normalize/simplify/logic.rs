//! AND, OR and NOT, by the laws that also hold for NULL.

use rustc_hash::FxHashSet;

use crate::optimizer::normalize::tree::scalar::{not, null, without_repeats};
use crate::plan::{Columns, Comparison, DataType, Expr};

pub(super) fn all(parts: Vec<Expr>) -> Expr {
    let flat = parts
        .into_iter()
        .flat_map(|part| if let Expr::And(inner) = part { inner } else { vec![part] });
    chain(flat.collect(), true, Expr::And)
}

/// What every arm demands is taken out, so that an equality among that can be a join's key.
pub(super) fn any(parts: Vec<Expr>, columns: &Columns) -> Expr {
    let flat = parts
        .into_iter()
        .flat_map(|part| if let Expr::Or(inner) = part { inner } else { vec![part] });
    let arms = match chain(flat.collect(), false, Expr::Or) {
        Expr::Or(arms) => arms,
        other => return other,
    };
    let (mut common, mut is_guarded) = (Vec::new(), false);
    for part in arms[0].conjuncts() {
        let is_common = !part.is_volatile()
            && arms[1..].iter().all(|arm| arm.conjuncts().contains(part))
            && !(is_guarded && part.can_fail(columns));
        is_guarded |= !is_common;
        common.extend(is_common.then_some(part));
    }
    if common.is_empty() {
        return as_list(&arms, columns).unwrap_or(Expr::Or(arms));
    }
    let rest = |arm: &Expr| {
        all(arm.conjuncts().iter().filter(|part| !common.contains(part)).cloned().collect())
    };
    let rest = any(arms.iter().map(rest).collect(), columns);
    all(common.into_iter().cloned().chain([rest]).collect())
}

fn chain(mut parts: Vec<Expr>, neutral: bool, join: fn(Vec<Expr>) -> Expr) -> Expr {
    if parts.contains(&(!neutral).into()) {
        return (!neutral).into();
    }
    parts.retain(|part| *part != neutral.into());
    match without_repeats(parts) {
        mut parts if parts.len() < 2 => parts.pop().unwrap_or(neutral.into()),
        parts => join(parts),
    }
}

/// The `IN` list that a disjunction spells out.
fn as_list(arms: &[Expr], columns: &Columns) -> Option<Expr> {
    let (mut tested, mut list, mut seen) = (None, Vec::new(), FxHashSet::default());
    for arm in arms {
        let (value, items) = match arm {
            Expr::Compare(Comparison::Equal, value, item) => (value, std::slice::from_ref(&**item)),
            Expr::InList(value, items) => (value, &items[..]),
            _ => return None,
        };
        if *tested.get_or_insert(value) != value
            || !value.data_type(columns).has_exact_equality()
            || !items.iter().all(|it| matches!(it, Expr::Literal(_)))
        {
            return None;
        }
        list.extend(items.iter().filter(|item| seen.insert(*item)).cloned());
    }
    tested.filter(|value| !value.is_volatile()).map(|value| Expr::InList(value.clone(), list))
}

/// The negation of a simplified condition, with NOT as deep in it as it goes.
pub(super) fn negation(condition: Expr, columns: &Columns) -> Expr {
    let each = |parts: Vec<Expr>| parts.into_iter().map(|part| negation(part, columns)).collect();
    match condition {
        Expr::Literal(value) if value.is_null() => null(DataType::Boolean),
        Expr::Literal(_) => (condition == false.into()).into(),
        Expr::Not(inner) => *inner,
        Expr::And(parts) => any(each(parts), columns),
        Expr::Or(parts) => all(each(parts)),
        Expr::Compare(comparison, left, right) => {
            let opposite = match comparison {
                Comparison::Equal => Comparison::NotEqual,
                Comparison::NotEqual => Comparison::Equal,
                Comparison::Less => Comparison::GreaterOrEqual,
                Comparison::LessOrEqual => Comparison::Greater,
                Comparison::Greater => Comparison::LessOrEqual,
                Comparison::GreaterOrEqual => Comparison::Less,
                Comparison::NotDistinct => return not(Expr::Compare(comparison, left, right)),
            };
            Expr::Compare(opposite, left, right)
        }
        other => not(other),
    }
}
