//! Window functions, and DISTINCT ON, which is a use of one.

use datafusion::arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{
    self as df, Expr as Df, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};

use super::aggregate::{BoundCall, Operands};
use super::{Converter, Order, Rows, sort_keys};
use crate::Result;
use crate::frontend::sql::bridge::types::{from_arrow, from_scalar, to_scalar};
use crate::frontend::sql::syntax::RANKINGS;
use crate::frontend::sql::unsupported;
use crate::optimizer::normalize::tree::Node;
use crate::plan::{
    Comparison, DataType, Expr, Frame, FrameBound, FrameUnit, Operator, Window, WindowCall,
};

impl Converter<'_, '_> {
    pub(super) fn window(&mut self, window: &df::Window) -> Result<Rows> {
        let (input, exprs) = with_windows_below(window);
        let (node, names, _) = self.input(input)?;
        let functions = exprs.into_iter().map(window_function).collect::<Result<Vec<_>>>()?;
        let (node, operands) =
            self.operands(node, &names, functions.iter().map(|call| bound(call)).collect())?;
        let fields = &window.schema.fields()[names.columns.len()..];
        let (mut columns, mut windows) = (names.columns, Vec::<Window>::new());
        for ((WindowFunction { fun, params }, operands), field) in
            functions.into_iter().zip(operands).zip(fields)
        {
            let Operands { args, filter, others: mut partition } = operands;
            let order = sort_keys(&params.order_by, partition.split_off(params.partition_by.len()));
            refuse_unused_modifiers(fun, params)?;
            let constants = match fun.name() {
                "ntile" => &args[..],
                "lag" | "lead" | "nth_value" => args.get(1..).unwrap_or_default(),
                _ => &[],
            };
            if !constants.iter().all(|arg| matches!(arg, Expr::Literal(_))) {
                return Err(unsupported(format!(
                    "`{}` with a count or a default that is not constant",
                    fun.name()
                )));
            }
            if let ("lag" | "lead", [_, _, Expr::Literal(default)]) = (fun.name(), &args[..])
                && is_cut(&to_scalar(default)?, field.data_type())
            {
                return Err(unsupported(format!(
                    "`{}` with the default {default}, which its column cannot hold,",
                    fun.name()
                )));
            }
            let data_type = match RANKINGS.contains(&fun.name()) {
                true => DataType::BigInt,
                false => from_arrow(field.data_type())?,
            };
            let call = WindowCall {
                function: fun.name().into(),
                args,
                distinct: params.distinct,
                filter,
                ignore_nulls: params.null_treatment == Some(NullTreatment::IgnoreNulls),
                frame: frame(&params.window_frame)?,
                output: self.workspace.new_column(fun.name(), data_type),
            };
            columns.push(call.output);
            match windows
                .iter_mut()
                .find(|other| other.partition == partition && other.order == order)
            {
                Some(window) => window.calls.push(call),
                None => windows.push(Window { partition, order, calls: vec![call] }),
            }
        }
        // Totals go first, where they may become joins, and keep no rank from its filter.
        let sorted = windows.iter().filter(|window| !window.order.is_empty());
        let sorted: Vec<_> = sorted.map(|window| window.partition.clone()).collect();
        windows.sort_by_key(|Window { partition, order, .. }| {
            !order.is_empty()
                || (!partition.is_empty() && sorted.iter().any(|it| it.starts_with(partition)))
        });
        Ok(Rows::unordered(
            windows.into_iter().map(Operator::Window).fold(node, Node::then),
            columns,
        ))
    }

    pub(super) fn distinct_on(&mut self, distinct: &df::DistinctOn) -> Result<Rows> {
        let (node, names, _) = self.input(&distinct.input)?;
        let (node, partition) = self.compute(node, &names, &distinct.on_expr)?;
        let (node, keys) =
            self.sort_keys(node, &names, distinct.sort_expr.as_deref().unwrap_or_default())?;
        let within = keys.iter().filter(|key| !partition.contains(&key.column)).copied().collect();
        let (node, number) = self.workspace.number_rows(node, partition, within);
        let first = node.filter(vec![Expr::from(number).compare(Comparison::LessOrEqual, 1i64)]);
        let (node, columns) = self.compute(first, &names, &distinct.select_expr)?;
        Ok(Rows { node, columns, order: Order { keys, binds_result: true } })
    }
}

