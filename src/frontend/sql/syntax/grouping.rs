//! Spells ROLLUP, CUBE and their products as one list of grouping sets.

use std::mem::take;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArguments, GroupByExpr, GroupByWithModifier, Select, SelectItem, Value,
    visit_expressions,
};

use super::build::{is_aggregate, last_name, number, plain_arguments, value_of};
use super::{Result, refuse_any};
use crate::frontend::sql::{Fault, limits, unsupported};

type Sets = Vec<Vec<Expr>>;

/// A constant that follows the keys that a query wrote.
///
/// The binder appends every column that it believes to depend on them, so that the query may select
/// it. As keys those could never be pruned, and its belief is wrong after an unnest.
pub const END_OF_KEYS: &str = "end of keys#";

/// A constant that stands for the `DISTINCT` of `GROUP BY DISTINCT`: first as a key, and for the
/// binder as a last set. Which sets are the same is known only once their names are resolved.
pub const DISTINCT_SETS: &str = "distinct sets#";

/// Gives the number of keys in all the sets.
pub(super) fn expand(select: &mut Select, session: &SessionState) -> Result<usize> {
    if let GroupByExpr::All(modifiers) = &mut select.group_by
        && let Some(keys) = unaggregated(&select.projection, session)
    {
        select.group_by = GroupByExpr::Expressions(keys, take(modifiers));
    }
    let (keys, modifiers) = match &mut select.group_by {
        GroupByExpr::All(modifiers) => {
            refuse_any([("WITH", "a modifier of GROUP BY ALL with `*`", !modifiers.is_empty())])?;
            return Ok(0);
        }
        GroupByExpr::Expressions(keys, modifiers) => (keys, take(modifiers)),
    };
    let mark = Expr::value(Value::SingleQuotedString(DISTINCT_SETS.into()));
    let mark = (keys.first() == Some(&mark)).then(|| keys.remove(0));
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
        if !keys.is_empty() {
            keys.push(Expr::value(Value::SingleQuotedString(END_OF_KEYS.into())));
        }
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
    sets.extend(mark.map(|mark| vec![mark]));
    *keys = vec![Expr::GroupingSets(sets)];
    Ok(size)
}

/// The positions of the items that call no aggregate or window function, unless there is a `*`.
fn unaggregated(items: &[SelectItem], session: &SessionState) -> Option<Vec<Expr>> {
    let visit = |part: &Expr| match part {
        Expr::Function(call) if call.over.is_some() || is_aggregate(part, session) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    let values = items.iter().map(value_of).collect::<Option<Vec<_>>>()?;
    let keys =
        (1..).zip(values).filter(|(_, value)| visit_expressions(*value, visit).is_continue());
    Some(keys.map(|(position, _)| number(position)).collect())
}

fn members(key: Expr) -> Vec<Expr> {
    match key {
        Expr::Tuple(members) => members,
        other => vec![other],
    }
}

fn sets_of(key: Expr) -> crate::Result<Sets> {
    match key {
        Expr::GroupingSets(sets) => sets.into_iter().try_fold(Vec::new(), |mut all, set| {
            all.extend(nested(&set).map_or(Ok(vec![set]), sets_of)?);
            limits::GROUPING_SETS.check(all.len())?;
            Ok(all)
        }),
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

/// Within GROUPING SETS, the parser takes a ROLLUP or a CUBE for a call.
fn nested(set: &[Expr]) -> Option<Expr> {
    let [Expr::Function(Function { name, args: FunctionArguments::List(list), .. })] = set else {
        return None;
    };
    let parts = plain_arguments(&list.args)?.into_iter().cloned().map(members).collect();
    match &*last_name(name) {
        "rollup" => Some(Expr::Rollup(parts)),
        "cube" => Some(Expr::Cube(parts)),
        _ => None,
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
    items.iter().map_while(value_of).nth(position.parse::<usize>().ok()?.checked_sub(1)?)
}
