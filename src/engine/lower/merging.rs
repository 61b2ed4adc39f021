//! A function that reads states as if they were rows.
//!
//! One of the engine's aggregates reads either rows or states. A final step with `DISTINCT` calls
//! has both, so it reads rows, and its other calls take their states as arguments.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

use super::rows::Rows;
use crate::plan::ColumnId;

/// Finishes `function` from its states in a column of `input`.
pub(super) fn of_states(
    function: &Arc<AggregateFunctionExpr>,
    input: &Rows,
    state: ColumnId,
) -> Result<Arc<AggregateFunctionExpr>> {
    let parts = input.layout.place(state)?.map(|position| input.at(position)).collect();
    let signature = Signature::variadic_any(Volatility::Immutable);
    let merging = AggregateUDF::new_from_impl(Merging { function: function.clone(), signature });
    let builder = AggregateExprBuilder::new(Arc::new(merging), parts);
    builder.schema(input.exec.schema()).alias(function.name()).build().map(Arc::new)
}

#[derive(Debug, PartialEq)]
struct Merging {
    function: Arc<AggregateFunctionExpr>,
    signature: Signature,
}

impl Eq for Merging {}

impl Hash for Merging {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.name().hash(state);
    }
}

impl AggregateUDFImpl for Merging {
    fn name(&self) -> &str {
        "merging"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.function.field().data_type().clone())
    }

    fn state_fields(&self, _: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.function.state_fields()
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(self.function.create_accumulator()?)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        self.function.groups_accumulator_supported()
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(AllGroups(self.function.create_groups_accumulator()?)))
    }
}

#[derive(Debug)]
struct OneGroup(Box<dyn Accumulator>);

impl Accumulator for OneGroup {
    fn update_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.0.evaluate()
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// A call's filter was applied when its states were made, so none comes here.
struct AllGroups(Box<dyn GroupsAccumulator>);

impl GroupsAccumulator for AllGroups {
    fn update_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.0.merge_batch(states, groups, count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.0.merge_batch(states, groups, count)
    }

    fn convert_to_state(
        &self,
        states: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(states.to_vec())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.0.state(emit_to)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.0.evaluate(emit_to)
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
