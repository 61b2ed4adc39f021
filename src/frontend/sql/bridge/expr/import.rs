//! DataFusion's expressions as ours.

use datafusion::arrow::datatypes::FieldRef;
use datafusion::logical_expr::expr::{Placeholder, ScalarFunction};
use datafusion::logical_expr::{BinaryExpr, Case, Cast, Expr as Df, Like, Operator, Volatility};

use super::pattern::similar_to_regex;
use super::{OPERATORS, Signature, comparison_of};
use crate::Result;
use crate::frontend::sql::bridge::functions::LABEL;
use crate::frontend::sql::bridge::intervals;
use crate::frontend::sql::bridge::types::{from_arrow, from_scalar, moment, to_arrow};
use crate::frontend::sql::{invalid, unsupported};
use crate::optimizer::normalize::tree::scalar::{
    cast, equal, null, with_backslashes, with_plain_zero,
};
use crate::plan::{Columns, Comparison, DataType, Expr, Literal, Value};

/// What an expression can refer to.
pub(crate) trait Scope {
    /// The columns of the plan.
    fn columns(&self) -> &Columns;

    /// A form of the value that may be evaluated twice. Only a volatile one needs another.
    fn once(&mut self, value: Expr) -> Expr;

    /// The value of what depends on its place in the query: a column or a subquery.
    fn resolve(&mut self, expr: &Df) -> Result<Expr>;
}

/// Converts an expression whose types DataFusion has already coerced.
pub(crate) fn from_datafusion(expr: &Df, scope: &mut dyn Scope) -> Result<Expr> {
    Importer { scope }.expr(expr)
}

struct Importer<'a> {
    scope: &'a mut dyn Scope,
}

