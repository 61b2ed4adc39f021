//! Finds one type for values of several, where DataFusion's choice would lose some of them.
//!
//! Where a float meets a decimal, it would make the float a `DECIMAL(30, 15)`. Then `1e-20 > 0.0` is
//! false, and NaN or `1e20` fails the query. For timestamps, see [`far`]. Its own coercion, which
//! follows, finds nothing left to do.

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

use super::far;

#[derive(Clone, Copy)]
pub(super) struct Mixed {
    pub is_far: bool,
}

impl Mixed {
    pub fn in_expr(self, expr: &mut Expr, schema: &DFSchema) -> Result<()> {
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
                self.compared_with_rows(expr, subquery, schema)
            }
            Expr::Case(case) => {
                if let Some(value) = &mut case.expr {
                    let candidates = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                    compared(candidates.chain([&mut **value]), schema)?;
                }
                let results = case.when_then_expr.iter_mut().map(|(_, then)| then);
                self.united(results.chain(&mut case.else_expr).map(|result| &mut **result), schema)
            }
            Expr::ScalarFunction(ScalarFunction { func, args }) => match func.name() {
                "nvl2" => self.united(args.iter_mut().skip(1), schema),
                "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array" => {
                    self.united(args, schema)
                }
                name if name.starts_with("array_") => {
                    unify(args, schema, |_, own| own, float_among)
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub fn in_plan(self, mut plan: LogicalPlan) -> Result<LogicalPlan> {
        match &mut plan {
            LogicalPlan::Union(union) => self.in_union(union)?,
            LogicalPlan::Values(values) => {
                return self.in_values(values).map(|new| new.unwrap_or(plan));
            }
            // These are the keys of an INTERSECT or an EXCEPT.
            LogicalPlan::Join(join) => {
                for (left, right) in &mut join.on {
                    let types =
                        [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
                    if let Some(common) = self.common(&types) {
                        convert(left, &types[0], &common);
                        convert(right, &types[1], &common);
                    }
                }
            }
            _ => {}
        }
        Ok(plan)
    }

    fn united<'e>(
        self,
        values: impl IntoIterator<Item = &'e mut Expr>,
        schema: &DFSchema,
    ) -> Result<()> {
        unify(values, schema, |_, own| own, |types| self.common(types))
    }

    fn compared_with_rows(
        self,
        value: &mut Expr,
        rows: &mut Subquery,
        schema: &DFSchema,
    ) -> Result<()> {
        let [column] = &rows.subquery.schema().fields()[..] else { return Ok(()) };
        let types = [value.get_type(schema)?, column.data_type().clone()];
        let common = self.common(&types);
        common.iter().for_each(|common| convert(value, &types[0], common));
        convert_columns(&mut rows.subquery, &[common])
    }

    fn in_union(self, union: &mut Union) -> Result<()> {
        // The union's own schema is that of its first input before coercion.
        let schemas = || union.inputs.iter().map(|input| input.schema()).chain([&union.schema]);
        let types =
            |at| Vec::from_iter(schemas().map(|schema| schema.field(at).data_type().clone()));
        let commons: Vec<_> =
            (0..union.schema.fields().len()).map(|at| self.common(&types(at))).collect();
        if commons.iter().any(Option::is_some) {
            union.schema = with_commons(&union.schema, &commons)?.into();
            union.inputs.iter_mut().try_for_each(|input| convert_columns(input, &commons))?;
        }
        Ok(())
    }

    /// The binder has already cast the cells. A cast that the query wrote stands inside a label.
    fn in_values(self, values: &mut Values) -> Result<Option<LogicalPlan>> {
        let (nothing, mut is_changed) = (DFSchema::empty(), false);
        for (at, field) in values.schema.fields().iter().enumerate() {
            let mut cells: Vec<_> = values.values.iter_mut().map(|row| &mut row[at]).collect();
            let is_decimal = base_type(field.data_type()).is_decimal();
            for cell in cells.iter_mut().filter(|_| is_decimal) {
                if let Expr::Cast(Cast { expr: written, .. }) = cell
                    && written.get_type(&nothing).is_ok_and(|it| base_type(&it).is_floating())
                {
                    **cell = take(written);
                }
            }
            let differs = |own: DataType| !own.is_null() && own != *field.data_type();
            if cells.iter().any(|cell| cell.get_type(&nothing).is_ok_and(differs)) {
                is_changed = true;
                self.united(cells, &nothing)?;
            }
        }
        is_changed
            .then(|| LogicalPlanBuilder::values(take(&mut values.values))?.build())
            .transpose()
    }

    fn common(self, types: &[DataType]) -> Option<DataType> {
        float_among(types).or_else(|| self.is_far.then(|| far::timestamp_among(types))?)
    }
}

/// Text that is compared with a number is read as one. As a decimal like the other operand,
/// `'1.54' > 1.5` would be false.
fn compared<'e>(operands: impl IntoIterator<Item = &'e mut Expr>, schema: &DFSchema) -> Result<()> {
    let counts_as = |operand: &Expr, own: DataType| match operand {
        Expr::Literal(..) => own,
        _ if own.is_string() => DataType::Float64,
        _ => own,
    };
    unify(operands, schema, counts_as, float_among)
}

fn unify<'e>(
    values: impl IntoIterator<Item = &'e mut Expr>,
    schema: &DFSchema,
    counts_as: impl Fn(&Expr, DataType) -> DataType,
    common: impl Fn(&[DataType]) -> Option<DataType>,
) -> Result<()> {
    let values = Vec::from_iter(values);
    let types = values.iter().map(|value| Ok(counts_as(value, value.get_type(schema)?)));
    let types: Vec<_> = types.collect::<Result<_>>()?;
    if let Some(common) = common(&types) {
        values.into_iter().zip(&types).for_each(|(value, own)| convert(value, own, &common));
    }
    Ok(())
}

/// The widest float among the types or their elements, if there is a decimal too.
fn float_among(types: &[DataType]) -> Option<DataType> {
    let elements = || types.iter().map(base_type);
    let floats = elements().filter(DataType::is_floating);
    floats.max_by_key(DataType::primitive_width).filter(|_| elements().any(|it| it.is_decimal()))
}

/// The type with `common` in place of its elements, if those give way to it.
fn with_common(own: &DataType, common: &DataType) -> Option<DataType> {
    let gives_way = match base_type(own) {
        element if common.is_floating() => element.is_decimal(),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => true,
        element => element.is_string(),
    };
    gives_way.then(|| coerced_type_with_base_type_only(own, common, None))
}

fn convert(value: &mut Expr, own: &DataType, common: &DataType) {
    if let Some(target) = with_common(own, common) {
        *value = cast(take(value), target);
    }
}

fn convert_columns(plan: &mut Arc<LogicalPlan>, commons: &[Option<DataType>]) -> Result<()> {
    if commons.iter().any(Option::is_some) {
        let schema = with_commons(plan.schema(), commons)?;
        *plan = coerce_plan_expr_for_schema(LogicalPlan::clone(plan), &schema)?.into();
    }
    Ok(())
}

fn with_commons(schema: &DFSchema, commons: &[Option<DataType>]) -> Result<DFSchema> {
    let fields = schema.iter().zip(commons).map(|((table, field), common)| {
        let own = field.data_type();
        let target =
            common.as_ref().and_then(|common| with_common(own, common)).unwrap_or(own.clone());
        (table.cloned(), Field::clone(field).with_data_type(target).into())
    });
    DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())
}
