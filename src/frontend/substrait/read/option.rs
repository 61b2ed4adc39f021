//! The behaviours that a call asks for.

use ::substrait::proto::FunctionOption;

use super::expr::Place;
use super::function::Name;
use super::{Reader, unsupported};
use crate::Result;
use crate::optimizer::normalize::tree::scalar::{equal, not};
use crate::plan::{DataType, Expr};

/// Each option of a call, with the first of its preferences that we have.
pub(super) struct Options(Vec<(String, &'static str)>);

impl Options {
    pub fn choose(function: &str, options: &[FunctionOption], args: &[DataType]) -> Result<Self> {
        let has_floats = args.iter().any(is_float);
        let choose = |FunctionOption { name, preference }: &FunctionOption| {
            let name = name.to_lowercase();
            let ours: &[&str] = match (name.as_str(), function) {
                ("on_division_by_zero", _) if has_floats => &["ERROR", "NULL", "IEEE"],
                ("on_division_by_zero", _) | ("on_domain_error", "modulus") => &["ERROR", "NULL"],
                ("on_domain_error", "divide" | "asin" | "acos" | "atan2") if has_floats => {
                    &["ERROR", "NAN"]
                }
                ("overflow" | "on_domain_error", _) => &["ERROR"],
                ("rounding", "round") => &["TIE_AWAY_FROM_ZERO"],
                ("rounding", _) => &["TIE_TO_EVEN"],
                ("division_type", _) => &["TRUNCATE"],
                ("case_sensitivity", "like") => &["CASE_SENSITIVE", "CASE_INSENSITIVE"],
                ("case_sensitivity", _) => &["CASE_SENSITIVE"],
                ("char_set", _) => &["UTF8"],
                ("null_handling", "concat") => &["ACCEPT_NULLS", "IGNORE_NULLS"],
                ("negative_start", _) => &["LEFT_OF_BEGINNING"],
                ("distribution", _) => &["SAMPLE", "POPULATION"],
                ("ignore_nulls", "any_value") => &["TRUE", "FALSE"],
                _ => &[],
            };
            let known = |wanted: &String| ours.iter().find(|it| it.eq_ignore_ascii_case(wanted));
            match preference.iter().find_map(known) {
                Some(chosen) => Ok((name, *chosen)),
                None => Err(unsupported(format_args!(
                    "the option `{name}` = `{}`",
                    preference.join(" or ")
                ))),
            }
        };
        options.iter().map(choose).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, chosen)| *chosen)
    }
}

impl Reader<'_> {
    /// A scalar call that behaves as its options say.
    pub(super) fn with_options(
        &mut self,
        mut name: Name,
        options: &Options,
        mut args: Vec<Expr>,
        declared: Option<DataType>,
        place: &mut Place,
    ) -> Result<Expr> {
        if options.get("case_sensitivity") == Some("CASE_INSENSITIVE") {
            name.text = "ilike";
        }
        // That is what DataFusion's function of this name does.
        if options.get("null_handling") == Some("IGNORE_NULLS") {
            (name.text, name.is_standard) = ("concat", false);
        }
        let on_domain_error = options.get("on_domain_error");
        let on_zero = if name.stem() == "modulus" {
            on_domain_error
        } else {
            options.get("on_division_by_zero")
        };
        if let (Some(on_zero), [_, divisor]) = (on_zero, &mut args[..])
            && let data_type = self.type_of(divisor)
            && (on_zero == "NULL" || (on_zero == "ERROR" && is_float(&data_type)))
        {
            let is_zero =
                equal(self.again(divisor, place)?, self.cast(0.into(), data_type.clone())?);
            *divisor = match on_zero {
                "NULL" => Expr::call("case", vec![not(is_zero), divisor.clone()], data_type),
                _ => failing_if(is_zero, "division by zero", divisor.clone(), data_type),
            };
        }
        let mut value = self.apply(name, args, declared, place)?;
        let data_type = self.type_of(&value);
        if on_domain_error != Some("ERROR") || !is_float(&data_type) {
            return Ok(value);
        }
        let is_nan = Expr::call("isnan", vec![self.again(&mut value, place)?], DataType::Boolean);
        Ok(failing_if(is_nan, &format!("outside the domain of {}", name.stem()), value, data_type))
    }
}

/// Floats never fail by themselves, but the cast of a text to one does, and quotes it.
fn failing_if(condition: Expr, cause: &str, value: Expr, data_type: DataType) -> Expr {
    let cause = Expr::call("case", vec![condition, cause.into()], DataType::Varchar);
    Expr::call("coalesce", vec![Expr::Cast(cause.into(), data_type.clone()), value], data_type)
}

fn is_float(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Real | DataType::Double)
}
