//! Lets one operand of an AND or an OR guard the next against an error.
//!
//! DataFusion evaluates both operands on all rows, so `x <> 0 AND 10 / x > 1` would fail.

use std::fmt;
use std::mem::replace;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{and_kleene, or_kleene};
use datafusion::arrow::datatypes::{DataType as Arrow, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::BinaryExpr;

use super::rows::Physical;
use crate::plan::{Columns, DataType, Expr};

/// An expression of the same value, in whose `CASE` tests a NULL also guards what follows it.
pub(super) fn guarded_value(expr: &Expr, columns: &Columns) -> Expr {
    let mut expr = expr.clone();
    guard(&mut expr, columns, false);
    expr
}

/// A condition that is true for the same rows. It may be false where the other is NULL.
pub(super) fn guarded_condition(condition: &Expr, columns: &Columns) -> Expr {
    let mut condition = condition.clone();
    guard(&mut condition, columns, true);
    condition
}

fn guard(expr: &mut Expr, columns: &Columns, is_condition: bool) {
    if !expr.can_fail(columns) {
        return;
    }
    match expr {
        Expr::And(parts) if is_condition => {
            for part in parts {
                guard(part, columns, true);
                *part = Expr::call("is true", vec![replace(part, true.into())], DataType::Boolean);
            }
        }
        Expr::Or(parts) => parts.iter_mut().for_each(|part| guard(part, columns, is_condition)),
        Expr::Call { function, args, .. } if &**function == "case" => {
            let tests = args.len().saturating_sub(1);
            let args = args.iter_mut().enumerate();
            args.for_each(|(at, arg)| guard(arg, columns, at.is_multiple_of(2) && at < tests));
        }
        _ => expr.operands_mut().for_each(|operand| guard(operand, columns, false)),
    }
}

/// An AND or an OR that evaluates its second operand only where the first leaves the result open.
pub(super) fn short_circuit(expr: Physical) -> Result<Transformed<Physical>> {
    Ok(match expr.downcast_ref::<BinaryExpr>() {
        Some(binary) if binary.op().is_logic_operator() => {
            Transformed::yes(Arc::new(ShortCircuit(binary.clone())))
        }
        _ => Transformed::no(expr),
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ShortCircuit(BinaryExpr);

impl PhysicalExpr for ShortCircuit {
    fn data_type(&self, _: &Schema) -> Result<Arrow> {
        Ok(Arrow::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let (rows, is_and) = (batch.num_rows(), *self.0.op() == Operator::And);
        let left = self.0.left().evaluate(batch)?.into_array(rows)?;
        let left = left.as_boolean();
        let mut open = if is_and { left.values().clone() } else { !left.values() };
        if let Some(nulls) = left.nulls() {
            open = &open | &!nulls.inner();
        }
        if open.count_set_bits() == 0 {
            return Ok(ColumnarValue::Array(Arc::new(left.clone())));
        }
        let right = self.0.right().evaluate_selection(batch, &BooleanArray::new(open, None))?;
        let combine = if is_and { and_kleene } else { or_kleene };
        Ok(ColumnarValue::Array(Arc::new(combine(left, right.into_array(rows)?.as_boolean())?)))
    }

    fn children(&self) -> Vec<&Physical> {
        self.0.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Physical>) -> Result<Physical> {
        Ok(Arc::new(Self(BinaryExpr::new(children[0].clone(), *self.0.op(), children[1].clone()))))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_sql(f)
    }
}

impl fmt::Display for ShortCircuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.0)
    }
}
