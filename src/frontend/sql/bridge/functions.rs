//! Functions that we need, and that DataFusion lacks.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::max;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::optimizer::normalize::SINGLE_VALUE;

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
