//! One SELECT, and the names of its columns.

use std::mem::take;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, NamedWindowDefinition, OrderBy, OrderByKind, Select, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::build::{has_alias, last_name, name_of, quoted, value_of};
use super::from::{Origin, Sources, Visible, ambiguous};
use super::{Reader, Result, Size, grouping, refuse_any, window};

/// How much of an expression's text names its column.
const LONGEST_NAME: usize = 200;

impl Reader<'_> {
    pub(super) fn select(
        &mut self,
        select: &mut Select,
        order: Option<&mut OrderBy>,
    ) -> Result<Vec<String>> {
        refuse_any([
            ("INTO", "SELECT INTO", select.into.is_some()),
            ("TOP", "TOP in a set operation", select.top.is_some()),
            ("EXCLUDE", "EXCLUDE after a select list", select.exclude.is_some()),
            ("PREWHERE", "PREWHERE", select.prewhere.is_some()),
            ("CONNECT", "CONNECT BY", !select.connect_by.is_empty()),
            ("DISTRIBUTE", "DISTRIBUTE BY", !select.distribute_by.is_empty()),
            ("CLUSTER", "CLUSTER BY", !select.cluster_by.is_empty()),
            ("SORT", "SORT BY", !select.sort_by.is_empty()),
            ("LATERAL", "LATERAL VIEW", !select.lateral_views.is_empty()),
            ("AS", "SELECT AS STRUCT or AS VALUE", select.value_table_mode.is_some()),
            ("ILIKE", "ILIKE after a `*`", wildcards(select).any(|it| it.opt_ilike.is_some())),
            ("RENAME", "RENAME after a `*`", wildcards(select).any(|it| it.opt_rename.is_some())),
            ("AS", "an alias for a `*`", wildcards(select).any(|it| it.opt_alias.is_some())),
        ])?;
        let (mut from, outer) = (take(&mut select.from), self.special.clone());
        let first_table = self.scanned.len();
        let sources = self.from(&mut from)?;
        self.enter(&sources);
        if select.projection.is_empty() {
            select.projection.push(SelectItem::Wildcard(WildcardAdditionalOptions::default()));
        }
        expand_wildcards(&mut select.projection, &sources)?;
        if select.projection.iter().any(|item| value_of(item).is_none()) {
            self.cover(first_table);
        }
        self.scanned.truncate(first_table);
        let columns = self.name_items(&mut select.projection, &sources);
        if self.nesting.is_in_expression() {
            // GROUP BY and ORDER BY may mean an alias by such a name.
            let names = ambiguous(sources.visible.iter());
            self.special.extend(names.filter(|it| !has_alias(&select.projection, &it.name)));
        }
        self.grow(Size { operators: 1, terms: columns.len(), ..Size::default() })?;
        let windows: Vec<NamedWindowDefinition> = take(&mut select.named_window);
        window::refuse_repeats(&windows)?;
        let outer_windows = std::mem::replace(&mut self.nesting.windows, windows);
        self.expressions(select)?;
        self.grow(Size { terms: grouping::expand(select, self.session)?, ..Size::default() })?;
        select.from = from;
        if let Some(order) = order {
            if matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty()) {
                self.special.retain(|merged| !columns.contains(&merged.name));
            }
            self.order(order, &columns)?;
        }
        (self.special, self.nesting.windows) = (outer, outer_windows);
        Ok(columns)
    }

    fn order(&mut self, order: &mut OrderBy, columns: &[String]) -> Result<()> {
        let OrderByKind::Expressions(keys) = &mut order.kind else { return Ok(()) };
        refuse_any([("FILL", "WITH FILL", keys.iter().any(|key| key.with_fill.is_some()))])?;
        // A bare name means a column of the result before it means a merged one.
        let is_output =
            |key: &Expr| matches!(key, Expr::Identifier(name) if columns.contains(&name_of(name)));
        keys.iter_mut()
            .filter(|key| !is_output(&key.expr))
            .try_for_each(|key| self.expressions(key))
    }

    /// Names each expression after its text. The binder refuses a name that repeats, so those get
    /// a mark.
    fn name_items(&self, items: &mut [SelectItem], sources: &Sources) -> Vec<String> {
        let covered: Vec<_> = items.iter().map(|item| covered_by(item, sources)).collect();
        let mut names = Names::default();
        names.taken.extend(covered.iter().flatten().flatten().cloned());
        let mut columns = Vec::new();
        for (item, covered) in items.iter_mut().zip(covered) {
            let (expr, name) = match item {
                SelectItem::UnnamedExpr(Expr::Function(call))
                    if last_name(&call.name) == "unnest" =>
                {
                    // It may stand for the several members of a struct.
                    columns.push(call.to_string());
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let name = column_name(expr).map_or_else(|| text_of(expr), name_of);
                    (expr, name)
                }
                SelectItem::ExprWithAlias { expr, alias } => (expr, name_of(alias)),
                _ => {
                    columns.extend(covered.into_iter().flatten());
                    continue;
                }
            };
            let name = names.unique(name);
            let is_named = match &*expr {
                Expr::Identifier(own) => {
                    name_of(own) == name
                        && !self.special.iter().any(|it| it.is_merged() && it.name == name)
                }
                Expr::CompoundIdentifier(parts) => matches!(&parts[..], [table, own]
                    if name_of(own) == name && sources.tables.iter().any(|(it, _)| *it == name_of(table))),
                _ => false,
            };
            if !is_named {
                let expr = std::mem::replace(expr, super::build::null());
                *item = SelectItem::ExprWithAlias { expr, alias: quoted(&name) };
            }
            columns.push(name);
        }
        marked(columns)
    }
}

