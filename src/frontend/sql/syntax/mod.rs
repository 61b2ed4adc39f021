//! Reads a query before DataFusion's binder does.
//!
//! The binder has no limits, skips some clauses in silence, misreads `USING` in outer joins, and
//! refuses some standard SQL. So one walk measures the query, refuses those clauses, and respells
//! the rest in forms that the binder gets right.

mod build;
mod depth;
mod expression;
mod from;
mod grouping;
mod mistakes;
mod order;
mod select;
mod sets;
mod synonyms;
mod window;

use std::mem::{replace, take};

pub(super) use build::{last_name, name_of, select_all, select_all_from};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Cte, Expr, Fetch, Ident, LimitClause, Query, SetExpr, SetOperator, SetQuantifier, Spanned,
    TableAlias, Top, TopQuantity, With,
};
pub(super) use expression::RANKINGS;
pub(super) use grouping::{DISTINCT_SETS, END_OF_KEYS};
pub(super) use order::ORDERED;
use rustc_hash::{FxHashMap, FxHashSet};
pub(super) use select::without_repeat_mark;

use self::build::{alias, number, quoted};
use self::expression::Nesting;
use self::from::Visible;
use super::tables::Tables;
use super::{Fault, invalid, limits, unsupported};
use crate::optimizer::normalize::tree::MOST_COPIED_LEAVES;

type Result<T, E = Fault> = std::result::Result<T, E>;

/// Starts the name that the binder knows a view or a `WITH` query by. Its uses have the same.
const DEFINITION: &str = "definition#";

pub(super) fn is_definition(alias: &str) -> bool {
    alias.starts_with(DEFINITION)
}

pub(super) struct Reader<'a> {
    session: &'a SessionState,
    tables: &'a Tables,
    views: FxHashMap<String, Definition>,
    /// The `WITH` queries in scope, innermost last.
    common: Vec<Common>,
    /// The bare names in scope that the binder would misread: merged or ambiguous ones.
    special: Vec<Visible>,
    /// The tables that the enclosing FROM clauses have read so far.
    scanned: Vec<String>,
    /// The tables whose columns are used without being named.
    whole: FxHashSet<String>,
    /// What has been read of the current definition or statement.
    size: Size,
    /// How many queries enclose this one.
    depth: usize,
    /// The same, across definitions too.
    enclosing: usize,
    /// The terms of all stored definitions.
    stored_terms: usize,
    nesting: Nesting,
    defined_operators: usize,
    generated_names: usize,
}

/// A view or a `WITH` query.
#[derive(Clone)]
struct Definition {
    columns: Vec<String>,
    size: Size,
}

struct Common {
    name: String,
    /// Unique in the text, since the binder lets no `WITH` query hide another.
    bound_name: String,
    definition: Definition,
}

