//! An application's own functions. Our plans call a function by its name.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result as EngineResult, not_impl_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::expr::{AggregateFunction, ScalarFunction};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    AggregateUDF, Expr, ExprSchemable, LogicalPlan, WindowFunctionDefinition,
};

use crate::Result;
use crate::engine::lower::Origin;
use crate::engine::plugin::hosted::Functions;
use crate::frontend::sql::bridge::types::{from_arrow, to_arrow};
use crate::frontend::sql::refused;

/// A session with the built-in functions, and the others that `plan` calls. Workers find a function
/// in their own sessions, so `for_workers` it must be registered.
pub(super) fn session_for(
    plan: &LogicalPlan,
    state: &SessionState,
    for_workers: bool,
) -> Result<SessionState> {
    let mut finder = Finder { own: Functions::default(), registry: for_workers.then_some(state) };
    let found = plan.apply_with_subqueries(|part| {
        let schema = Arc::new(match part {
            LogicalPlan::TableScan(scan) => scan.source.schema().try_into()?,
            _ => merge_schema(&part.inputs()),
        });
        part.apply_expressions(|expr| {
            expr.apply(|expr| finder.note(expr, &schema).map(|()| TreeNodeRecursion::Continue))
        })
    });
    found.map_err(refused)?;
    Ok(finder.own.into_session(state.config().clone(), state.runtime_env().clone()))
}

struct Finder<'a> {
    own: Functions,
    registry: Option<&'a SessionState>,
}

impl Finder<'_> {
    fn note(&mut self, expr: &Expr, schema: &DFSchemaRef) -> EngineResult<()> {
        match expr {
            Expr::ScalarFunction(ScalarFunction { func, args })
                if is_own(Origin::of_scalar(func), func.name())? =>
            {
                let context = SimplifyContext::builder().with_schema(schema.clone()).build();
                if func.as_async().is_some()
                    || matches!(
                        func.simplify(args.clone(), &context)?,
                        ExprSimplifyResult::Simplified(_)
                    )
                {
                    return not_impl_err!("`{}`, which DataFusion must rewrite first", func.name());
                }
                check_encodings(func.name(), args, schema, |ours| fields_with_udf(ours, &**func))?;
                let registered = self.registry.map(|registry| registry.udf(func.name()).ok());
                add(&mut self.own.scalars, func, |it| it.name(), registered)
            }
            Expr::AggregateFunction(AggregateFunction { func, params })
                if is_own(Origin::of_aggregate(func), func.name())? =>
            {
                check_encodings(func.name(), &params.args, schema, |ours| {
                    fields_with_udf(ours, &**func)
                })?;
                self.aggregate(func)
            }
            Expr::WindowFunction(call) => match &call.fun {
                WindowFunctionDefinition::AggregateUDF(func)
                    if is_own(Origin::of_aggregate(func), func.name())? =>
                {
                    check_encodings(func.name(), &call.params.args, schema, |ours| {
                        Ok(ours.to_vec())
                    })?;
                    self.aggregate(func)
                }
                WindowFunctionDefinition::WindowUDF(func)
                    if is_own(Origin::of_window(func), func.name())? =>
                {
                    if func.simplify().is_some() {
                        return not_impl_err!(
                            "`{}`, which DataFusion must rewrite first",
                            func.name()
                        );
                    }
                    check_encodings(func.name(), &call.params.args, schema, |ours| {
                        Ok(ours.to_vec())
                    })?;
                    let registered = self.registry.map(|registry| registry.udwf(func.name()).ok());
                    add(&mut self.own.windows, func, |it| it.name(), registered)
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn aggregate(&mut self, function: &Arc<AggregateUDF>) -> EngineResult<()> {
        if function.simplify().is_some() {
            return not_impl_err!("`{}`, which DataFusion must rewrite first", function.name());
        }
        let registered = self.registry.map(|registry| registry.udaf(function.name()).ok());
        add(&mut self.own.aggregates, function, |it| it.name(), registered)
    }
}

/// The optimizer knows some built-in functions by name, so no other may have one of those.
fn is_own(origin: Origin, name: &str) -> EngineResult<bool> {
    match origin {
        Origin::Replacement => not_impl_err!("a function in place of the built-in `{name}`"),
        other => Ok(other == Origin::Application),
    }
}

fn add<F: PartialEq>(
    known: &mut Vec<Arc<F>>,
    function: &Arc<F>,
    name: impl Fn(&F) -> &str,
    registered: Option<Option<Arc<F>>>,
) -> EngineResult<()> {
    if registered.is_some_and(|registered| registered.as_ref() != Some(function)) {
        return not_impl_err!("`{}`, which the session has not registered", name(function));
    }
    match known.iter().find(|other| name(other) == name(function)) {
        Some(other) if other != function => {
            return not_impl_err!("two functions named `{}`", name(function));
        }
        Some(_) => {}
        None => known.push(function.clone()),
    }
    Ok(())
}

/// We hold each type in one encoding. A function must still get the one that it would from
/// DataFusion, once our arguments are `coerced`.
fn check_encodings(
    function: &str,
    args: &[Expr],
    schema: &DFSchemaRef,
    coerced: impl Fn(&[FieldRef]) -> EngineResult<Vec<FieldRef>>,
) -> EngineResult<()> {
    let theirs =
        args.iter().map(|arg| arg.get_type(&**schema)).collect::<EngineResult<Vec<_>>>()?;
    let ours =
        theirs.iter().map(|it| from_arrow(it).and_then(|it| to_arrow(&it)).unwrap_or(it.clone()));
    let given = coerced(&ours.map(|it| Field::new("", it, true).into()).collect::<Vec<_>>())?;
    match theirs.iter().zip(given).find(|(theirs, given)| *theirs != given.data_type()) {
        Some((theirs, _)) => {
            not_impl_err!("`{function}` on a {theirs}, which its signature does not ask for")
        }
        None => Ok(()),
    }
}