#[derive(Default)]
struct Names {
    taken: FxHashSet<String>,
    repeats: FxHashMap<String, usize>,
}

impl Names {
    /// Marks a repeat as the binder does in a derived table.
    fn unique(&mut self, name: String) -> String {
        let mut marked = name.clone();
        while !self.taken.insert(marked.clone()) {
            let count = self.repeats.entry(name.clone()).or_default();
            *count += 1;
            marked = format!("{name}:{count}");
        }
        marked
    }
}

pub(super) fn marked(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut known = Names::default();
    names.into_iter().map(|name| known.unique(name)).collect()
}

/// The name that a column of the result had before it was told apart from its namesakes.
pub fn without_repeat_mark<'a>(name: &'a str, all: &[&str]) -> &'a str {
    match name.rsplit_once(':') {
        Some((stem, mark)) if mark.parse::<usize>().is_ok() && all.contains(&stem) => stem,
        _ => name,
    }
}

fn column_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        Expr::Nested(inner) => column_name(inner),
        _ => None,
    }
}

/// Stops at the length of a name, so an expression that is yet to be measured costs little.
fn text_of(expr: &Expr) -> String {
    struct Start(String);
    impl std::fmt::Write for Start {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.extend(text.chars().take(LONGEST_NAME));
            if self.0.len() < LONGEST_NAME { Ok(()) } else { Err(std::fmt::Error) }
        }
    }
    let mut start = Start(String::new());
    match std::fmt::write(&mut start, format_args!("{expr}")) {
        Ok(()) => start.0,
        Err(_) => start.0 + "...",
    }
}

fn wildcards(select: &Select) -> impl Iterator<Item = &WildcardAdditionalOptions> {
    select.projection.iter().filter_map(|item| match item {
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => Some(options),
        _ => None,
    })
}

/// The names of the columns that a wildcard stands for.
fn covered_by(item: &SelectItem, sources: &Sources) -> Option<Vec<String>> {
    let (mut names, options): (Vec<_>, _) = match item {
        SelectItem::Wildcard(options) => {
            (sources.visible.iter().map(|it| it.name.clone()).collect(), options)
        }
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table),
            options,
        ) => {
            let table = last_name(table);
            (sources.tables.iter().find(|(name, _)| *name == table)?.1.clone(), options)
        }
        _ => return None,
    };
    let excluded = excluded_by(options);
    names.retain(|name| !excluded.contains(name));
    Some(names)
}

fn excluded_by(options: &WildcardAdditionalOptions) -> Vec<String> {
    use datafusion::sql::sqlparser::ast::ExcludeSelectItem::{Multiple, Single};
    let mut names = match &options.opt_exclude {
        Some(Single(name)) => vec![last_name(name)],
        Some(Multiple(names)) => names.iter().map(last_name).collect(),
        None => Vec::new(),
    };
    if let Some(except) = &options.opt_except {
        names.extend(
            [&except.first_element].into_iter().chain(&except.additional_elements).map(name_of),
        );
    }
    names
}

/// Spells out a `*` over merged columns, which the binder no longer knows to be such.
fn expand_wildcards(items: &mut Vec<SelectItem>, sources: &Sources) -> Result<()> {
    if !sources.visible.iter().any(Visible::is_merged) {
        return Ok(());
    }
    for item in take(items) {
        let SelectItem::Wildcard(options) = item else {
            items.push(item);
            continue;
        };

        refuse_any([
            ("USING", "REPLACE after a `*` over USING", options.opt_replace.is_some()),
            (
                "UNNEST",
                "a `*` over both USING and an UNNEST without column names",
                sources.tables.iter().any(|(_, columns)| columns.is_empty()),
            ),
        ])?;
        let excluded = excluded_by(&options);
        let spelled = sources.visible.iter().filter(|column| !excluded.contains(&column.name));
        items.extend(spelled.map(|column| match column.origin {
            Origin::Table(_) | Origin::Ambiguous => SelectItem::UnnamedExpr(column.value()),
            Origin::Merged(_) => {
                SelectItem::ExprWithAlias { expr: column.value(), alias: quoted(&column.name) }
            }
        }));
    }
    Ok(())
}
