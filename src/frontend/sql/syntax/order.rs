//! Keys of ORDER BY that the binder can sort by only as columns of the select list.

use std::convert::Infallible;
use std::mem::replace;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, GroupByExpr, Ident, OrderBy, OrderByExpr, OrderByKind, Query, Select,
    SelectItem, WildcardAdditionalOptions, visit_expressions, visit_expressions_mut,
};

use super::build::{
    alias, empty_query, has_alias, is_aggregate, last_name, name_of, null, number, quoted,
    select_all, select_of, value_of,
};

/// Refers to a key by its position if it is selected, or else selects it if need be. Gives the
/// names of the columns that this adds.
pub(super) fn select_keys(
    select: &mut Select,
    order: Option<&mut OrderBy>,
    session: &SessionState,
) -> Vec<String> {
    let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order else {
        return Vec::new();
    };
    if let [OrderByExpr { expr: Expr::Identifier(word), options, .. }] = &keys[..]
        && word.quote_style.is_none()
        && word.value.eq_ignore_ascii_case("ALL")
        && select.projection.iter().all(|item| value_of(item).is_some())
    {
        let key =
            |position| OrderByExpr { expr: number(position), options: *options, with_fill: None };
        *keys = (1..=select.projection.len() as u64).map(key).collect();
    }
    let mut added = Vec::new();
    for key in keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Value(_))) {
        let mut values = select.projection.iter().map_while(value_of);
        if let Expr::Identifier(name) = &key.expr {
            // If several tables have the name, the binder would take that of an enclosing query.
            if let Some(position) = position_of(name, &select.projection) {
                key.expr = number(position as u64 + 1);
            }
        } else if let Some(position) = values.position(|value| {
            *value == key.expr || select.distinct.is_some() && is_same(value, &key.expr)
        }) {
            key.expr = number(position as u64 + 1);
        } else if select.distinct.is_none()
            && !matches!(select.group_by, GroupByExpr::All(_))
            && !select.projection.is_empty()
            && confuses_binder(&key.expr, &select.projection, session)
        {
            let name = format!("order#{}", added.len());
            let expr = replace(&mut key.expr, Expr::Identifier(quoted(&name)));
            select.projection.push(SelectItem::ExprWithAlias { expr, alias: quoted(&name) });
            added.push(name);
        }
    }
    added
}

/// Whether they differ only in letter case, brackets, and a table that one leaves out of a name.
fn is_same(left: &Expr, right: &Expr) -> bool {
    let [(left, left_tables), (right, right_tables)] = [left, right].map(|expr| {
        let (mut bare, mut tables) = (expr.clone(), Vec::new());
        let ControlFlow::Continue(()) = visit_expressions_mut(&mut bare, |part| {
            match part {
                Expr::Nested(inner) => *part = replace(&mut **inner, null()),
                Expr::Function(call) => call.name = vec![quoted(&last_name(&call.name))].into(),
                Expr::Identifier(name) => {
                    *name = quoted(&name_of(name));
                    tables.push(Vec::new());
                }
                Expr::CompoundIdentifier(names) => {
                    let mut names: Vec<_> = names.iter().map(name_of).collect();
                    *part = Expr::Identifier(quoted(&names.pop().unwrap_or_default()));
                    tables.push(names);
                }
                _ => {}
            }
            ControlFlow::<Infallible>::Continue(())
        });
        (bare, tables)
    });
    let mut tables = left_tables.iter().zip(&right_tables);
    left == right && tables.all(|(a, b)| a == b || a.is_empty() || b.is_empty())
}

/// The position of the item `t.name`, unless another has the name as its alias.
fn position_of(name: &Ident, items: &[SelectItem]) -> Option<usize> {
    let name = name_of(name);
    let is_named = |item: &SelectItem| {
        matches!(item, SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))
            if parts.last().is_some_and(|last| name_of(last) == name))
    };
    let position = items.iter().take_while(|item| value_of(item).is_some()).position(is_named);
    position.filter(|_| !has_alias(items, &name))
}

/// Whether it holds a subquery, or a `t.x` or a `sum(x)` while something else is selected as `x`.
fn confuses_binder(key: &Expr, items: &[SelectItem], session: &SessionState) -> bool {
    let is_alias = |name: String| has_alias(items, &name);
    let visit = |part: &Expr| match part {
        Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => ControlFlow::Break(()),
        Expr::CompoundIdentifier(parts) if parts.last().map(name_of).is_some_and(is_alias) => {
            ControlFlow::Break(())
        }
        _ if is_aggregate(part, session) => visit_expressions(part, |part| match part {
            Expr::Identifier(name) if is_alias(name_of(name)) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }),
        _ => ControlFlow::Continue(()),
    };
    visit_expressions(key, visit).is_break()
}

/// Takes columns out of the query's result.
pub(super) fn hide(query: &mut Query, columns: Vec<String>) {
    if columns.is_empty() {
        return;
    }
    *query = select_all(replace(query, empty_query()), alias(ORDERED, Vec::new()));
    let columns = columns.iter().map(|name| vec![quoted(name)].into()).collect();
    let opt_exclude = Some(ExcludeSelectItem::Multiple(columns));
    select_of(query).projection =
        vec![SelectItem::Wildcard(WildcardAdditionalOptions { opt_exclude, ..Default::default() })];
}

/// The alias of a derived table whose order is that of the query around it.
pub const ORDERED: &str = "ordered#";
