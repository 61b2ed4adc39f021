//! Expressions.

use ::substrait::proto::expression::cast::FailureBehavior;
use ::substrait::proto::expression::field_reference::{ReferenceType, RootType};
use ::substrait::proto::expression::{
    self, FieldReference, ReferenceSegment, RexType, if_then, reference_segment, switch_expression,
};
use ::substrait::proto::function_argument::ArgType;
use ::substrait::proto::sort_field::{SortDirection, SortKind};
use ::substrait::proto::{
    DynamicParameter, Expression, FunctionArgument, FunctionOption, SortField,
};

use super::extensions::{Standard, standard};
use super::message::new;
use super::{Writer, position};
use crate::Result;
use crate::frontend::substrait::names::{COMPARISONS, PARTS, theirs};
use crate::frontend::substrait::unsupported;
use crate::optimizer::normalize::tree::scalar::equal;
use crate::plan::{ColumnId, DataType, Expr, Literal, SortKey, Value};

/// An expression as a call of a function.
struct Call<'e> {
    name: &'e str,
    standard: Option<Standard>,
    words: Vec<&'static str>,
    args: Vec<Expr>,
}

impl Writer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, columns: &[ColumnId]) -> Result<Expression> {
        let (own, is_nullable) = (expr.data_type(&self.plan.columns), self.is_nullable(expr));
        let rex_type = match expr {
            Expr::Column(column) => return field(columns, *column),
            Expr::Literal(literal) => return Ok(self.literal(literal)),
            Expr::InList(value, list) => {
                let (value, options) = (self.expr(value, columns)?, self.all(list, columns)?);
                RexType::SingularOrList(new!(expression::SingularOrList, value, options).into())
            }
            Expr::Cast(value, to) => {
                let value = self.expr(value, columns)?;
                return Ok(self.cast(value, to, is_nullable, FailureBehavior::ThrowException));
            }
            Expr::Call { function, args, .. }
                if let ("try_cast", [value]) = (&**function, &args[..]) =>
            {
                let value = self.expr(value, columns)?;
                return Ok(self.cast(value, &own, true, FailureBehavior::ReturnNull));
            }
            _ if let Some((value, arms)) = as_case(expr) => self.case(value, arms, own, columns)?,
            _ if let Some(number @ 1..) = expr.parameter_number() => {
                let r#type = Some(self.data_type(&own, true));
                RexType::DynamicParameter(DynamicParameter {
                    r#type,
                    parameter_reference: number - 1,
                })
            }
            _ => {
                let Call { name, standard, words, args } = self.as_call(expr);
                let words = words
                    .into_iter()
                    .map(|it| new!(FunctionArgument, arg_type = ArgType::Enum(it.into())));
                let args =
                    words.chain(self.all(&args, columns)?.into_iter().map(argument)).collect();
                return Ok(self.function(name, standard, args, &own, is_nullable));
            }
        };
        Ok(new!(Expression, rex_type))
    }

    pub(super) fn all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        columns: &[ColumnId],
    ) -> Result<Vec<Expression>> {
        exprs.into_iter().map(|expr| self.expr(expr, columns)).collect()
    }

    /// What the standard derives for the expression as it is written.
    pub(super) fn is_nullable(&self, expr: &Expr) -> bool {
        let mirrored = || expr.operands().any(|operand| self.is_nullable(operand));
        match expr {
            Expr::Column(column) => !self.never_null.contains(column),
            Expr::Literal(literal) => literal.is_null(),
            Expr::Cast(..) | Expr::InList(..) => mirrored(),
            _ if let Some((_, arms)) = as_case(expr) => {
                let (arms, default) = arms.as_chunks();
                arms.iter().any(|[_, it]| self.is_nullable(it))
                    || default.first().is_none_or(|it| self.is_nullable(it))
            }
            _ => {
                self.as_call(expr).standard.is_none_or(|it| it.is_nullable.unwrap_or_else(mirrored))
            }
        }
    }

    fn as_call<'e>(&self, expr: &'e Expr) -> Call<'e> {
        let name = match expr {
            Expr::Call { function, .. } => theirs(function),
            Expr::Compare(comparison, ..) => COMPARISONS[*comparison as usize].1,
            Expr::And(_) => "and",
            Expr::Or(_) => "or",
            Expr::Not(_) => "not",
            _ => "is_null",
        };
        let own = Vec::from_iter(expr.operands().cloned());
        let (theirs, words, args) = match (name, &own[..]) {
            ("date_part", [Expr::Literal(Literal { value: Value::Text(part), .. }), from])
                if let Some((_, words)) =
                    PARTS.iter().find(|it| it.0.eq_ignore_ascii_case(part))
                    && (from.data_type(&self.plan.columns) != DataType::Date
                        || *words == "YEAR"
                        || words.contains(' ')) =>
            {
                let name = if words.contains(' ') { "extract counted" } else { "extract" };
                (name, words.split(' ').collect(), vec![from.clone()])
            }
            ("substr", [text, counts @ ..]) => {
                let counts = counts.iter().map(|count| match count {
                    Expr::Cast(narrow, DataType::BigInt) => Expr::clone(narrow),
                    Expr::Literal(Literal { value: Value::Integer(it), .. })
                        if let Ok(narrow) = i32::try_from(*it) =>
                    {
                        narrow.into()
                    }
                    other => other.clone(),
                });
                ("substring", Vec::new(), [text.clone()].into_iter().chain(counts).collect())
            }
            _ => (name, Vec::new(), own.clone()),
        };
        match standard(theirs, &self.types_of(&args), &expr.data_type(&self.plan.columns)) {
            None => Call { name, standard: None, words: Vec::new(), args: own },
            standard => Call { name: theirs, standard, words, args },
        }
    }

    pub(super) fn types_of(&self, exprs: &[Expr]) -> Vec<DataType> {
        exprs.iter().map(|expr| expr.data_type(&self.plan.columns)).collect()
    }

    /// A call that gives a value of the type `own`.
    pub(super) fn function(
        &mut self,
        name: &str,
        standard: Option<Standard>,
        arguments: Vec<FunctionArgument>,
        own: &DataType,
        is_nullable: bool,
    ) -> Expression {
        let function_reference = self.extensions.function(name, standard.as_ref());
        let result = standard.as_ref().map_or(own, |it| &it.result);
        let output_type = self.data_type(result, is_nullable);
        let mut call = new!(expression::ScalarFunction, function_reference, arguments, output_type);
        if name == "substring" {
            let (name, preference) = ("negative_start".into(), vec!["LEFT_OF_BEGINNING".into()]);
            call.options.push(FunctionOption { name, preference });
        }
        let call = new!(Expression, rex_type = RexType::ScalarFunction(call));
        if result == own {
            call
        } else {
            self.cast(call, own, is_nullable, FailureBehavior::ThrowException)
        }
    }

    pub(super) fn cast(
        &mut self,
        input: Expression,
        to: &DataType,
        is_nullable: bool,
        on_failure: FailureBehavior,
    ) -> Expression {
        let (r#type, failure_behavior) = (self.data_type(to, is_nullable), on_failure as i32);
        let cast = new!(expression::Cast, input, r#type, failure_behavior);
        new!(Expression, rex_type = RexType::Cast(cast.into()))
    }

    fn case(
        &mut self,
        value: Option<&Expr>,
        arms: &[Expr],
        result: DataType,
        columns: &[ColumnId],
    ) -> Result<RexType> {
        let (arms, default) = arms.as_chunks();
        let r#else =
            self.expr(default.first().unwrap_or(&Expr::Literal(Literal::null(result))), columns)?;
        let constant = |[test, _]: &[Expr; 2]| match test {
            Expr::Literal(it)
                if !it.is_null()
                    && let Some(RexType::Literal(it)) = self.literal(it).rex_type =>
            {
                Some(it)
            }
            _ => None,
        };
        let constants: Option<Vec<_>> = arms.iter().map(constant).collect();
        let results = self.all(arms.iter().map(|[_, result]| result), columns)?;
        if let Some((value, constants)) = value.zip(constants) {
            let ifs = constants.into_iter().zip(results);
            let ifs = Vec::from_iter(
                ifs.map(|(r#if, then)| new!(switch_expression::IfValue, r#if, then)),
            );
            let r#match = self.expr(value, columns)?;
            return Ok(RexType::SwitchExpression(
                new!(expression::SwitchExpression, r#match, ifs, r#else).into(),
            ));
        }
        if value.is_some_and(Expr::is_volatile) {
            return Err(unsupported("writing this CASE on a volatile value"));
        }
        let test = |[test, _]: &[Expr; 2]| {
            value.map_or(test.clone(), |it| equal(it.clone(), test.clone()))
        };
        let ifs =
            self.all(&Vec::from_iter(arms.iter().map(test)), columns)?.into_iter().zip(results);
        let ifs = Vec::from_iter(ifs.map(|(r#if, then)| new!(if_then::IfClause, r#if, then)));
        Ok(RexType::IfThen(new!(expression::IfThen, ifs, r#else).into()))
    }
}

/// The value that a `CASE` compares, if any, and its tests and results.
fn as_case(expr: &Expr) -> Option<(Option<&Expr>, &[Expr])> {
    let Expr::Call { function, args, .. } = expr else { return None };
    match (&**function, &args[..]) {
        ("case", arms) => Some((None, arms)),
        ("case of", [value, arms @ ..]) => Some((Some(value), arms)),
        _ => None,
    }
}

pub(super) fn argument(value: Expression) -> FunctionArgument {
    new!(FunctionArgument, arg_type = ArgType::Value(value))
}

pub(super) fn field_reference(columns: &[ColumnId], column: ColumnId) -> Result<FieldReference> {
    let field = new!(reference_segment::StructField, field = position(columns, column)?);
    let reference_type = reference_segment::ReferenceType::StructField(field.into());
    let reference_type = ReferenceType::DirectReference(new!(ReferenceSegment, reference_type));
    Ok(new!(
        FieldReference,
        reference_type,
        root_type = RootType::RootReference(Default::default())
    ))
}

pub(super) fn field(columns: &[ColumnId], column: ColumnId) -> Result<Expression> {
    Ok(new!(Expression, rex_type = RexType::Selection(field_reference(columns, column)?.into())))
}

pub(super) fn fields(columns: &[ColumnId], wanted: &[ColumnId]) -> Result<Vec<Expression>> {
    wanted.iter().map(|column| field(columns, *column)).collect()
}

pub(super) fn sorts(columns: &[ColumnId], order: &[SortKey]) -> Result<Vec<SortField>> {
    let sort = |key: &SortKey| {
        let direction = match (key.descending, key.nulls_first) {
            (false, true) => SortDirection::AscNullsFirst,
            (false, false) => SortDirection::AscNullsLast,
            (true, true) => SortDirection::DescNullsFirst,
            (true, false) => SortDirection::DescNullsLast,
        };
        let sort_kind = SortKind::Direction(direction.into());
        Ok(new!(SortField, expr = field(columns, key.column)?, sort_kind))
    };
    order.iter().map(sort).collect()
}
