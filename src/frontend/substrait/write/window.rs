//! Windows.

use ::substrait::proto::consistent_partition_window_rel::WindowRelFunction;
use ::substrait::proto::expression::window_function::bound::{Following, Kind, Preceding};
use ::substrait::proto::expression::window_function::{Bound, BoundsType};
use ::substrait::proto::rel::RelType;
use ::substrait::proto::{AggregationPhase, ConsistentPartitionWindowRel as WindowRel};

use super::expr::{argument, field, fields, sorts};
use super::extensions::standard;
use super::message::new;
use super::value::integer;
use super::{SCRATCH, Writer, Written};
use crate::Result;
use crate::frontend::substrait::unsupported;
use crate::plan::{DataType, FrameBound, FrameUnit, PartitionTopN, Value, Window, WindowCall};

impl Writer<'_> {
    pub(super) fn window(&mut self, input: Written, window: &Window) -> Result<Written> {
        let added = Vec::from_iter(window.calls.iter().map(|call| call.output));
        let columns = [&input.columns[..], &added].concat();
        let (mut window_functions, mut casts) = (Vec::new(), Vec::new());
        for call in &window.calls {
            let unit = match (call.frame.unit, call.filter) {
                (_, Some(_)) => {
                    return Err(unsupported("writing a window function's FILTER as Substrait"));
                }
                (FrameUnit::Groups, _) => {
                    return Err(unsupported("writing a GROUPS frame as Substrait"));
                }
                (FrameUnit::Rows, _) => BoundsType::Rows,
                (FrameUnit::Range, _) => BoundsType::Range,
            };
            let folding = self.folding(
                &call.function,
                &call.args,
                call.distinct,
                call.ignore_nulls,
                call.output,
            )?;
            window_functions.push(WindowRelFunction {
                function_reference: folding.anchor,
                arguments: self.all(&folding.args, &columns)?.into_iter().map(argument).collect(),
                options: Vec::new(),
                output_type: Some(self.result_type(&folding)),
                phase: AggregationPhase::InitialToResult.into(),
                invocation: folding.invocation,
                bounds_type: unit.into(),
                lower_bound: Some(new!(Bound, kind = self.bound(&call.frame.start))),
                upper_bound: Some(new!(Bound, kind = self.bound(&call.frame.end))),
            });
            casts.extend(self.cast_back(call.output, &folding, &columns)?);
        }
        let (partition_expressions, sorts) =
            (fields(&columns, &window.partition)?, sorts(&columns, &window.order)?);
        let rel = |input| new!(WindowRel, input, partition_expressions, sorts, window_functions);
        Ok(input.then(&added, |input| RelType::Window(rel(input).into())).replace(casts))
    }

    #[expect(deprecated, reason = "older consumers read only the plain offset")]
    fn bound(&mut self, bound: &FrameBound) -> Kind {
        let distance = match bound {
            FrameBound::CurrentRow => return Kind::CurrentRow(Default::default()),
            FrameBound::Preceding(Some(it)) | FrameBound::Following(Some(it)) => it,
            _ => return Kind::Unbounded(Default::default()),
        };
        let offset = match distance.value {
            Value::Integer(0) => return Kind::CurrentRow(Default::default()),
            Value::Integer(count) if distance.data_type.is_integer() => count as i64,
            _ => 0,
        };
        let offset_expr = Some(self.literal(distance).into());
        match bound {
            FrameBound::Preceding(_) => Kind::Preceding(Preceding { offset, offset_expr }.into()),
            _ => Kind::Following(Following { offset, offset_expr }.into()),
        }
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
        let args = [field(&ranked.columns, SCRATCH)?, integer(top.count)].map(argument).into();
        let at_most = standard("lte", &[], &DataType::Boolean);
        let condition = self.function("lte", at_most, args, &DataType::Boolean, true);
        Ok(ranked.filter(condition).alias("partial"))
    }
}
