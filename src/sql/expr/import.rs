//! DataFusion's expressions as ours.

use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Case, Expr as Df, Like, Operator, Volatility};

use super::{OPERATORS, Signature, comparison_of};
use crate::plan::{Columns, Comparison, DataType, Expr};
use crate::sql::tree::scalar::{call, cast};
use crate::sql::types::{from_arrow, from_scalar};
use crate::{Error, ErrorKind, Result};

/// What an expression can refer to.
pub(crate) trait Scope {
    /// The columns of the plan.
    fn columns(&self) -> &Columns;

    /// A form of the value that may be evaluated twice. Only a volatile one needs another.
    fn once(&mut self, value: Expr) -> Expr {
        value
    }

    /// The value of what depends on its place in the query: a column, a subquery, a parameter.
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
            Df::Like(like) => {
                self.like(if like.case_insensitive { "ilike" } else { "like" }, like)?
            }
            Df::SimilarTo(like) => self.like("similar to", like)?,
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
                call("negate", value.data_type(self.scope.columns()), vec![value])
            }
            Df::Between(between) => {
                let value = self.expr(&between.expr)?;
                let value = self.scope.once(value);
                let low =
                    value.clone().compare(Comparison::GreaterOrEqual, self.expr(&between.low)?);
                let high = value.compare(Comparison::LessOrEqual, self.expr(&between.high)?);
                negated(between.negated, Expr::And(vec![low, high]))
            }
            Df::InList(list) => negated(
                list.negated,
                Expr::InList(self.expr(&list.expr)?.into(), self.all(&list.list)?),
            ),
            Df::Case(case) => self.case(case)?,
            Df::Cast(to) => {
                let value = self.expr(&to.expr)?;
                cast(value, from_arrow(to.field.data_type())?, self.scope.columns())
            }
            Df::TryCast(cast) => {
                call("try_cast", from_arrow(cast.field.data_type())?, vec![self.expr(&cast.expr)?])
            }
            Df::ScalarFunction(function) => self.function(function)?,
            other => self.scope.resolve(other)?,
        })
    }

    fn all(&mut self, exprs: &[Df]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// A bare NULL is a valid condition, but has no type.
    fn condition(&mut self, expr: &Df) -> Result<Expr> {
        let condition = self.expr(expr)?;
        Ok(cast(condition, DataType::Boolean, self.scope.columns()))
    }

    fn test(&mut self, name: &str, value: &Df) -> Result<Expr> {
        Ok(call(name, DataType::Boolean, vec![self.condition(value)?]))
    }

    fn binary(&mut self, binary: &BinaryExpr) -> Result<Expr> {
        let operator = match binary.op {
            Operator::And => return Ok(Expr::And(self.chain(binary)?)),
            Operator::Or => return Ok(any(self.chain(binary)?)),
            Operator::IsDistinctFrom => Operator::IsNotDistinctFrom,
            other => other,
        };
        let args = [self.expr(&binary.left)?, self.expr(&binary.right)?];
        if let Some(comparison) = comparison_of(operator) {
            // The type that the binder noted for an outer column may predate the coercion of a union.
            let common = from_arrow(
                &Signature::of_operator(operator, &args, self.scope.columns())?.args[0],
            )?;
            let [left, right] = args.map(|arg| cast(arg, common.clone(), self.scope.columns()));
            return Ok(negated(operator != binary.op, left.compare(comparison, right)));
        }
        let Some((name, _)) = OPERATORS.iter().find(|(_, known)| *known == operator) else {
            return Err(Error::new(
                ErrorKind::Sql,
                format!("the operator {operator} is not supported"),
            ));
        };
        let signature = Signature::of_operator(operator, &args, self.scope.columns())?;
        Ok(call(name, from_arrow(&signature.result)?, args.into()))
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

    fn like(&mut self, name: &str, like: &Like) -> Result<Expr> {
        let mut args = vec![self.expr(&like.expr)?, self.expr(&like.pattern)?];
        args.extend(like.escape_char.map(|escape| escape.to_string().as_str().into()));
        Ok(negated(like.negated, call(name, DataType::Boolean, args)))
    }

    fn case(&mut self, case: &Case) -> Result<Expr> {
        let mut args = self.all(case.expr.as_deref().map_or(&[], std::slice::from_ref))?;
        for (when, then) in &case.when_then_expr {
            args.push(if case.expr.is_some() { self.expr(when)? } else { self.condition(when)? });
            args.push(self.expr(then)?);
        }
        let Some(data_type) = args.last().map(|result| result.data_type(self.scope.columns()))
        else {
            return Err(Error::new(ErrorKind::Sql, "CASE needs a WHEN"));
        };
        args.extend(case.else_expr.as_deref().map(|default| self.expr(default)).transpose()?);
        if case.expr.is_some() {
            return Ok(call("case of", data_type, args));
        }
        let gives_what_it_tests = |[when, then]: &[Expr; 2]| matches!(when, Expr::Not(test) if matches!(&**test, Expr::IsNull(value) if **value == *then));
        Ok(match args.as_chunks() {
            (arms, [default]) if arms.iter().all(gives_what_it_tests) => {
                let values = arms.iter().map(|[_, then]| then).chain([default]);
                call("coalesce", data_type, values.cloned().collect())
            }
            _ => call("case", data_type, args),
        })
    }

    fn function(&mut self, ScalarFunction { func, args }: &ScalarFunction) -> Result<Expr> {
        let mut args = self.all(args)?;
        if matches!(func.name(), "coalesce" | "nvl") {
            args = args.into_iter().map(|arg| self.scope.once(arg)).collect();
        }
        let signature = Signature::of_function(func, &args, self.scope.columns())?;
        Ok(Expr::Call {
            function: func.name().into(),
            args,
            data_type: from_arrow(&signature.result)?,
            volatile: func.signature().volatility == Volatility::Volatile,
        })
    }
}

fn negated(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { Expr::Not(condition.into()) } else { condition }
}

/// A disjunction, or the `IN` list that it spells out.
fn any(parts: Vec<Expr>) -> Expr {
    let item = |part: &Expr| match part {
        Expr::Compare(Comparison::Equal, value, item) => match (&**value, &**item) {
            (Expr::Column(column), Expr::Literal(_)) => Some((*column, (**item).clone())),
            _ => None,
        },
        _ => None,
    };
    match parts.iter().map(item).collect::<Option<(Vec<_>, Vec<_>)>>() {
        Some((columns, list)) if columns.iter().all(|column| *column == columns[0]) => {
            Expr::InList(Box::new(columns[0].into()), list)
        }
        _ => Expr::Or(parts),
    }
}
