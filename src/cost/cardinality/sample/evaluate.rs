//! Evaluates a condition on the rows of a sample, a column at a time.
//!
//! Every value is an `f64`: NaN is NULL, 0 and 1 are booleans, and text is a position in a list.
//! That is close enough for an estimate. What it does not know gives `None`.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use chrono::Datelike;

use crate::catalog::{Cells, Sample};
use crate::cost::cardinality::predicate::is_like;
use crate::plan::period::{Period, date};
use crate::plan::{Comparison, DataType, Expr, Scan, Value};

const NULL: f64 = f64::NAN;

/// A condition with more operations would take too long.
const MOST_OPERATIONS: usize = 200;

pub(super) struct Evaluator<'a> {
    pub scan: &'a Scan,
    pub sample: &'a Sample,
}

/// A value for each row, or one for all.
struct Vector<'a> {
    values: Cow<'a, [f64]>,
    texts: Option<Cow<'a, [Arc<str>]>>,
}

impl<'a> Evaluator<'a> {
    /// The value of a condition in each row.
    pub fn results(&self, condition: &Expr) -> Option<Vec<f64>> {
        let mut operations = condition.parts().filter(|part| !matches!(part, Expr::Literal(_)));
        if operations.nth(MOST_OPERATIONS).is_some() {
            return None;
        }
        Some(match &*self.truth(condition)?.values {
            [all] => vec![*all; self.sample.weights.len()],
            each => each.to_vec(),
        })
    }

