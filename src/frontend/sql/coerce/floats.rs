//! Where a float meets a decimal, makes the decimal a float.
//!
//! DataFusion would make the float a `DECIMAL(30, 15)`. Then `1e-20 > 0.0` is false, and NaN or
//! `1e20` fails the query. Its own coercion, which follows, finds nothing left to do.

use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::utils::{base_type, coerced_type_with_base_type_only};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::{InList, InSubquery, ScalarFunction, SetComparison};
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::{
    Between, BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Subquery,
    Union, Values, cast,
};

pub(super) fn keep_in_expr(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.negate().is_some() => {
            compared([&mut **left, right], schema)
        }
        Expr::Between(Between { expr, low, high, .. }) => {
            compared([&mut **expr, low, high], schema)
        }
        Expr::InList(InList { expr, list, .. }) => {
            compared(list.iter_mut().chain([&mut **expr]), schema)
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. })
        | Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
            compared_with_rows(expr, subquery, schema)
        }
        Expr::Case(case) => {
            if let Some(value) = &mut case.expr {
                let candidates = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                compared(candidates.chain([&mut **value]), schema)?;
            }
            let results = case.when_then_expr.iter_mut().map(|(_, then)| then);
            united(results.chain(&mut case.else_expr).map(|result| &mut **result), schema)
        }
        Expr::ScalarFunction(ScalarFunction { func, args }) => match func.name() {
            "nvl2" => united(args.iter_mut().skip(1), schema),
            "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array" => {
                united(args, schema)
            }
            name if name.starts_with("array_") => united(args, schema),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

pub(super) fn keep_in_plan(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    match &mut plan {
        LogicalPlan::Union(union) => in_union(union)?,
        LogicalPlan::Values(values) => return in_values(values).map(|new| new.unwrap_or(plan)),
        // These are the keys of an INTERSECT or an EXCEPT.
        LogicalPlan::Join(join) => {
            for (left, right) in &mut join.on {
                let types =
                    [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
                if let Some(float) = float_among(&types) {
                    convert(left, &types[0], &float);
                    convert(right, &types[1], &float);
                }
            }
        }
        _ => {}
    }
    Ok(plan)
}

/// Text that is compared with a number is read as one. As a decimal like the other operand,
/// `'1.54' > 1.5` would be false.
fn compared<'e>(operands: impl IntoIterator<Item = &'e mut Expr>, schema: &DFSchema) -> Result<()> {
    unify(operands, schema, |operand, own| match operand {
        Expr::Literal(..) => own,
        _ if own.is_string() => DataType::Float64,
        _ => own,
    })
}

fn united<'e>(values: impl IntoIterator<Item = &'e mut Expr>, schema: &DFSchema) -> Result<()> {
    unify(values, schema, |_, own| own)
}

fn unify<'e>(
    values: impl IntoIterator<Item = &'e mut Expr>,
    schema: &DFSchema,
    counts_as: impl Fn(&Expr, DataType) -> DataType,
) -> Result<()> {
    let values = Vec::from_iter(values);
    let types = values.iter().map(|value| Ok(counts_as(value, value.get_type(schema)?)));
    let types: Vec<_> = types.collect::<Result<_>>()?;
    if let Some(float) = float_among(&types) {
        values.into_iter().zip(&types).for_each(|(value, own)| convert(value, own, &float));
    }
    Ok(())
}

fn compared_with_rows(value: &mut Expr, rows: &mut Subquery, schema: &DFSchema) -> Result<()> {
    let [column] = &rows.subquery.schema().fields()[..] else { return Ok(()) };
    let types = [value.get_type(schema)?, column.data_type().clone()];
    let float = float_among(&types);
    float.iter().for_each(|float| convert(value, &types[0], float));
    convert_columns(&mut rows.subquery, &[float])
}

fn in_union(union: &mut Union) -> Result<()> {
    // The union's own schema is that of its first input before coercion.
    let schemas = || union.inputs.iter().map(|input| input.schema()).chain([&union.schema]);
    let types = |at| Vec::from_iter(schemas().map(|schema| schema.field(at).data_type().clone()));
    let floats: Vec<_> =
        (0..union.schema.fields().len()).map(|at| float_among(&types(at))).collect();
    if floats.iter().any(Option::is_some) {
        union.schema = with_floats(&union.schema, &floats)?.into();
        union.inputs.iter_mut().try_for_each(|input| convert_columns(input, &floats))?;
    }
    Ok(())
}

/// The binder has already cast the cells. A cast that the query wrote stands inside a label.
fn in_values(values: &mut Values) -> Result<Option<LogicalPlan>> {
    let (nothing, mut is_changed) = (DFSchema::empty(), false);
    for (at, field) in values.schema.fields().iter().enumerate() {
        if !base_type(field.data_type()).is_decimal() {
            continue;
        }
        let mut cells: Vec<_> = values.values.iter_mut().map(|row| &mut row[at]).collect();
        let is_float =
            |value: &Expr| value.get_type(&nothing).is_ok_and(|it| base_type(&it).is_floating());
        for cell in &mut cells {
            if let Expr::Cast(Cast { expr: written, .. }) = cell
                && is_float(written)
            {
                **cell = take(written);
            }
        }
        is_changed |= cells.iter().any(|cell| is_float(cell));
        united(cells, &nothing)?;
    }
    is_changed.then(|| LogicalPlanBuilder::values(take(&mut values.values))?.build()).transpose()
}

/// The widest float among the types or their elements, if there is a decimal too.
fn float_among(types: &[DataType]) -> Option<DataType> {
    let elements = || types.iter().map(base_type);
    let floats = elements().filter(DataType::is_floating);
    floats.max_by_key(DataType::primitive_width).filter(|_| elements().any(|it| it.is_decimal()))
}

/// The type with the float in place of its decimals, if it has any.
fn with_float(own: &DataType, float: &DataType) -> Option<DataType> {
    base_type(own).is_decimal().then(|| coerced_type_with_base_type_only(own, float, None))
}

fn convert(value: &mut Expr, own: &DataType, float: &DataType) {
    if let Some(target) = with_float(own, float) {
        *value = cast(take(value), target);
    }
}

fn convert_columns(plan: &mut Arc<LogicalPlan>, floats: &[Option<DataType>]) -> Result<()> {
    if floats.iter().any(Option::is_some) {
        let schema = with_floats(plan.schema(), floats)?;
        *plan = coerce_plan_expr_for_schema(LogicalPlan::clone(plan), &schema)?.into();
    }
    Ok(())
}

fn with_floats(schema: &DFSchema, floats: &[Option<DataType>]) -> Result<DFSchema> {
    let fields = schema.iter().zip(floats).map(|((table, field), float)| {
        let own = field.data_type();
        let target = float.as_ref().and_then(|float| with_float(own, float)).unwrap_or(own.clone());
        (table.cloned(), Field::clone(field).with_data_type(target).into())
    });
    DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())
}
