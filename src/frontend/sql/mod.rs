//! SQL text to logical plans.
//!
//! A query passes through these modules in turn:
//!
//! | Module | Job |
//! | --- | --- |
//! | `extent`, `tokens`, `script` | Parses the statements of a text. |
//! | `syntax` | Checks the limits, and respells what DataFusion's binder would refuse or misread. |
//! | `bind`, `narrow`, `sealed`, `coerce` | Have DataFusion resolve names and types. |
//! | `convert` | Makes a tree of operators, for `normalize` to finish. |
//!
//! `unparse` goes the other way, from a subplan to SQL.

mod bind;
pub(crate) mod bridge;
mod coerce;
mod constants;
mod convert;
mod extent;
mod fault;
#[cfg(feature = "execute")]
mod hosted;
mod limits;
mod narrow;
mod script;
mod sealed;
#[cfg(feature = "cli")]
mod substrait;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod tokens;
#[cfg(feature = "cli")]
mod unparse;

pub(crate) use bridge::session::session_state;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan as Bound;
pub(crate) use fault::refused;
#[cfg(feature = "execute")]
pub(crate) use hosted::{plan_bound, table_source};

use self::bind::Binder;
use self::constants::Constants;
use self::fault::{Fault, invalid, unsupported};
use self::script::{Script, Statement};
pub(crate) use self::tables::Tables;
#[cfg(feature = "cli")]
pub(crate) use self::unparse::unparse;
use crate::Result;
use crate::catalog::{Catalog, first_repeat};
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::{Root, Workspace};
use crate::plan::{LogicalPlan, WriteTarget};

#[cfg(feature = "cli")]
pub(crate) const MAX_BYTES: usize = limits::BYTES.most;

/// Plans SQL against one catalog. Making it is the slow part, so keep it.
pub struct SqlPlanner {
    session: SessionState,
    tables: Tables,
}

impl SqlPlanner {
    /// A planner for queries on these tables.
    pub fn new(catalog: &Catalog) -> Result<Self> {
        let mut session = session_state();
        let options = &mut session.config_mut().options_mut().sql_parser;
        options.collect_spans = true;
        // A limit above a derived table keeps the rows that come first in its order.
        options.enable_subquery_sort_elimination = false;
        Ok(Self { session, tables: Tables::new(catalog)? })
    }

    /// Plans one query or `COPY`, which `CREATE VIEW` and `DROP VIEW` statements may surround.
    pub fn plan(&self, sql: &str) -> Result<LogicalPlan> {
        let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
        // Finding the place of an error reads the whole text too.
        limits::BYTES.check(sql.len())?;
        limits::with_stack_for(sql, || {
            // A hint for a misspelt column needs those that the query does not name.
            let plan =
                self.plan_script(sql, true).or_else(|fault| match fault.is_unknown_column() {
                    true => self.plan_script(sql, false),
                    false => Err(fault),
                });
            plan.map_err(|fault| fault.shown_in(sql))
        })
    }

    fn plan_script(&self, sql: &str, narrows: bool) -> Result<LogicalPlan, Fault> {
        let mut script = Script::new(sql, &self.tables)?;
        let (mut binder, mut plan) = (Binder::new(&self.session, &self.tables, narrows), None);
        while let Some((statement, span)) = script.next_statement()? {
            match statement {
                Statement::CreateView(view) => binder.create_view(*view)?,
                Statement::DropView { names, if_exists } => binder.drop_views(&names, if_exists)?,
                Statement::Query(..) if plan.is_some() => {
                    let message = "this is a second query, and only `bench` takes several";
                    return Err(Fault::at(span, invalid(message)));
                }
                Statement::Query(query, target) => {
                    plan = Some(self.plan_bound(&binder.query(*query)?, target, &script)?);
                }
            }
        }
        Ok(plan.ok_or_else(|| invalid("there is no query"))?)
    }

    fn plan_bound(
        &self,
        bound: &Bound,
        target: Option<WriteTarget>,
        script: &Script,
    ) -> Result<LogicalPlan> {
        let constants = Constants::new(&self.session);
        let mut workspace = Workspace::new(&constants);
        let Rows { node, columns, order } = convert::convert(bound, &mut workspace)?;
        let names: Vec<_> = bound.schema().fields().iter().map(|field| &**field.name()).collect();
        let heading = |(name, &column): (&&str, _)| {
            let name = syntax::without_repeat_mark(name, &names);
            let stored = Some(&**workspace.name_of(column)).filter(|it| tables::fold(it) == name);
            (script.spelling(name).or(stored).unwrap_or(name).to_owned(), column)
        };
        let named: Vec<_> = names.iter().zip(&columns).map(heading).collect();
        if let (Some(_), Some(name)) = (&target, first_repeat(named.iter().map(|(name, _)| name))) {
            return Err(invalid(format!("COPY would write two columns named `{name}`")));
        }
        let order = if order.binds_result { order.keys } else { Vec::new() };
        workspace.finish(node, Root { columns: named, order, target })
    }
}
