//! Turns a panic of the engine into an error that names what was running.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use datafusion::physical_expr::ScalarFunctionExpr;
use futures::StreamExt;

use super::rows::Physical;
use crate::engine::runtime::custom::{Batches, Exec, per_stream};
use crate::engine::runtime::failure::panic_text;
use crate::frontend::sql::bridge::functions::wrapped;

pub(super) fn in_scalar_call(expr: Physical) -> Result<Transformed<Physical>> {
    fn invoke(function: &ScalarUDF, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        catch_unwind(AssertUnwindSafe(|| function.invoke_with_args(args)))
            .unwrap_or_else(|panic| Err(failure(&format!("`{}`", function.name()), &*panic)))
    }
    let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() else {
        return Ok(Transformed::no(expr));
    };
    Ok(Transformed::yes(Arc::new(ScalarFunctionExpr::new(
        call.name(),
        wrapped(call.fun().clone().into(), invoke),
        call.args().to_vec(),
        // A call does not look at the schema for this.
        expr.return_field(&datafusion::arrow::datatypes::Schema::empty())?,
        Arc::new(call.config_options().clone()),
    ))))
}

/// For an aggregate or a window, whose functions share one operator.
pub(super) fn in_calls<'a>(exec: Exec, functions: impl Iterator<Item = &'a Arc<str>>) -> Exec {
    let mut names: Vec<_> = functions.map(|name| format!("`{name}`")).collect();
    if names.is_empty() {
        return exec;
    }
    names.sort();
    names.dedup();
    let (names, properties) = (Arc::<str>::from(names.join(" or ")), exec.properties().clone());
    per_stream("Calls", exec, properties, move |_, batches| in_stream(batches, names.clone()))
}

pub(super) fn in_stream(batches: Batches, culprit: Arc<str>) -> Batches {
    let batches = AssertUnwindSafe(batches).catch_unwind();
    batches.map(move |next| next.unwrap_or_else(|panic| Err(failure(&culprit, &*panic)))).boxed()
}

fn failure(culprit: &str, panic: &(dyn std::any::Any + Send)) -> DataFusionError {
    exec_datafusion_err!("{culprit} failed inside the engine: {}", panic_text(panic))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::RecordBatch;
    use datafusion::arrow::datatypes::{DataType, Schema};
    use datafusion::logical_expr::{Volatility, create_udf};
    use futures::{FutureExt, stream};

    use super::*;

    #[test]
    fn a_panic_names_its_function() {
        let function = create_udf(
            "frail",
            vec![],
            DataType::Int64,
            Volatility::Volatile,
            Arc::new(|_| panic!("oh")),
        );
        let call =
            ScalarFunctionExpr::try_new(function.into(), vec![], &Schema::empty(), Arc::default());
        let call = in_scalar_call(Arc::new(call.unwrap())).unwrap().data;
        let scalar = call.evaluate(&RecordBatch::new_empty(Schema::empty().into())).unwrap_err();
        let mut batches = in_stream(stream::poll_fn(|_| panic!("oh")).boxed(), "`frail`".into());
        for error in [scalar, batches.next().now_or_never().flatten().unwrap().unwrap_err()] {
            assert_eq!(error.message(), "`frail` failed inside the engine: oh");
        }
    }
}