impl Importer<'_> {
    fn expr(&mut self, expr: &Df) -> Result<Expr> {
        Ok(match expr {
            Df::Alias(alias) => self.expr(&alias.expr)?,
            Df::Literal(value, _) => Expr::Literal(from_scalar(value)?),
            Df::BinaryExpr(binary) => self.binary(binary)?,
            Df::Like(like) => self.like(like)?,
            Df::SimilarTo(like) => {
                let regex = self.respelled(like, similar_to_regex, "SIMILAR TO")?;
                negated(
                    like.negated,
                    Expr::call("~", vec![self.expr(&like.expr)?, regex], DataType::Boolean),
                )
            }
            Df::Not(value) => negated(true, self.condition(value)?),
            Df::IsNull(value) | Df::IsUnknown(value) => Expr::IsNull(self.expr(value)?.into()),
            Df::IsNotNull(value) | Df::IsNotUnknown(value) => {
                negated(true, Expr::IsNull(self.expr(value)?.into()))
            }
            Df::IsTrue(value) => self.test("is true", value)?,
            Df::IsFalse(value) => self.test("is false", value)?,
            Df::IsNotTrue(value) => negated(true, self.test("is true", value)?),
            Df::IsNotFalse(value) => negated(true, self.test("is false", value)?),
            Df::Negative(value) => {
                let value = self.expr(value)?;
                let data_type = value.data_type(self.scope.columns());
                Expr::call("negate", vec![value], data_type)
            }
            Df::Between(between) => {
                let value = self.compared(&between.expr)?;
                let value = self.scope.once(value);
                let low =
                    value.clone().compare(Comparison::GreaterOrEqual, self.compared(&between.low)?);
                let high = value.compare(Comparison::LessOrEqual, self.compared(&between.high)?);
                negated(between.negated, Expr::And(vec![low, high]))
            }
            Df::InList(list) => {
                let items =
                    list.list.iter().map(|item| self.matched(item)).collect::<Result<_>>()?;
                negated(list.negated, Expr::InList(self.matched(&list.expr)?.into(), items))
            }
            Df::Case(case) => self.case(case)?,
            Df::Placeholder(Placeholder { id, field }) => parameter(id, field.as_ref())?,
            Df::Cast(Cast { expr, field }) if let Df::Placeholder(it) = &**expr => {
                parameter(&it.id, Some(field))?
            }
            Df::Cast(to) => {
                let (value, to) = (self.expr(&to.expr)?, to.field.data_type());
                let value = if to.is_temporal() { with_seconds(value) } else { value };
                cast(value, from_arrow(to)?, self.scope.columns())
            }
            Df::TryCast(cast) => Expr::call(
                "try_cast",
                vec![self.expr(&cast.expr)?],
                from_arrow(cast.field.data_type())?,
            ),
            Df::ScalarFunction(function) => self.function(function)?,
            other => self.scope.resolve(other)?,
        })
    }

    fn all(&mut self, exprs: &[Df]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// An operand of a comparison, in a form that DataFusion compares as SQL does.
    fn compared(&mut self, expr: &Df) -> Result<Expr> {
        let value = self.expr(expr)?;
        Ok(match value.data_type(self.scope.columns()) {
            DataType::Timestamp => beyond_timestamps(&value).unwrap_or(value),
            other @ DataType::Other(_) if to_arrow(&other)? == intervals::INTERVAL => {
                Expr::call(intervals::LENGTH, vec![value], from_arrow(&intervals::LENGTH_TYPE)?)
            }
            _ => value,
        })
    }

    fn matched(&mut self, expr: &Df) -> Result<Expr> {
        Ok(with_plain_zero(self.compared(expr)?, self.scope.columns()))
    }

    /// A bare NULL is a valid condition, but has no type.
    fn condition(&mut self, expr: &Df) -> Result<Expr> {
        let condition = self.expr(expr)?;
        Ok(cast(condition, DataType::Boolean, self.scope.columns()))
    }

    fn test(&mut self, name: &str, value: &Df) -> Result<Expr> {
        Ok(Expr::call(name, vec![self.condition(value)?], DataType::Boolean))
    }

    fn binary(&mut self, binary: &BinaryExpr) -> Result<Expr> {
        let operator = match binary.op {
            Operator::And => return Ok(Expr::And(self.chain(binary)?)),
            Operator::Or => return Ok(Expr::Or(self.chain(binary)?)),
            Operator::IsDistinctFrom => Operator::IsNotDistinctFrom,
            other => other,
        };
        if let Some(comparison) = comparison_of(operator) {
            let (left, right) = (self.compared(&binary.left)?, self.compared(&binary.right)?);
            return Ok(negated(operator != binary.op, left.compare(comparison, right)));
        }
        let args = [self.expr(&binary.left)?, self.expr(&binary.right)?];
        let Some((name, _)) = OPERATORS.iter().find(|(_, known)| *known == operator) else {
            return Err(unsupported(format!("the operator {operator}")));
        };
        let signature = Signature::of_operator(operator, &args, self.scope.columns())?;
        Ok(Expr::call(name, args.into(), from_arrow(&signature.result)?))
    }

    /// The operands of a chain of ANDs or of ORs, however it is bracketed.
    fn chain(&mut self, binary: &BinaryExpr) -> Result<Vec<Expr>> {
        let (mut parts, mut pending) = (Vec::new(), vec![&binary.right, &binary.left]);
        while let Some(next) = pending.pop() {
            match &**next {
                Df::BinaryExpr(inner) if inner.op == binary.op => {
                    pending.extend([&inner.right, &inner.left])
                }
                other => match (self.condition(other)?, binary.op) {
                    (Expr::And(inner), Operator::And) => parts.extend(inner),
                    (part, _) => parts.push(part),
                },
            }
        }
        Ok(parts)
    }

    fn like(&mut self, like: &Like) -> Result<Expr> {
        let pattern = match like.escape_char {
            None | Some('\\') => self.expr(&like.pattern)?,
            Some(_) => self.respelled(like, with_backslashes, "ESCAPE")?,
        };
        let name = if like.case_insensitive { "ilike" } else { "like" };
        Ok(negated(
            like.negated,
            Expr::call(name, vec![self.expr(&like.expr)?, pattern], DataType::Boolean),
        ))
    }

    fn respelled(
        &mut self,
        like: &Like,
        respell: fn(&str, char) -> String,
        construct: &str,
    ) -> Result<Expr> {
        match self.expr(&like.pattern)? {
            Expr::Literal(Literal { value: Value::Text(pattern), .. }) => {
                Ok(respell(&pattern, like.escape_char.unwrap_or('\\')).as_str().into())
            }
            _ => Err(unsupported(format!("{construct} with a pattern that is not a string"))),
        }
    }

    fn case(&mut self, case: &Case) -> Result<Expr> {
        let mut args = Vec::from_iter(case.expr.as_deref().map(|it| self.matched(it)).transpose()?);
        for (when, then) in &case.when_then_expr {
            args.push(if case.expr.is_some() {
                self.matched(when)?
            } else {
                self.condition(when)?
            });
            args.push(self.expr(then)?);
        }
        let Some(data_type) = args.last().map(|result| result.data_type(self.scope.columns()))
        else {
            return Err(invalid("CASE needs a WHEN"));
        };
        args.extend(case.else_expr.as_deref().map(|default| self.expr(default)).transpose()?);
        Ok(Expr::call(if case.expr.is_some() { "case of" } else { "case" }, args, data_type))
    }

    fn function(&mut self, ScalarFunction { func, args }: &ScalarFunction) -> Result<Expr> {
        if func.name() == LABEL {
            return self.expr(&args[0]);
        }
        let mut args = self.all(args)?;
        let signature = Signature::of_function(func, &args, self.scope.columns())?;
        let data_type = from_arrow(&signature.result)?;
        let typed = |value, scope: &dyn Scope| cast(value, data_type.clone(), scope.columns());
        // DataFusion cannot evaluate these. It counts on its simplifier to replace them.
        Ok(match func.name() {
            "coalesce" | "nvl" => {
                let once = |arg| {
                    let arg = self.scope.once(arg);
                    typed(arg, self.scope)
                };
                Expr::call("coalesce", args.into_iter().map(once).collect(), data_type.clone())
            }
            "nullif" if !data_type.has_exact_equality() => {
                let value = self.scope.once(args.remove(0));
                let is_equal = equal(value.clone(), args.remove(0));
                Expr::call("case", vec![is_equal, null(data_type.clone()), value], data_type)
            }
            "nvl2" => {
                let test = negated(true, Expr::IsNull(args.remove(0).into()));
                let results = args.into_iter().map(|result| typed(result, self.scope));
                Expr::call("case", [test].into_iter().chain(results).collect(), data_type.clone())
            }
            "arrow_cast" | "cast_to_type" => typed(args.swap_remove(0), self.scope),
            "arrow_try_cast" | "try_cast_to_type" => {
                Expr::call("try_cast", vec![args.swap_remove(0)], data_type)
            }
            name => {
                let volatile = func.signature().volatility == Volatility::Volatile;
                Expr::Call { function: name.into(), args, data_type, volatile }
            }
        })
    }
}

