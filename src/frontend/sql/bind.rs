//! Has DataFusion resolve a query's names and types. None of its optimizer's rules run.

use std::borrow::Cow;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{self as df, Column, TableReference, plan_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, PlannerResult};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan as Bound, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast::{
    CreateView, Cte, Ident, ObjectName, Query, Spanned, Statement, VisitMut, VisitorMut,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bridge::functions::{LABEL, label};
use super::coerce::coerce;
use super::narrow::{Narrowed, names_in};
use super::sealed::Sealed;
use super::syntax::{self, Reader};
use super::tables::Tables;
use super::{Fault, invalid};
use crate::error::did_you_mean;

/// Binds the statements of one text.
pub(super) struct Binder<'a> {
    session: &'a SessionState,
    tables: &'a Tables,
    reader: Reader<'a>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    views: FxHashMap<String, Arc<View>>,
    /// The WITH queries that were bound by themselves, by their unique names. One that is
    /// correlated cannot be.
    common: FxHashMap<String, Option<Arc<View>>>,
    /// The names in the query that is being bound. Without them, tables show all their columns.
    named: Option<FxHashSet<String>>,
}

struct View(Bound);

impl<'a> Binder<'a> {
    pub fn new(session: &'a SessionState, tables: &'a Tables, narrows: bool) -> Self {
        let planners = [&[Arc::new(OuterTable) as _], session.expr_planners()].concat();
        Self {
            session,
            tables,
            planners,
            reader: Reader::new(session, tables),
            views: FxHashMap::default(),
            common: FxHashMap::default(),
            named: narrows.then(FxHashSet::default),
        }
    }

    pub fn query(&mut self, mut query: Query) -> Result<Bound, Fault> {
        self.reader.statement(&mut query)?;
        Ok(coerce(self.resolve(query)?)?)
    }

    pub fn create_view(&mut self, view: CreateView) -> Result<(), Fault> {
        let name = syntax::last_name(&view.name);
        if self.views.contains_key(&name) && !view.or_replace {
            let error = invalid(format!("there is already a view `{name}`"));
            return if view.if_not_exists {
                Ok(())
            } else {
                Err(Fault::at(view.name.span(), error))
            };
        }
        let columns = view.columns.into_iter().map(|column| column.name).collect();
        let query = self.reader.view(&name, *view.query, columns)?;
        let view = self.seal(query)?;
        self.views.insert(name, view);
        Ok(())
    }

    pub fn drop_views(&mut self, names: &[ObjectName], if_exists: bool) -> Result<(), Fault> {
        for written in names {
            let name = syntax::last_name(written);
            self.reader.forget_view(&name);
            if self.views.remove(&name).is_none() && !if_exists {
                let hint = did_you_mean(&name, self.views.keys().map(String::as_str));
                let error = invalid(format!("there is no view `{name}`{hint}"));
                return Err(Fault::at(written.span(), error));
            }
        }
        Ok(())
    }

    fn seal(&mut self, query: Query) -> df::Result<Arc<View>> {
        let plan = self.resolve(query)?;
        let coerced = coerce(plan.clone());
        let sealed = Sealed { is_coerced: coerced.is_ok(), plan: coerced.unwrap_or(plan) };
        Ok(Arc::new(View(sealed.into_scan()?)))
    }

    fn seal_common(&mut self, Cte { mut alias, query, .. }: Cte) -> df::Result<()> {
        let name = std::mem::replace(&mut alias.name, Ident::new("renamed")).value;
        if !self.common.contains_key(&name) {
            self.common.insert(name.clone(), None);
            let query =
                if alias.columns.is_empty() { *query } else { syntax::select_all(*query, alias) };
            let view = self.seal(query)?;
            self.common.insert(name, Some(view));
        }
        Ok(())
    }

    fn resolve(&mut self, mut query: Query) -> df::Result<Bound> {
        for common in query.with.take().into_iter().flat_map(|with| with.cte_tables) {
            self.seal_common(common)?;
        }
        let ControlFlow::Continue(()) = VisitMut::visit(&mut query, self);
        if let Some(named) = &mut self.named {
            *named = names_in(&query);
        }
        SqlToRel::new(&*self).sql_statement_to_plan(Statement::Query(Box::new(query)))
    }
}

/// Takes the WITH queries that can be sealed out of subqueries. The binder sees to the others.
impl VisitorMut for Binder<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if let Some(with) = &mut query.with {
            with.cte_tables.retain(|common| {
                self.seal_common(common.clone()).is_err()
                    || self.common[&common.alias.name.value].is_none()
            });
        }
        ControlFlow::Continue(())
    }
}

impl TableSource for View {
    fn schema(&self) -> SchemaRef {
        self.0.schema().inner().clone()
    }

    fn get_logical_plan(&self) -> Option<Cow<'_, Bound>> {
        Some(Cow::Borrowed(&self.0))
    }
}

impl ContextProvider for Binder<'_> {
    fn get_table_source(&self, name: TableReference) -> df::Result<Arc<dyn TableSource>> {
        let common = self.common.get(name.table()).and_then(Option::as_ref);
        match (common.or(self.views.get(name.table())), self.tables.get(name.table())) {
            (Some(view), _) => Ok(view.clone()),
            (_, Some(table)) => Ok(match &self.named {
                Some(named) if !self.reader.needs_whole(name.table()) => {
                    Arc::new(Narrowed::new(table, named))
                }
                _ => table.clone(),
            }),
            _ => Err(plan_datafusion_err!("there is no table `{name}`")),
        }
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let own = || (name == LABEL).then(|| label().into());
        self.session.scalar_functions().get(name).cloned().or_else(own)
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.session.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.session.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.session.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.session.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        sorted(self.session.scalar_functions().keys())
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        sorted(self.session.higher_order_functions().keys())
    }

    fn udaf_names(&self) -> Vec<String> {
        sorted(self.session.aggregate_functions().keys())
    }

    fn udwf_names(&self) -> Vec<String> {
        sorted(self.session.window_functions().keys())
    }
}

/// Reads `t.x` as a column of an enclosing query, where the binder would take `x` for a member of a
/// column `t` that has none. Coercion finds its type.
#[derive(Debug)]
struct OuterTable;

impl ExprPlanner for OuterTable {
    fn plan_compound_identifier(
        &self,
        field: &Field,
        _: Option<&TableReference>,
        members: &[String],
    ) -> df::Result<PlannerResult<Vec<Expr>>> {
        Ok(match members {
            [name] if !field.data_type().is_nested() => {
                let column = Column::new(Some(TableReference::bare(&**field.name())), name);
                let untyped = Field::new(name, DataType::Null, true);
                PlannerResult::Planned(Expr::OuterReferenceColumn(untyped.into(), column))
            }
            _ => PlannerResult::Original(Vec::new()),
        })
    }
}

/// So that a misspelt function gets the same hint in every run.
fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut names: Vec<_> = names.cloned().collect();
    names.sort();
    names
}
