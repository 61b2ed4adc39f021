//! Our expressions as DataFusion's, and back.
//!
//! What has no variant of its own in [`Expr`] is a call:
//!
//! | Name | Arguments |
//! | --- | --- |
//! | `+`, `-`, `*`, `/`, `%`, `\|\|`, `&`, `~` and other operators | left, right |
//! | `negate`, `is true`, `is false`, `try_cast` | the value |
//! | `like`, `ilike` | text and pattern, in which a backslash escapes |
//! | `case` | conditions and results in turn, then any default |
//! | `case of` | the value, then candidates and results in turn, then any default |
//! | any other | those of DataFusion's function of that name |
//!
//! A negated form, such as `NOT LIKE` or `IS NOT NULL`, is an [`Expr::Not`] of the plain one.

mod export;
mod import;
mod pattern;

use datafusion::arrow::datatypes::{DataType as Arrow, Field, FieldRef};
use datafusion::logical_expr::type_coercion::binary::BinaryTypeCoercer;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Operator, ReturnFieldArgs, ScalarUDF};
pub(crate) use export::to_datafusion;
#[cfg(feature = "execute")]
pub(crate) use export::window_function;
pub(crate) use import::{Scope, from_datafusion};

use super::types::{to_arrow, to_scalar};
use crate::Result;
use crate::frontend::sql::refused;
use crate::plan::{Columns, Comparison, Expr};

const COMPARISONS: [(Comparison, Operator); 7] = [
    (Comparison::Equal, Operator::Eq),
    (Comparison::NotEqual, Operator::NotEq),
    (Comparison::Less, Operator::Lt),
    (Comparison::LessOrEqual, Operator::LtEq),
    (Comparison::Greater, Operator::Gt),
    (Comparison::GreaterOrEqual, Operator::GtEq),
    (Comparison::NotDistinct, Operator::IsNotDistinctFrom),
];

/// The other binary operators that DataFusion can evaluate.
const OPERATORS: [(&str, Operator); 19] = [
    ("+", Operator::Plus),
    ("-", Operator::Minus),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Modulo),
    ("||", Operator::StringConcat),
    ("&", Operator::BitwiseAnd),
    ("|", Operator::BitwiseOr),
    ("#", Operator::BitwiseXor),
    ("<<", Operator::BitwiseShiftLeft),
    (">>", Operator::BitwiseShiftRight),
    ("~", Operator::RegexMatch),
    ("~*", Operator::RegexIMatch),
    ("!~", Operator::RegexNotMatch),
    ("!~*", Operator::RegexNotIMatch),
    ("~~", Operator::LikeMatch),
    ("~~*", Operator::ILikeMatch),
    ("!~~", Operator::NotLikeMatch),
    ("!~~*", Operator::NotILikeMatch),
];

/// The comparison that an operator is, if any.
pub(crate) fn comparison_of(operator: Operator) -> Option<Comparison> {
    COMPARISONS.iter().find(|(_, known)| *known == operator).map(|(comparison, _)| *comparison)
}

/// The type that an operator or a function gives for these arguments.
#[cfg(feature = "cli")]
pub(crate) fn result_type(
    name: &str,
    args: &[Expr],
    columns: &Columns,
    functions: &dyn datafusion::execution::FunctionRegistry,
) -> Result<crate::plan::DataType> {
    let signature = match (OPERATORS.iter().find(|(known, _)| *known == name), args.try_into()) {
        (Some(&(_, operator)), Ok(pair)) => Signature::of_operator(operator, pair, columns)?,
        _ => {
            let function = functions.udf(name).map_err(|_| export::unknown(name))?;
            Signature::of_function(&function, args, columns)?
        }
    };
    super::types::from_arrow(&signature.result)
}

/// The Arrow types that a function takes and gives in one call.
struct Signature {
    args: Vec<Arrow>,
    result: Arrow,
}

impl Signature {
    fn of_operator(
        operator: Operator,
        [left, right]: &[Expr; 2],
        columns: &Columns,
    ) -> Result<Self> {
        let (left, right) = (arrow_type(left, columns)?, arrow_type(right, columns)?);
        let coercer = BinaryTypeCoercer::new(&left, &operator, &right);
        let args = coercer.get_input_types().map_err(refused)?;
        Ok(Self {
            args: <[Arrow; 2]>::from(args).into(),
            result: coercer.get_result_type().map_err(refused)?,
        })
    }

    fn of_function(function: &ScalarUDF, args: &[Expr], columns: &Columns) -> Result<Self> {
        let mut given = fields(args, columns)?;
        // Only an exact match of its format keeps it from converting a timestamp to nanoseconds.
        if let ("to_char", [_, format]) = (function.name(), &mut given[..]) {
            *format = Field::new("", Arrow::Utf8, true).into();
        }
        let fields = fields_with_udf(&given, function).map_err(refused)?;
        let constant = |arg: &Expr| match arg {
            Expr::Literal(literal) => to_scalar(literal).map(Some),
            _ => Ok(None),
        };
        let constants = args.iter().map(constant).collect::<Result<Vec<_>>>()?;
        let scalar_arguments = &constants.iter().map(Option::as_ref).collect::<Vec<_>>();
        let result = function
            .return_field_from_args(ReturnFieldArgs { arg_fields: &fields, scalar_arguments })
            .map_err(refused)?;
        let args = fields.iter().map(|field| field.data_type().clone()).collect();
        Ok(Self { args, result: result.data_type().clone() })
    }
}

fn fields(args: &[Expr], columns: &Columns) -> Result<Vec<FieldRef>> {
    args.iter().map(|arg| Ok(Field::new("", arrow_type(arg, columns)?, true).into())).collect()
}

fn arrow_type(expr: &Expr, columns: &Columns) -> Result<Arrow> {
    to_arrow(&expr.data_type(columns))
}