/// How large a query is with its definitions expanded, but for those that are stored.
#[derive(Clone, Copy, Default)]
struct Size {
    tables: usize,
    operators: usize,
    terms: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a SessionState, tables: &'a Tables) -> Self {
        Self {
            session,
            tables,
            views: FxHashMap::default(),
            common: Vec::new(),
            special: Vec::new(),
            scanned: Vec::new(),
            whole: FxHashSet::default(),
            size: Size::default(),
            depth: 0,
            enclosing: 0,
            stored_terms: 0,
            nesting: Nesting::default(),
            defined_operators: 0,
            generated_names: 0,
        }
    }

    pub fn statement(&mut self, query: &mut Query) -> Result<()> {
        depth::bound(query)?;
        self.query_by_itself(query).map(drop)
    }

    /// Makes a view known, and gives the query to bind for it.
    pub fn view(&mut self, name: &str, mut query: Query, columns: Vec<Ident>) -> Result<Query> {
        depth::bound(&mut query)?;
        let mut definition = self.definition(&mut query)?;
        let mut alias = alias(&self.generate_name(DEFINITION), columns);
        rename(&mut definition.columns, &mut alias)?;
        self.views.insert(name.to_owned(), definition);
        Ok(select_all(query, alias))
    }

    pub fn forget_view(&mut self, name: &str) {
        self.views.remove(name);
    }

    pub fn needs_whole(&self, table: &str) -> bool {
        self.whole.contains(table)
    }

    /// Notes that a `*` or a list of column names covers the tables from this position on.
    fn cover(&mut self, first: usize) {
        self.whole.extend(self.scanned.drain(first..));
    }

    /// A large one is stored and not copied, so its uses cost little, unless it may be correlated.
    fn definition(&mut self, query: &mut Query) -> Result<Definition> {
        let Definition { columns, mut size } = self.query_by_itself(query)?;
        if size.tables > MOST_COPIED_LEAVES && self.enclosing <= 1 {
            self.stored_terms += size.terms;
            limits::TERMS.check(self.stored_terms)?;
            size =
                Size { tables: MOST_COPIED_LEAVES + 1, operators: 1, terms: columns.len(), ..size };
        }
        Ok(Definition { columns, size })
    }

    fn query_by_itself(&mut self, query: &mut Query) -> Result<Definition> {
        let (size, depth) = (take(&mut self.size), take(&mut self.depth));
        let columns = self.query(query)?;
        self.depth = depth;
        self.defined_operators += self.size.operators;
        limits::DEFINED_OPERATORS.check(self.defined_operators)?;
        Ok(Definition { columns, size: replace(&mut self.size, size) })
    }

    fn grow(&mut self, added: Size) -> crate::Result<()> {
        let size = &mut self.size;
        size.tables += added.tables;
        size.operators += added.operators;
        size.terms += added.terms;
        size.depth = size.depth.max(self.depth + added.depth);
        limits::OPERATORS.check(size.operators)?;
        limits::TERMS.check(size.terms)?;
        limits::QUERY_DEPTH.check(size.depth)
    }

    /// A name that no query uses.
    fn generate_name(&mut self, stem: &str) -> String {
        self.generated_names += 1;
        format!("{stem}{}", self.generated_names)
    }

    /// Gives the names of the query's columns.
    fn query(&mut self, query: &mut Query) -> Result<Vec<String>> {
        refuse_any([
            ("FOR", "FOR XML or FOR JSON", query.for_clause.is_some()),
            ("SETTINGS", "SETTINGS", query.settings.is_some()),
            ("FORMAT", "FORMAT", query.format_clause.is_some()),
            ("|>", "the pipe operator `|>`", !query.pipe_operators.is_empty()),
        ])?;
        let in_scope = self.common.len();
        (self.depth, self.enclosing) = (self.depth + 1, self.enclosing + 1);
        if let Some(with) = &mut query.with {
            self.with(with)?;
        }
        respell_limit(query)?;
        self.expressions(&mut query.limit_clause)?;
        let columns = match &mut *query.body {
            SetExpr::Select(select) => {
                let hidden = order::select_keys(select, query.order_by.as_mut(), self.session);
                let mut columns = self.select(select, query.order_by.as_mut())?;
                columns.truncate(columns.len() - hidden.len());
                order::hide(query, hidden);
                columns
            }
            body => {
                let columns = self.body(body)?;
                self.expressions(&mut query.order_by)?;
                columns
            }
        };
        (self.depth, self.enclosing) = (self.depth - 1, self.enclosing - 1);
        self.common.truncate(in_scope);
        Ok(columns)
    }

    fn with(&mut self, with: &mut With) -> Result<()> {
        let (is_recursive, first) = (take(&mut with.recursive), self.common.len());
        for Cte { alias, query, from, .. } in &mut with.cte_tables {
            refuse_any([("FROM", "FROM right after a WITH query", from.is_some())])?;
            let (name, span) = (name_of(&alias.name), alias.name.span);
            if is_recursive && build::reads_table(query, &name) {
                return Err(Fault::at(span, unsupported("WITH RECURSIVE")));
            }
            let mut definition = self.definition(query)?;
            rename(&mut definition.columns, alias)?;
            if self.common[first..].iter().any(|other| other.name == name) {
                return Err(Fault::at(span, invalid(format!("WITH defines `{name}` twice"))));
            }
            let bound_name = self.generate_name(DEFINITION);
            alias.name = quoted(&bound_name);
            self.common.push(Common { name, bound_name, definition });
        }
        Ok(())
    }

    fn body(&mut self, body: &mut SetExpr) -> Result<Vec<String>> {
        // A chain of set operations leans left, and may be too long to recurse on.
        let (mut first, mut others, mut is_deduplicated) = (&mut *body, Vec::new(), false);
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            use SetQuantifier::{All, AllByName, ByName, Distinct, DistinctByName};
            let is_by_name = matches!(set_quantifier, ByName | AllByName | DistinctByName);
            if *op == SetOperator::Minus {
                *op = SetOperator::Except;
            }
            if *op != SetOperator::Union || is_by_name {
                is_deduplicated = false;
            } else if matches!(set_quantifier, Distinct | SetQuantifier::None) {
                // Only the last UNION of a run needs to remove duplicates.
                if replace(&mut is_deduplicated, true) {
                    *set_quantifier = All;
                }
            }
            others.push((&mut **right, is_by_name));
            first = left;
        }
        let mut columns = match first {
            SetExpr::Select(select) => self.select(select, None)?,
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => {
                self.expressions(values)?;
                let width = values.rows.first().map_or(0, |row| row.len());
                (1..=width).map(|position| format!("column{position}")).collect()
            }
            other => {
                let error = unsupported("a query that is neither SELECT nor VALUES");
                return Err(Fault::at(other.span(), error));
            }
        };
        for (operand, is_by_name) in others.into_iter().rev() {
            for column in self.body(operand)? {
                if is_by_name && !columns.contains(&column) {
                    columns.push(column);
                }
            }
        }
        sets::balance(body);
        Ok(columns)
    }
}

