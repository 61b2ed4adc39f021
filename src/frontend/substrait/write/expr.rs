//! Expressions.

use serde_json::{Value as Json, json};

use super::{Writer, position};
use crate::Result;
use crate::frontend::substrait::names::{COMPARISONS, theirs};
use crate::frontend::substrait::unsupported;
use crate::optimizer::normalize::tree::scalar::equal;
use crate::plan::{ColumnId, DataType, Expr, Literal, SortKey};

impl Writer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, columns: &[ColumnId]) -> Result<Json> {
        let name = match expr {
            Expr::Column(column) => return field(columns, *column),
            Expr::Literal(literal) => return Ok(self.literal(literal)),
            Expr::InList(value, list) => {
                let (value, options) = (self.expr(value, columns)?, self.all(list, columns)?);
                return Ok(json!({"singularOrList": {"value": value, "options": options}}));
            }
            Expr::Cast(value, to) => return self.cast(value, to, "THROW_EXCEPTION", columns),
            Expr::Call { function, args, data_type, .. } => match (&**function, &args[..]) {
                ("try_cast", [value]) => {
                    return self.cast(value, data_type, "RETURN_NULL", columns);
                }
                ("case", arms) => return self.case(None, arms, data_type, columns),
                ("case of", [value, arms @ ..]) => {
                    return self.case(Some(value), arms, data_type, columns);
                }
                _ if let Some(number @ 1..) = expr.parameter_number() => {
                    let data_type = self.data_type(data_type, true);
                    return Ok(
                        json!({"dynamicParameter": {"parameterReference": number - 1, "type": data_type}}),
                    );
                }
                (name, _) => theirs(name),
            },
            Expr::Compare(comparison, ..) => COMPARISONS[*comparison as usize].1,
            Expr::And(_) => "and",
            Expr::Or(_) => "or",
            Expr::Not(_) => "not",
            Expr::IsNull(_) => "is_null",
        };
        let known = &self.plan.columns;
        let types: Vec<_> = expr.operands().map(|operand| operand.data_type(known)).collect();
        let args = self.all(expr.operands(), columns)?;
        Ok(self.function(name, args, &types, &expr.data_type(known)))
    }

    pub(super) fn all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        columns: &[ColumnId],
    ) -> Result<Vec<Json>> {
        exprs.into_iter().map(|expr| self.expr(expr, columns)).collect()
    }

    pub(super) fn arguments(&mut self, args: &[Expr], columns: &[ColumnId]) -> Result<Json> {
        self.all(args, columns).map(as_arguments)
    }

    pub(super) fn function(
        &mut self,
        name: &str,
        args: Vec<Json>,
        types: &[DataType],
        result: &DataType,
    ) -> Json {
        let anchor = self.extensions.function(name, types);
        let mut call =
            json!({"functionReference": anchor, "outputType": self.data_type(result, true)});
        call["arguments"] = as_arguments(args);
        Json::from_iter([("scalarFunction", call)])
    }

    fn cast(
        &mut self,
        value: &Expr,
        to: &DataType,
        on_failure: &str,
        columns: &[ColumnId],
    ) -> Result<Json> {
        Ok(json!({"cast": {
            "input": self.expr(value, columns)?,
            "type": self.data_type(to, true),
            "failureBehavior": format!("FAILURE_BEHAVIOR_{on_failure}"),
        }}))
    }

    fn case(
        &mut self,
        value: Option<&Expr>,
        arms: &[Expr],
        result: &DataType,
        columns: &[ColumnId],
    ) -> Result<Json> {
        let (arms, default) = arms.as_chunks();
        let null = Expr::Literal(Literal::null(result.clone()));
        let default = self.expr(default.first().unwrap_or(&null), columns)?;
        let is_switch =
            arms.iter().all(|[test, _]| matches!(test, Expr::Literal(it) if !it.is_null()));
        let mut ifs = Vec::new();
        for [test, result] in arms {
            let test = match value {
                None => self.expr(test, columns)?,
                Some(_) if is_switch => self.expr(test, columns)?["literal"].take(),
                Some(value) if value.is_volatile() => {
                    return Err(unsupported("writing this CASE on a volatile value"));
                }
                Some(value) => self.expr(&equal(value.clone(), test.clone()), columns)?,
            };
            ifs.push(json!({"if": test, "then": self.expr(result, columns)?}));
        }
        Ok(match value.filter(|_| is_switch) {
            Some(value) => {
                json!({"switchExpression": {"match": self.expr(value, columns)?, "ifs": ifs, "else": default}})
            }
            None => json!({"ifThen": {"ifs": ifs, "else": default}}),
        })
    }
}

fn as_arguments(values: Vec<Json>) -> Json {
    values.into_iter().map(|value| Json::from_iter([("value", value)])).collect()
}

pub(super) fn field_reference(columns: &[ColumnId], column: ColumnId) -> Result<Json> {
    let position = position(columns, column)?;
    Ok(json!({"directReference": {"structField": {"field": position}}, "rootReference": {}}))
}

pub(super) fn field(columns: &[ColumnId], column: ColumnId) -> Result<Json> {
    Ok(json!({"selection": field_reference(columns, column)?}))
}

pub(super) fn sorts(columns: &[ColumnId], order: &[SortKey]) -> Result<Vec<Json>> {
    let sort = |key: &SortKey| {
        let direction = if key.descending { "DESC" } else { "ASC" };
        let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
        let direction = format!("SORT_DIRECTION_{direction}_NULLS_{nulls}");
        Ok(json!({"expr": field(columns, key.column)?, "direction": direction}))
    };
    order.iter().map(sort).collect()
}