    fn truth(&self, condition: &Expr) -> Option<Vector<'a>> {
        // One operand that has the value `decisive` settles the result, even beside NULL.
        let connect = |parts: &[Expr], decisive: f64| {
            let both = |a: f64, b: f64| {
                if a == decisive || b == decisive { decisive } else { (a + b) / 2.0 }
            };
            let none = Vector::constant(1.0 - decisive);
            parts.iter().try_fold(none, |all, part| all.zip(&self.truth(part)?, both))
        };
        match condition {
            Expr::And(parts) => connect(parts, 0.0),
            Expr::Or(parts) => connect(parts, 1.0),
            Expr::Not(inner) => self.truth(inner)?.map(|truth| 1.0 - truth),
            test => self.value(test).or_else(|| self.column(&self.spell(test))),
        }
    }

    fn value(&self, expr: &Expr) -> Option<Vector<'a>> {
        if let Some((period, time)) = Period::of(expr) {
            return self.value(time)?.map(|time| period.start(time));
        }
        match expr {
            Expr::Column(_) => self.column(self.name(expr)?),
            Expr::Literal(literal) => match (&literal.value, &literal.data_type) {
                (Value::Null, _) => Some(Vector::constant(NULL)),
                (Value::Text(text), DataType::Varchar) => {
                    Some(Vector { texts: Some(vec![text.clone()].into()), ..Vector::constant(0.0) })
                }
                _ => literal.point().map(Vector::constant),
            },
            Expr::And(_) | Expr::Or(_) | Expr::Not(_) => self.truth(expr),
            Expr::IsNull(value) => {
                Some(self.value(value)?.values.iter().map(|it| it.is_nan().into()).collect())
            }
            Expr::Compare(comparison, left, right) => {
                self.value(left)?.compare(*comparison, &self.value(right)?)
            }
            Expr::InList(value, list) => {
                let value = self.value(value)?;
                if value.texts.is_some() {
                    let mut texts: Vec<&str> = list.iter().map(text).collect::<Option<_>>()?;
                    texts.sort_unstable();
                    return value.measure(|text| texts.binary_search(&text).is_ok().into());
                }
                let mut points: Vec<f64> = list.iter().map(number).collect::<Option<_>>()?;
                points.sort_unstable_by(f64::total_cmp);
                value.map(|it| known(it, points.binary_search_by(|own| own.total_cmp(&it)).is_ok()))
            }
            Expr::Cast(value, data_type) => match (self.value(value)?, data_type) {
                (value, DataType::Varchar) => value.texts.is_some().then_some(value),
                (value, _) if data_type.is_integer() => value.map(f64::trunc),
                (value, _) => value.texts.is_none().then_some(value),
            },
            Expr::Call { volatile: true, .. } => None,
            Expr::Call { function, args, data_type, .. } => {
                let result = self.call(function, args)?;
                if data_type.is_integer() { result.map(f64::trunc) } else { Some(result) }
            }
        }
    }

    fn call(&self, function: &str, args: &[Expr]) -> Option<Vector<'a>> {
        let (first, rest) = args.split_first()?;
        if let ("date_part", [time]) = (function, rest) {
            return date_part(text(first)?, &self.value(time)?);
        }
        let value = self.value(first)?;
        let piece = |skipped: f64, length: f64| {
            value.rewrite(|it| it.chars().skip(skipped as usize).take(length as usize).collect())
        };
        match (function, rest) {
            ("+", [other]) => value.zip(&self.value(other)?, |a, b| a + b),
            ("-", [other]) => value.zip(&self.value(other)?, |a, b| a - b),
            ("*", [other]) => value.zip(&self.value(other)?, |a, b| a * b),
            ("/", [other]) => value.zip(&self.value(other)?, |a, b| a / b),
            ("%", [other]) => value.zip(&self.value(other)?, |a, b| a % b),
            ("negate", []) => value.map(|it| -it),
            ("abs", []) => value.map(f64::abs),
            ("floor", []) => value.map(f64::floor),
            ("ceil", []) => value.map(f64::ceil),
            ("round", []) => value.map(f64::round),
            ("is true", []) => value.map(|it| (it == 1.0).into()),
            ("is false", []) => value.map(|it| (it == 0.0).into()),
            ("coalesce", _) => rest.iter().try_fold(value, |value, next| {
                value.zip(&self.value(next)?, |a, b| if a.is_nan() { b } else { a })
            }),
            ("like", [pattern]) => value.like(text(pattern)?),
            ("ilike", [pattern]) => {
                value.rewrite(str::to_lowercase)?.like(&text(pattern)?.to_lowercase())
            }
            ("starts_with", [start]) => {
                text(start).and_then(|part| value.measure(|it| it.starts_with(part).into()))
            }
            ("ends_with", [end]) => {
                text(end).and_then(|part| value.measure(|it| it.ends_with(part).into()))
            }
            ("character_length", []) => value.measure(|it| it.chars().count() as f64),
            ("lower", []) => value.rewrite(str::to_lowercase),
            ("upper", []) => value.rewrite(str::to_uppercase),
            ("btrim", []) => value.rewrite(|it| it.trim_matches(' ').into()),
            ("left", [length]) => piece(0.0, number(length).filter(|length| *length >= 0.0)?),
            ("substr", [start]) => piece(number(start)? - 1.0, f64::MAX),
            ("substr", [start, length]) => piece(number(start)? - 1.0, number(length)?),
            _ => None,
        }
    }

    fn column(&self, name: &str) -> Option<Vector<'a>> {
        let Cells { values, texts } = self.sample.column(name)?;
        Some(Vector { values: Cow::Borrowed(values), texts: texts.as_deref().map(Cow::Borrowed) })
    }

    fn name(&self, column: &Expr) -> Option<&'a str> {
        let (_, position) =
            self.scan.columns.iter().find(|(id, _)| *column == Expr::Column(*id))?;
        Some(&self.scan.table.columns[*position].name)
    }

    /// The name under which a sample holds the results of a test.
    pub fn spell(&self, expr: &Expr) -> String {
        let head = match expr {
            Expr::Column(_) => return format!("[{}]", self.name(expr).unwrap_or_default()),
            Expr::Literal(literal) => return format!("'{literal}'"),
            Expr::Compare(comparison, ..) => format!("{comparison:?}"),
            Expr::Cast(_, data_type) => data_type.to_string(),
            Expr::Call { function, .. } => function.to_string(),
            Expr::And(_) => "And".into(),
            Expr::Or(_) => "Or".into(),
            Expr::Not(_) => "Not".into(),
            Expr::IsNull(_) => "IsNull".into(),
            Expr::InList(..) => "In".into(),
        };
        format!("{head}({})", Vec::from_iter(expr.operands().map(|it| self.spell(it))).join(", "))
    }
}

impl<'a> Vector<'a> {
    fn constant(value: f64) -> Self {
        [value].into_iter().collect()
    }

    fn map(&self, function: impl Fn(f64) -> f64) -> Option<Self> {
        self.texts.is_none().then(|| self.values.iter().map(|value| function(*value)).collect())
    }

    fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Option<Self> {
        (self.texts.is_none() && other.texts.is_none()).then(|| self.pairs(other, function))
    }

