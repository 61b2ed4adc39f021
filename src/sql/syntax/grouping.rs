//! Spells ROLLUP, CUBE and their products as one list of grouping sets.

use std::mem::take;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, GroupByWithModifier, Select, SelectItem, Value,
};

use super::{Result, refuse_any};
use crate::sql::{Fault, limits, unsupported};

type Sets = Vec<Vec<Expr>>;

/// Gives the number of keys in all the sets.
pub(super) fn expand(select: &mut Select) -> Result<usize> {
    let (keys, modifiers) = match &mut select.group_by {
        GroupByExpr::All(modifiers) => {
            refuse_any([("WITH", "a modifier of GROUP BY ALL", !modifiers.is_empty())])?;
            return Ok(0);
        }
        GroupByExpr::Expressions(keys, modifiers) => (keys, take(modifiers)),
    };
    if keys.is_empty() && select.having.is_some() {
        // HAVING makes one group of all rows, even if nothing is aggregated.
        keys.push(Expr::Tuple(Vec::new()));
    }
    for modifier in modifiers {
        let each = take(keys).into_iter().map(members).collect();
        *keys = match modifier {
            GroupByWithModifier::Rollup => vec![Expr::Rollup(each)],
            GroupByWithModifier::Cube => vec![Expr::Cube(each)],
            GroupByWithModifier::GroupingSets(sets) => vec![sets],
            GroupByWithModifier::Totals => {
                return Err(Fault::at_word("TOTALS", unsupported("WITH TOTALS")));
            }
        };
    }
    let is_set = |key: &Expr| {
        matches!(key, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_) | Expr::Tuple(_))
    };
    if !keys.iter().any(is_set) {
        return Ok(0);
    }
    let mut sets: Sets = vec![Vec::new()];
    for key in take(keys) {
        let word = if matches!(key, Expr::Cube(_)) { "CUBE" } else { "GROUP" };
        sets = sets_of(key)
            .and_then(|factor| product(&sets, &factor))
            .map_err(|error| Fault::at_word(word, error))?;
    }
    for key in sets.iter_mut().flatten() {
        if let Some(item) = item_at(key, &select.projection) {
            *key = item.clone();
        }
    }
    let size = sets.iter().map(Vec::len).sum();
    *keys = vec![Expr::GroupingSets(sets)];
    Ok(size)
}

fn members(key: Expr) -> Vec<Expr> {
    match key {
        Expr::Tuple(members) => members,
        other => vec![other],
    }
}

fn sets_of(key: Expr) -> crate::Result<Sets> {
    match key {
        Expr::GroupingSets(sets) => Ok(sets),
        Expr::Rollup(parts) => {
            limits::TERMS.check(parts.len() * parts.iter().map(Vec::len).sum::<usize>() / 2)?;
            Ok((0..=parts.len()).rev().map(|length| parts[..length].concat()).collect())
        }
        Expr::Cube(parts) => parts
            .into_iter()
            .try_fold(vec![Vec::new()], |sets, part| product(&sets, &vec![part, Vec::new()])),
        other => Ok(vec![members(other)]),
    }
}

fn product(left: &Sets, right: &Sets) -> crate::Result<Sets> {
    limits::GROUPING_SETS.check(left.len() * right.len())?;
    let keys = |sets: &Sets| sets.iter().map(Vec::len).sum::<usize>();
    limits::TERMS.check(keys(left) * right.len() + keys(right) * left.len())?;
    Ok(left
        .iter()
        .flat_map(|left| right.iter().map(move |right| [&left[..], right].concat()))
        .collect())
}

/// The item of the select list that a number stands for. Within a set the binder sees a constant.
fn item_at<'a>(key: &Expr, items: &'a [SelectItem]) -> Option<&'a Expr> {
    let Expr::Value(value) = key else { return None };
    let Value::Number(position, _) = &value.value else { return None };
    let values = items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    { values }.nth(position.parse::<usize>().ok()?.checked_sub(1)?)
}