/// Applies an alias to the names of a table's columns. It may name only the first few.
fn rename(columns: &mut Vec<String>, alias: &mut TableAlias) -> Result<()> {
    if alias.columns.iter().any(|column| column.data_type.is_some()) {
        return Err(Fault::at(alias.name.span, unsupported("a type in a list of column names")));
    }
    if !alias.columns.is_empty() {
        let rest = columns.iter().skip(alias.columns.len()).map(|name| quoted(name));
        alias.columns.extend(build::alias("", rest.collect()).columns);
        *columns = alias.columns.iter().map(|column| name_of(&column.name)).collect();
    }
    Ok(())
}

/// Spells `FETCH FIRST` and `TOP` as `LIMIT`.
fn respell_limit(query: &mut Query) -> Result<()> {
    let top = match &mut *query.body {
        SetExpr::Select(select) => select.top.take(),
        _ => None,
    };
    let top = top.map(|Top { with_ties, percent, quantity }| {
        let quantity = quantity.map(|quantity| match quantity {
            TopQuantity::Expr(count) => count,
            TopQuantity::Constant(count) => number(count),
        });
        Fetch { with_ties, percent, quantity }
    });
    for Fetch { with_ties, percent, quantity } in top.into_iter().chain(query.fetch.take()) {
        refuse_any([("TIES", "WITH TIES", with_ties), ("PERCENT", "a limit in PERCENT", percent)])?;
        let none = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
        let count: Expr = quantity.unwrap_or_else(|| number(1));
        match query.limit_clause.get_or_insert(none) {
            LimitClause::LimitOffset { limit: limit @ None, .. } => *limit = Some(count),
            other => return Err(Fault::at(other.span(), invalid("the query has two limits"))),
        }
    }
    Ok(())
}

/// Each construct comes with a word that shows its place, and whether the query has it.
fn refuse_any<const N: usize>(constructs: [(&str, &str, bool); N]) -> Result<()> {
    match constructs.into_iter().find(|(.., is_present)| *is_present) {
        Some((word, construct, _)) => Err(Fault::at_word(word, unsupported(construct))),
        None => Ok(()),
    }
}
