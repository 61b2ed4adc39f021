//! Lets any aggregate function run over a frame whose start moves.
//!
//! The engine needs a function that can forget rows. For the others, each frame is folded anew.
//! So it is for sums of floats, which cannot take back a NaN or what a large value rounded away.
//! `bit_xor` would give 0 once all its values have left.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, new_empty_array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

pub(super) fn sliding(function: Arc<AggregateUDF>) -> AggregateUDF {
    Sliding(function).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sliding(Arc<AggregateUDF>);

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.0.default_value(data_type)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let call = AggregateExprBuilder::new(self.0.clone(), args.exprs.to_vec())
            .schema(Arc::new(args.schema.clone()))
            .alias(args.name)
            .with_distinct(args.is_distinct)
            .with_ignore_nulls(args.ignore_nulls)
            .build()?;
        let is_exact = matches!(self.name(), "count" | "min" | "max")
            || !args.expr_fields.iter().any(|arg| arg.data_type().is_floating());
        let own =
            call.create_sliding_accumulator().ok().filter(|_| is_exact && self.name() != "bit_xor");
        let rows = args.expr_fields.iter().map(|arg| new_empty_array(arg.data_type())).collect();
        Ok(own.unwrap_or_else(|| Box::new(Frame { call, rows })))
    }
}

#[derive(Debug)]
struct Frame {
    call: AggregateFunctionExpr,
    /// For each argument, its values in the frame.
    rows: Vec<ArrayRef>,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (held, added) in self.rows.iter_mut().zip(values) {
            *held = concat(&[&**held, &**added])?;
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (held, gone) in self.rows.iter_mut().zip(values) {
            *held = held.slice(gone.len(), held.len() - gone.len());
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut folded = self.call.create_accumulator()?;
        folded.update_batch(&self.rows)?;
        folded.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame has no state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame merges no state")
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.rows.iter().map(Array::get_array_memory_size).sum::<usize>()
    }
}
