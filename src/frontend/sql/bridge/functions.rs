//! Functions that we need, and that DataFusion lacks.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::max;
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

use crate::optimizer::normalize::SINGLE_VALUE;

/// The built-in aggregate functions whose result depends on an `ORDER BY`.
pub(crate) const ORDERED_AGGREGATES: [&str; 8] = [
    "approx_percentile_cont",
    "approx_percentile_cont_with_weight",
    "array_agg",
    "first_value",
    "last_value",
    "nth_value",
    "percentile_cont",
    "string_agg",
];

/// Whether it is a built-in aggregate function that has no use for an order.
pub(crate) fn is_order_free(aggregate: &str) -> bool {
    static BUILT_IN: LazyLock<Vec<String>> = LazyLock::new(|| {
        all_default_aggregate_functions().iter().map(|it| it.name().to_owned()).collect()
    });
    !ORDERED_AGGREGATES.contains(&aggregate) && BUILT_IN.iter().any(|name| name == aggregate)
}

/// Gives its first argument. The second only goes into the name that the binder makes for it.
///
/// The binder knows an aggregate or a key by its name. That shows no cast and little of a subquery,
/// so without a label it would confuse `sum(x)` with `sum(CAST(x AS INT))`.
pub(crate) const LABEL: &str = "label#";

pub(crate) fn label() -> ScalarUDF {
    Label(Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Label(Signature);

impl ScalarUDFImpl for Label {
    fn name(&self) -> &str {
        LABEL
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}

pub(crate) fn single_value() -> ScalarUDF {
    SingleValue(Signature::any(2, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SingleValue(Signature);

impl ScalarUDFImpl for SingleValue {
    fn name(&self) -> &str {
        SINGLE_VALUE
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        match args {
            [value, DataType::Int64] => Ok(value.clone()),
            _ => plan_err!("{SINGLE_VALUE} takes a value and a BIGINT"),
        }
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let counts = call.args[1].to_array(call.number_rows)?;
        if max(counts.as_primitive::<Int64Type>()) > Some(1) {
            return exec_err!("a subquery that stands for a value gave more than one row");
        }
        Ok(call.args.swap_remove(0))
    }
}

type Invoke = fn(&ScalarUDF, ScalarFunctionArgs) -> Result<ColumnarValue>;

/// The same function, but called through `invoke`. Its arguments must have been coerced.
pub(crate) fn wrapped(function: Arc<ScalarUDF>, invoke: Invoke) -> Arc<ScalarUDF> {
    Arc::new(Wrapped { function, invoke }.into())
}

/// Equal functions are wrapped in the same way.
#[derive(Debug)]
struct Wrapped {
    function: Arc<ScalarUDF>,
    invoke: Invoke,
}

impl PartialEq for Wrapped {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for Wrapped {}

impl std::hash::Hash for Wrapped {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}

impl ScalarUDFImpl for Wrapped {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.function.return_type(args)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(args)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        (self.invoke)(&self.function, call)
    }
}