fn parameter(name: &str, field: Option<&FieldRef>) -> Result<Expr> {
    let number = name.strip_prefix('$').and_then(|number| number.parse().ok());
    let number = number.ok_or_else(|| unsupported(format!("the parameter {name}")))?;
    let field = field.ok_or_else(|| invalid(format!("the type of {name} is unknown; cast it")))?;
    Ok(Expr::parameter(number, from_arrow(field.data_type())?))
}

/// DataFusion reads no timestamp that ends with its minutes.
fn with_seconds(value: Expr) -> Expr {
    match &value {
        Expr::Literal(Literal { value: Value::Text(text), .. })
            if text.matches(':').count() == 1 && text.len() == "2000-01-01 00:00".len() =>
        {
            format!("{text}:00").as_str().into()
        }
        _ => value,
    }
}

/// For a constant such as `9999-12-31`, which no timestamp reaches, the last or the first there is.
fn beyond_timestamps(constant: &Expr) -> Option<Expr> {
    let mut spelled = constant;
    while let Expr::Cast(value, _) = spelled {
        spelled = value;
    }
    let Expr::Literal(Literal { value: Value::Text(text), .. }) = spelled else { return None };
    let time = moment(text)?;
    let end = if time.timestamp() < 0 { i64::MIN } else { i64::MAX };
    let end = Literal { value: Value::Integer(end.into()), data_type: DataType::Timestamp };
    time.timestamp_nanos_opt().is_none().then_some(Expr::Literal(end))
}

fn negated(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { Expr::Not(condition.into()) } else { condition }
}