/// The engine would pass over these in silence.
fn refuse_unused_modifiers(
    function: &WindowFunctionDefinition,
    call: &WindowFunctionParams,
) -> Result<()> {
    let name = function.name();
    let (is_aggregate, heeds_nulls) = match function {
        WindowFunctionDefinition::AggregateUDF(it) => {
            let skips_them = call.null_treatment == Some(NullTreatment::IgnoreNulls);
            (true, it.supports_null_handling_clause() || skips_them)
        }
        _ => (false, !RANKINGS.contains(&name) && !matches!(name, "percent_rank" | "cume_dist")),
    };
    let modifier = match call.null_treatment {
        _ if call.distinct && !is_aggregate => "DISTINCT".to_owned(),
        _ if call.filter.is_some() && !is_aggregate => "FILTER".to_owned(),
        Some(treatment) if !heeds_nulls => treatment.to_string(),
        _ => return Ok(()),
    };
    Err(unsupported(format!("{modifier} in the window function `{name}`")))
}

/// Whether a value is none of this type, or is a number that loses digits in it.
fn is_cut(value: &ScalarValue, to: &Arrow) -> bool {
    let Ok(held) = value.cast_to(to) else { return !to.is_null() };
    let is_exact = to.is_numeric() && !to.is_floating() && value.data_type().is_numeric();
    is_exact && held.cast_to(&value.data_type()).is_ok_and(|back| back != *value)
}

fn window_function(expr: &Df) -> Result<&WindowFunction> {
    match expr {
        Df::Alias(alias) => window_function(&alias.expr),
        Df::WindowFunction(function) => Ok(function),
        other => Err(unsupported(format!("the window function `{other}`"))),
    }
}

fn bound(WindowFunction { fun, params }: &WindowFunction) -> BoundCall<'_> {
    let others =
        params.partition_by.iter().chain(params.order_by.iter().map(|key| &key.expr)).collect();
    BoundCall {
        function: fun.name(),
        args: &params.args,
        distinct: params.distinct,
        filter: params.filter.as_deref(),
        others,
    }
}

fn frame(frame: &df::WindowFrame) -> Result<Frame> {
    let unit = match frame.units {
        WindowFrameUnits::Rows => FrameUnit::Rows,
        WindowFrameUnits::Range => FrameUnit::Range,
        WindowFrameUnits::Groups => FrameUnit::Groups,
    };
    let distance = |distance: &ScalarValue| match *distance {
        _ if distance.is_null() => Ok(None),
        ScalarValue::UInt64(Some(rows)) if unit != FrameUnit::Range => {
            Ok(Some(i64::try_from(rows).unwrap_or(i64::MAX).into()))
        }
        _ => from_scalar(distance).map(Some),
    };
    let bound = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::Preceding(rows) => distance(rows).map(FrameBound::Preceding),
        WindowFrameBound::CurrentRow => Ok(FrameBound::CurrentRow),
        WindowFrameBound::Following(rows) => distance(rows).map(FrameBound::Following),
    };
    Ok(Frame { unit, start: bound(&frame.start_bound)?, end: bound(&frame.end_bound)? })
}

/// The calls of a window that has no order, and of those below it that it does not read.
fn with_windows_below(top: &df::Window) -> (&df::LogicalPlan, Vec<&df::Expr>) {
    let (mut input, mut exprs) = (&*top.input, Vec::from_iter(&top.window_expr));
    let has_total =
        exprs.iter().any(|it| window_function(it).is_ok_and(|it| it.params.order_by.is_empty()));
    while let (df::LogicalPlan::Window(below), true) = (input, has_total)
        && exprs
            .iter()
            .flat_map(|it| it.column_refs())
            .all(|it| below.input.schema().has_column(it))
    {
        exprs.splice(..0, &below.window_expr);
        input = &below.input;
    }
    (input, exprs)
}
