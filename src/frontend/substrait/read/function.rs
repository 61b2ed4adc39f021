//! Scalar functions, and the names of all.

use ::substrait::proto::expression::ScalarFunction;
use ::substrait::proto::extensions::simple_extension_declaration::ExtensionFunction;
use ::substrait::proto::function_argument::ArgType;
use ::substrait::proto::{FunctionArgument, Plan};

use super::arithmetic::with_digits;
use super::coerce::is_number;
use super::expr::Place;
use super::option::Options;
use super::value::retained;
use super::{Reader, malformed, required, unsupported};
use crate::Result;
use crate::frontend::substrait::decimal;
use crate::frontend::substrait::names::{COMPARISONS, OWN_URN, PARTS, ours};
use crate::optimizer::normalize::tree::scalar::{is_null, not, with_backslashes};
use crate::plan::{Comparison, DataType, Expr, Literal, Value};

/// The standard functions that mean what DataFusion's of their name do, or that are respelled.
const UNDERSTOOD: &str = "abs acos add and and_not any_value approx_count_distinct asin atan atan2 avg \
    between bit_length bitwise_and bitwise_or bitwise_xor bool_and bool_or ceil char_length coalesce \
    concat contains cos cosh count cume_dist dense_rank divide ends_with equal exp extract first_value \
    floor gt gte is_distinct_from is_false is_not_distinct_from is_not_false is_not_null is_not_true \
    is_null is_true lag last_value lead left like ln log10 log2 logb lower lpad lt lte ltrim max min \
    modulus multiply negate not not_equal nth_value ntile nullif octet_length or percent_rank power rank \
    repeat replace reverse right round row_number rpad rtrim sin sinh sqrt starts_with std_dev \
    string_agg strpos substring subtract sum sum0 tan tanh trim upper variance xor";

const VOLATILE: [&str; 3] = ["random", "rand", "uuid"];

/// A declared function.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    /// Whether it has a signature, as in `add:i32_i32`, and no extension of a third party has it.
    pub is_standard: bool,
}

impl<'a> Name<'a> {
    pub fn of(function: &'a ExtensionFunction, plan: &Plan) -> Self {
        let mut urns = plan.extension_urns.iter();
        let urn = urns.find(|urn| urn.extension_urn_anchor == function.extension_urn_reference);
        let is_known =
            |urn: &str| urn == OWN_URN || urn.contains("substrait") || urn.contains("functions_");
        let is_standard = function.name.contains(':') && urn.is_none_or(|it| is_known(&it.urn));
        Self { text: &function.name, is_standard }
    }

    /// The name to go by. One that we do not understand keeps its signature, so that no engine
    /// takes it for a function of its own.
    pub fn stem(self) -> &'a str {
        match self.text.split_once(':') {
            Some((stem, _)) if self.is_standard && UNDERSTOOD.split(' ').any(|it| it == stem) => {
                stem
            }
            _ => self.text,
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn name(&self, reference: u32) -> Result<Name<'a>> {
        let name = self.functions.get(&reference).copied();
        name.ok_or_else(|| malformed(format!("function {reference} is not declared")))
    }

    /// The arguments that are values, and those that are words.
    pub(super) fn arguments(
        &mut self,
        arguments: &[FunctionArgument],
        place: &mut Place,
        takes_states: bool,
    ) -> Result<(Vec<Expr>, Vec<String>)> {
        let (mut values, mut words) = (Vec::new(), Vec::new());
        for argument in arguments {
            match required(argument.arg_type.as_ref(), "an argument")? {
                ArgType::Value(value) if takes_states => values.push(self.passed_on(value, place)?),
                ArgType::Value(value) => values.push(self.expr(value, place)?),
                ArgType::Enum(word) => words.push(word.to_uppercase()),
                ArgType::Type(_) => return Err(unsupported("a type as an argument")),
            }
        }
        Ok((values, words))
    }