    fn pairs(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        match (&*self.values, &*other.values) {
            (left, &[right]) => left.iter().map(|left| function(*left, right)).collect(),
            (&[left], right) => right.iter().map(|right| function(left, *right)).collect(),
            (left, right) => left.iter().zip(right).map(|(a, b)| function(*a, *b)).collect(),
        }
    }

    /// A number for each text. One that repeats is looked at once.
    fn measure(&self, function: impl Fn(&str) -> f64) -> Option<Self> {
        let results = Vec::from_iter(self.texts.as_deref()?.iter().map(|text| function(text)));
        Some(
            self.values
                .iter()
                .map(|at| if at.is_nan() { NULL } else { results[*at as usize] })
                .collect(),
        )
    }

    fn rewrite(&self, function: impl Fn(&str) -> String) -> Option<Self> {
        let texts = self.texts.as_deref()?.iter().map(|text| function(text).into());
        Some(Self { values: self.values.clone(), texts: Some(texts.collect()) })
    }

    fn like(&self, pattern: &str) -> Option<Self> {
        // Searching for one piece is far quicker than matching, and rules out most texts.
        let longest = pattern.split(['%', '_']).max_by_key(|piece| piece.len())?;
        let matches = |it: &str| it.contains(longest) && is_like(it.as_bytes(), pattern.as_bytes());
        self.measure(|text| matches(text).into()).filter(|_| !pattern.contains('\\'))
    }

    fn compare(&self, comparison: Comparison, other: &Self) -> Option<Self> {
        let sign = |order: Ordering| f64::from(order as i8);
        // Negative where the left is less, and NULL where either is.
        let difference = match (self.texts.as_deref(), other.texts.as_deref()) {
            (None, None) => self.pairs(other, |a, b| a - b),
            (Some(_), Some([only])) if *other.values == [0.0] => {
                self.measure(|it| sign(it.cmp(only)))?
            }
            (Some(left), Some(right)) => self.pairs(other, |a, b| {
                if (a + b).is_nan() { NULL } else { sign(left[a as usize].cmp(&right[b as usize])) }
            }),
            _ => return None,
        };
        match comparison {
            Comparison::Equal => difference.map(|it| known(it, it == 0.0)),
            Comparison::NotEqual => difference.map(|it| known(it, it != 0.0)),
            Comparison::Less => difference.map(|it| known(it, it < 0.0)),
            Comparison::LessOrEqual => difference.map(|it| known(it, it <= 0.0)),
            Comparison::Greater => difference.map(|it| known(it, it > 0.0)),
            Comparison::GreaterOrEqual => difference.map(|it| known(it, it >= 0.0)),
            Comparison::NotDistinct => {
                let both_null = self.pairs(other, |a, b| (a.is_nan() && b.is_nan()).into());
                difference.zip(&both_null, |it, both_null| if it == 0.0 { 1.0 } else { both_null })
            }
        }
    }
}

impl FromIterator<f64> for Vector<'_> {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self { values: values.into_iter().collect(), texts: None }
    }
}

fn date_part<'a>(part: &str, times: &Vector<'a>) -> Option<Vector<'a>> {
    let of_day = |part: fn(chrono::NaiveDate) -> i32| {
        times.map(|time| date(time).map_or(NULL, |day| part(day).into()))
    };
    let of_time =
        |per_day: f64, cycle: f64| times.map(|it| (it * per_day + 1e-6).floor().rem_euclid(cycle));
    match &*part.to_ascii_lowercase() {
        "year" => of_day(|day| day.year()),
        "quarter" => of_day(|day| day.quarter() as i32),
        "month" => of_day(|day| day.month() as i32),
        "week" => of_day(|day| day.iso_week().week() as i32),
        "day" => of_day(|day| day.day() as i32),
        "doy" => of_day(|day| day.ordinal() as i32),
        "dow" => of_day(|day| day.weekday().num_days_from_sunday() as i32),
        "hour" => of_time(24.0, 24.0),
        "minute" => of_time(1440.0, 60.0),
        _ => None,
    }
}

/// The result of a test of `value`, unless that is NULL.
fn known(value: f64, result: bool) -> f64 {
    if value.is_nan() { NULL } else { result.into() }
}

fn text(expr: &Expr) -> Option<&str> {
    let Expr::Literal(literal) = expr else { return None };
    if let Value::Text(text) = &literal.value { Some(text) } else { None }
}

fn number(expr: &Expr) -> Option<f64> {
    if let Expr::Literal(literal) = expr { literal.point() } else { None }
}
