//! Window functions, as expressions and as a relation.

use ::substrait::proto::aggregate_function::AggregationInvocation;
use ::substrait::proto::expression::WindowFunction;
use ::substrait::proto::expression::window_function::bound::Kind;
use ::substrait::proto::expression::window_function::{Bound, BoundsType};
use ::substrait::proto::{AggregationPhase, ConsistentPartitionWindowRel, Expression, SortField};

use super::call::Written;
use super::coerce::is_number;
use super::expr::Place;
use super::{Reader, malformed, unsupported};
use crate::Result;
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::scalar::reads_any;
use crate::optimizer::normalize::tree::{Node, only};
use crate::plan::{
    DataType, Expr, Frame, FrameBound, FrameUnit, Literal, Operator, SortKey, Value, Window,
    WindowCall,
};

/// The fields that both messages for a window function have.
struct Over<'p> {
    call: Written<'p>,
    invocation: AggregationInvocation,
    phase: AggregationPhase,
    partition: &'p [Expression],
    sorts: &'p [SortField],
    unit: BoundsType,
    bounds: [Option<&'p Bound>; 2],
}

macro_rules! over {
    ($function:ident, $partition:expr, $sorts:expr, $bounds:expr) => {
        Over {
            call: Written {
                reference: $function.function_reference,
                arguments: &$function.arguments,
                options: &$function.options,
                output_type: $function.output_type.as_ref(),
            },
            invocation: $function.invocation(),
            phase: $function.phase(),
            partition: $partition,
            sorts: $sorts,
            unit: $function.bounds_type(),
            bounds: $bounds,
        }
    };
}

impl Reader<'_> {
    pub(super) fn window(&mut self, window: &ConsistentPartitionWindowRel) -> Result<Rows> {
        let Rows { node, columns, .. } = self.input(window.input.as_deref())?;
        let (mut place, mut values) = (Place::over(node, &columns), Vec::new());
        for (number, it) in window.window_functions.iter().enumerate() {
            let bounds = [it.lower_bound.as_ref(), it.upper_bound.as_ref()];
            let over = over!(it, &window.partition_expressions, &window.sorts, bounds);
            values.push(
                self.within(format!("function {number}"), |this| this.over(over, &mut place))?,
            );
        }
        let node = place.finish(&mut self.workspace)?;
        let (node, added) = self.workspace.compute(node, values);
        Ok(Rows::unordered(node, [columns, added].concat()))
    }

    pub(super) fn window_function(
        &mut self,
        it: &WindowFunction,
        place: &mut Place,
    ) -> Result<Expr> {
        self.over(
            over!(
                it,
                &it.partitions,
                &it.sorts,
                [it.lower_bound.as_deref(), it.upper_bound.as_deref()]
            ),
            place,
        )
    }

    /// Adds the function to the rows of `place`, and gives its value.
    fn over(&mut self, over: Over, place: &mut Place) -> Result<Expr> {
        if !matches!(over.phase, AggregationPhase::Unspecified | AggregationPhase::InitialToResult)
        {
            return Err(unsupported("a window function in phases"));
        }
        let mut read = self.call(over.call, over.invocation, place, true)?;
        let constants = match &*read.function {
            "ntile" => &read.args[..],
            "lag" | "lead" | "nth_value" => read.args.get(1..).unwrap_or_default(),
            _ => &[],
        };
        if !constants.iter().all(|arg| matches!(arg, Expr::Literal(_))) {
            let function = read.function;
            return Err(unsupported(format_args!(
                "`{function}` with a count or a default that is not constant"
            )));
        }
        let node = place.take_node(&mut self.workspace)?;
        let (node, args) = self.operands(node, std::mem::take(&mut read.args));
        let (node, partition) = self.compute(node, place.columns, over.partition)?;
        let (node, order) = self.sort_keys(node, place.columns, over.sorts)?;
        let call = WindowCall {
            function: read.function.as_str().into(),
            args,
            distinct: read.distinct,
            filter: None,
            ignore_nulls: read.ignores_nulls,
            frame: self.frame(&over, &order)?,
            output: self.workspace.new_column(&read.function, read.result.clone()),
        };
        let value = self.value_of(&read, call.output);
        place.node = Some(with_call(node, Window { partition, order, calls: vec![call] }));
        value
    }

    #[expect(deprecated, reason = "producers still write the plain offset")]
    fn frame(&mut self, over: &Over, order: &[SortKey]) -> Result<Frame> {
        let unit = match over.unit {
            BoundsType::Rows => FrameUnit::Rows,
            BoundsType::Unspecified if order.is_empty() => FrameUnit::Rows,
            BoundsType::Range | BoundsType::Unspecified => FrameUnit::Range,
        };
        let mut bound = |bound: Option<&Bound>, unbounded| {
            Ok(match bound.and_then(|bound| bound.kind.as_ref()) {
                None | Some(Kind::Unbounded(_)) => unbounded,
                Some(Kind::CurrentRow(_)) => FrameBound::CurrentRow,
                Some(Kind::Preceding(it)) => FrameBound::Preceding(Some(self.distance(
                    it.offset,
                    it.offset_expr.as_deref(),
                    unit,
                    order,
                )?)),
                Some(Kind::Following(it)) => FrameBound::Following(Some(self.distance(
                    it.offset,
                    it.offset_expr.as_deref(),
                    unit,
                    order,
                )?)),
            })
        };
        let start: Result<_> = bound(over.bounds[0], FrameBound::Preceding(None));
        Ok(Frame { unit, start: start?, end: bound(over.bounds[1], FrameBound::Following(None))? })
    }

    /// A count of rows, or a difference in the type of the sort key.
    fn distance(
        &mut self,
        offset: i64,
        expr: Option<&Expression>,
        unit: FrameUnit,
        order: &[SortKey],
    ) -> Result<Literal> {
        let distance = self.expressions(Node::unit(), &[], expr)?.1.pop().unwrap_or(offset.into());
        let data_type = match (unit, order) {
            (FrameUnit::Rows, _) => DataType::BigInt,
            (_, [key]) => self.workspace.type_of(key.column),
            _ => return Err(malformed("a range with a distance needs exactly one sort key")),
        };
        let distance = match (is_number(&data_type), is_number(&self.type_of(&distance))) {
            (true, true) => self.cast(distance, data_type)?,
            (false, false) => distance,
            _ => {
                return Err(malformed(format!(
                    "the distance of a bound does not suit a {data_type}"
                )));
            }
        };
        match distance {
            Expr::Literal(it)
                if it.value != Value::Null && it.position().is_none_or(|at| at >= 0.0) =>
            {
                Ok(it)
            }
            _ => Err(malformed("the distance of a bound must be a constant, at least 0")),
        }
    }
}

/// Adds the call of `window`, to the window at the top of `node` if that can take it.
fn with_call(mut node: Node, mut window: Window) -> Node {
    if let Operator::Window(top) = &mut node.op
        && (&top.partition, &top.order) == (&window.partition, &window.order)
        && let added = top.calls.iter().map(|call| call.output).collect()
        && !window.calls.iter().flat_map(|call| &call.args).any(|arg| reads_any(arg, &added))
    {
        window.calls.splice(..0, top.calls.drain(..));
        node = only(node.inputs);
    }
    node.then(Operator::Window(window))
}