    pub(super) fn scalar_function(
        &mut self,
        function: &ScalarFunction,
        place: &mut Place,
    ) -> Result<Expr> {
        let name = self.name(function.function_reference)?;
        if let stem @ ("and" | "or") = name.stem() {
            let mut parts = Vec::new();
            for argument in &function.arguments {
                let Some(ArgType::Value(value)) = &argument.arg_type else {
                    return Err(malformed(format!("`{stem}` takes only values")));
                };
                for part in self.chain(stem, value) {
                    parts.push(self.condition(part, place)?);
                }
            }
            return Ok(if stem == "and" { Expr::And(parts) } else { Expr::Or(parts) });
        }
        self.within(format!("`{}`", name.text), |this| {
            let read = |this: &mut Self, place: &mut Place| {
                this.arguments(&function.arguments, place, false)
            };
            let (args, words) = match name.stem() {
                "coalesce" | "nvl" => this.guarded(place, read)?,
                _ => read(this, place)?,
            };
            let declared = function.output_type.as_ref().map(|it| this.data_type(it));
            let declared = match declared {
                // The engine knows types that Substrait's names leave incomplete, such as structs.
                Some(Err(_)) if this.engine.is_some() => None,
                other => other.transpose()?,
            };
            let types: Vec<_> = args.iter().map(|arg| this.type_of(arg)).collect();
            let declared = declared.map(|declared| retained(declared, &types));
            let options = Options::choose(name.stem(), &function.options, &types)?;
            match (name.stem(), &words[..]) {
                ("extract", _) => this.extract(&words, args, declared),
                (_, [word, ..]) => Err(unsupported(format_args!("the argument `{word}`"))),
                _ => this.with_options(name, &options, args, declared, place),
            }
        })
    }

    pub(super) fn apply(
        &mut self,
        name: Name,
        mut args: Vec<Expr>,
        declared: Option<DataType>,
        place: &mut Place,
    ) -> Result<Expr> {
        let stem = name.stem();
        if let Some(condition) = self.predicate(stem, &mut args, place)? {
            return Ok(condition);
        }
        // For these, the engine would round to the type of a decimal argument.
        if name.is_standard
            && declared == Some(DataType::Double)
            && matches!(stem, "sqrt" | "ln" | "log2" | "log10" | "logb")
        {
            args = args
                .into_iter()
                .map(|arg| self.cast(arg, DataType::Double))
                .collect::<Result<_>>()?;
        }
        let function = match (stem, args.len()) {
            ("add" | "subtract" | "multiply" | "divide" | "modulus", 2) => {
                return self.arithmetic(name, args, declared);
            }
            ("negate", 1) if is_number(&self.type_of(&args[0])) => {
                let data_type = self.type_of(&args[0]);
                return Ok(Expr::call("negate", args, data_type));
            }
            ("coalesce" | "nvl", 1..) => {
                for arg in &mut args {
                    self.again(arg, place)?;
                }
                let (args, data_type) = self.alike(args)?;
                return Ok(Expr::call("coalesce", args, data_type));
            }
            // DataFusion's skips NULL.
            ("concat", 1..) if name.is_standard => {
                let first = args.remove(0);
                return Ok(args.into_iter().fold(first, |text, more| {
                    Expr::call("||", vec![text, more], DataType::Varchar)
                }));
            }
            ("logb" | "log", 2) if stem == "logb" || self.is_from_datafusion => {
                args.reverse();
                "log"
            }

            ("power", 2) if declared == Some(DataType::BigInt) && name.is_standard => {
                let args = args.into_iter().map(|arg| self.cast(arg, DataType::BigInt));
                return Ok(Expr::call("power", args.collect::<Result<_>>()?, DataType::BigInt));
            }
            // The result may gain a digit, for which the engine leaves no room.
            ("ceil" | "floor", 1)
                if name.is_standard
                    && let Some((whole, scale)) = decimal::digits(&self.type_of(&args[0])) =>
            {
                args[0] = self.cast(args[0].clone(), with_digits(whole + 1, scale, false))?;
                stem
            }
            ("substring", _) => "substr",
            ("char_length", _) => "character_length",
            ("trim", _) => "btrim",
            _ => ours(stem),
        };
        self.other_function(function, args, declared)
    }

