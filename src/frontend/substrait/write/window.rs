//! Windows.

use serde_json::{Value as Json, json};

use super::aggregate::invocation;
use super::expr::{field, sorts};
use super::operator::SCRATCH;
use super::value::integer;
use super::{Writer, Written};
use crate::Result;
use crate::frontend::substrait::unsupported;
use crate::plan::{
    DataType, FrameBound, FrameUnit, Literal, PartitionTopN, Value, Window, WindowCall,
};

impl Writer<'_> {
    pub(super) fn window(&mut self, input: Written, window: &Window) -> Result<Written> {
        let mut functions = Vec::new();
        for call in &window.calls {
            let unit = match (call.frame.unit, call.filter) {
                (_, Some(_)) => {
                    return Err(unsupported("writing a window function's FILTER as Substrait"));
                }
                (FrameUnit::Groups, _) => {
                    return Err(unsupported("writing a GROUPS frame as Substrait"));
                }
                (FrameUnit::Rows, _) => "BOUNDS_TYPE_ROWS",
                (FrameUnit::Range, _) => "BOUNDS_TYPE_RANGE",
            };
            functions.push(json!({
                "functionReference": self.folding_function(&call.function, &call.args, call.ignore_nulls)?,
                "arguments": self.arguments(&call.args, &input.columns)?,
                "outputType": self.column_type(call.output),
                "phase": "AGGREGATION_PHASE_INITIAL_TO_RESULT",
                "invocation": invocation(call.distinct),
                "boundsType": unit,
                "lowerBound": self.bound(&call.frame.start),
                "upperBound": self.bound(&call.frame.end),
            }));
        }
        let partition = window.partition.iter().map(|key| field(&input.columns, *key));
        let fields = json!({
            "partitionExpressions": partition.collect::<Result<Vec<_>>>()?,
            "sorts": sorts(&input.columns, &window.order)?,
            "windowFunctions": functions,
        });
        Ok(input.then("window", fields, window.calls.iter().map(|call| call.output)))
    }

    /// A whole number is also written in the field that older consumers read.
    fn bound(&mut self, bound: &FrameBound) -> Json {
        let mut distance = |distance: &Literal| match distance.value {
            Value::Integer(0) => None,
            Value::Integer(count) if distance.data_type.is_integer() => {
                Some(json!({"offset": count as i64, "offsetExpr": self.literal(distance)}))
            }
            _ => Some(json!({"offsetExpr": self.literal(distance)})),
        };
        let (side, distance) = match bound {
            FrameBound::Preceding(None) | FrameBound::Following(None) => {
                return json!({"unbounded": {}});
            }
            FrameBound::Preceding(Some(it)) => ("preceding", distance(it)),
            FrameBound::Following(Some(it)) => ("following", distance(it)),
            FrameBound::CurrentRow => ("currentRow", None),
        };
        distance.map_or(json!({"currentRow": {}}), |distance| json!({side: distance}))
    }

    pub(super) fn partition_top_n(
        &mut self,
        input: Written,
        top: &PartitionTopN,
    ) -> Result<Written> {
        let mut rank = WindowCall::new("rank", Vec::new(), SCRATCH);
        rank.frame.end = FrameBound::CurrentRow;
        let (partition, order) = (top.partition.clone(), top.order.clone());
        let ranked = self.window(input, &Window { partition, order, calls: vec![rank] })?;
        let args = vec![field(&ranked.columns, SCRATCH)?, integer(top.count)];
        let condition =
            self.function("lte", args, &[DataType::BigInt, DataType::BigInt], &DataType::Boolean);
        Ok(ranked.then(
            "filter",
            json!({"condition": condition, "common": {"hint": {"alias": "partial"}}}),
            [],
        ))
    }
}