    /// A call that only the engine understands.
    pub(super) fn other_function(
        &self,
        function: &str,
        args: Vec<Expr>,
        declared: Option<DataType>,
    ) -> Result<Expr> {
        let own = self.engine.map(|it| it.scalar_type(function, &args, &self.workspace.columns));
        // DataFusion declares the types of a plan that it has not yet coerced as if it had.
        let data_type = match own.transpose()? {
            Some(own) if self.is_from_datafusion => own,
            own => required(declared.or(own), "the output type")?,
        };
        Ok(Expr::Call {
            function: function.into(),
            args,
            data_type,
            volatile: VOLATILE.contains(&function),
        })
    }

    /// The call as a condition, if it is one that we know.
    fn predicate(
        &mut self,
        name: &str,
        args: &mut [Expr],
        place: &mut Place,
    ) -> Result<Option<Expr>> {
        let take = |arg: &mut Expr| std::mem::replace(arg, false.into());
        let comparison = COMPARISONS.iter().find(|(_, known)| *known == name);
        Ok(Some(match (name, args, comparison) {
            (_, [left, right], Some((comparison, _))) => {
                self.compare(*comparison, take(left), take(right))?
            }
            ("is_distinct_from", [left, right], _) => {
                not(self.compare(Comparison::NotDistinct, take(left), take(right))?)
            }
            ("between", [value, low, high], _) => {
                let copy = self.again(value, place)?;
                let low = self.compare(Comparison::GreaterOrEqual, copy, take(low))?;
                Expr::And(vec![
                    low,
                    self.compare(Comparison::LessOrEqual, take(value), take(high))?,
                ])
            }
            ("not", [value], _) => not(self.boolean(take(value))?),
            ("xor", [left, right], _) => {
                self.boolean(take(left))?.compare(Comparison::NotEqual, self.boolean(take(right))?)
            }
            ("and_not", [left, right], _) => {
                Expr::And(vec![self.boolean(take(left))?, not(self.boolean(take(right))?)])
            }
            ("is_null" | "is_unknown", [value], _) => is_null(take(value)),
            ("is_not_null" | "is_not_unknown", [value], _) => not(is_null(take(value))),
            ("is_true" | "is_false" | "is_not_true" | "is_not_false", [value], _) => {
                let test = Expr::call(
                    ours(&name.replace("_not", "")),
                    vec![self.boolean(take(value))?],
                    DataType::Boolean,
                );
                if name.contains("_not") { not(test) } else { test }
            }
            ("like" | "ilike", [text, pattern, escape @ ..], _) if escape.len() < 2 => {
                let args = vec![
                    self.text(take(text))?,
                    escaped(self.text(take(pattern))?, escape.first())?,
                ];
                Expr::call(name, args, DataType::Boolean)
            }
            _ => return Ok(None),
        }))
    }

    fn extract(
        &self,
        words: &[String],
        mut args: Vec<Expr>,
        declared: Option<DataType>,
    ) -> Result<Expr> {
        let words = words.join(" ");
        let part =
            PARTS.iter().find(|(_, it)| *it == words || it.strip_suffix(" ONE") == Some(&words));
        let Some(&(part, _)) = part else {
            return Err(unsupported(format_args!("extracting `{words}`")));
        };
        args.insert(0, part.into());
        self.other_function("date_part", args, declared)
    }
}

/// The pattern, with a backslash as its escape character.
fn escaped(pattern: Expr, escape: Option<&Expr>) -> Result<Expr> {
    let text = |expr: &Expr| match expr {
        Expr::Literal(Literal { value: Value::Text(text), .. }) => Some(text.clone()),
        _ => None,
    };
    let Some(escape) = escape.filter(|it| !matches!(it, Expr::Literal(it) if it.is_null())) else {
        return Ok(pattern);
    };
    match (text(&pattern), text(escape).and_then(|escape| escape.parse().ok())) {
        (_, Some('\\')) => Ok(pattern),
        (Some(pattern), Some(escape)) => Ok(with_backslashes(&pattern, escape).as_str().into()),
        _ => Err(unsupported("an escape character with a pattern that is not constant")),
    }
}
