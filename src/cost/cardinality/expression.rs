//! The values of computed columns.

use smallvec::SmallVec;

use super::chance::share;
use super::profile::{Profile, Range, Shape};
use super::source::Sources;
use super::{Estimate, Slot, bounded};
use crate::plan::period::{DAYS_PER_YEAR, Period};
use crate::plan::{ColumnId, ColumnSet, DataType, Expr, Literal, Value};

/// How many values each character of a piece of text is taken to have.
const VALUES_PER_CHARACTER: f64 = 5.0;

impl Estimate {
    pub(super) fn projected(&self, computed: &[(ColumnId, Expr)], wanted: &ColumnSet) -> Self {
        let mut output = self.clone();
        let mut whole_row = None;
        for (id, expr) in computed.iter().filter(|(id, _)| wanted.contains(*id)) {
            let read = columns_of(expr);
            let slots = || read.iter().filter_map(|column| self.slot(*column));
            let first = slots().next().filter(|_| !expr.is_volatile());
            let source = match first {
                Some(first) if slots().all(|slot| slot.source == first.source) => first.source,
                _ => *whole_row.get_or_insert_with(|| output.add_source(self.rows)),
            };
            let mut slot = Slot::new(*id, source, self.profile_of(expr));
            if let Some(original) = first.filter(|_| is_one_to_one(expr)) {
                (slot.is_key, slot.part_of) = (original.is_key, original.part_of);
                slot.runs = original.runs;
                if matches!(without_casts(expr), Expr::Column(_)) {
                    slot.class = original.class;
                }
            } else {
                slot.profile_mut().basis = output.sources[source].alive;
            }
            output.slots.push(slot);
        }
        if let Some(whole_row) = whole_row {
            output.sources[whole_row].decides = (0..=whole_row).collect::<Sources>();
        }
        output
    }

    /// What is expected of an expression's values.
    pub(super) fn profile_of(&self, expr: &Expr) -> Profile {
        if let Some((period, time)) = Period::of(expr) {
            return self.current(time).cut_to(period);
        }
        match expr {
            Expr::Column(column) => match self.slot(*column) {
                Some(slot) => Profile::clone(&slot.profile),
                None => Profile::unknown(self.rows),
            },
            Expr::Literal(value) => Profile::constant(value),
            Expr::Cast(value, _) => Profile { width: None, ..self.profile_of(value) },
            Expr::Call { volatile: true, .. } => Profile::even(self.rows, self.rows),
            Expr::Call { data_type: DataType::Boolean, .. } => {
                Profile::flag(self.truth(expr), self.rows)
            }
            Expr::Call { function, args, data_type, .. } => {
                let mut profile = self.profile_of_call(function, args);
                if data_type.is_integer() && matches!(&**function, "+" | "-" | "*" | "/") {
                    profile = profile.rounded(1.0);
                }
                let width = profile.width.filter(|_| *data_type == DataType::Varchar);
                Profile { width, ..profile }
            }
            _ => Profile::flag(self.truth(expr), self.rows),
        }
    }

    fn profile_of_call(&self, function: &str, args: &[Expr]) -> Profile {
        match (function, args) {
            ("+" | "-" | "*" | "/" | "%", [left, right]) => self.arithmetic(function, left, right),
            ("case", _) => {
                let results = args.chunks(2).filter_map(<[Expr]>::last);
                let mut either = self.either(results);
                if args.len().is_multiple_of(2) {
                    let unmatched = args.iter().step_by(2).map(|when| 1.0 - self.truth(when));
                    either.pad(unmatched.product());
                }
                either
            }
            ("case of", [_, branches @ ..]) => {
                self.either(branches.chunks(2).filter_map(<[Expr]>::last))
            }
            ("coalesce", _) => {
                let nulls = args.iter().map(|arg| self.profile_of(arg).nulls).product();
                Profile { nulls, ..self.either(args.iter()) }
            }
            ("date_part", [Expr::Literal(Literal { value: Value::Text(part), .. }), date]) => {
                date_part(part, self.current(date))
            }
            ("floor" | "ceil" | "round" | "trunc", [value]) => self.current(value).rounded(1.0),
            ("round" | "trunc", [value, Expr::Literal(digits)]) => {
                self.current(value).rounded(0.1f64.powf(digits.point().unwrap_or(0.0)))
            }
            ("substr" | "left", [text, .., Expr::Literal(length)])
                if function == "left" || args.len() == 3 =>
            {
                let (text, length) = (self.current(text), length.point().unwrap_or(0.0).abs());
                let width = text.width.map_or(length, |width| width.min(length));
                let most = VALUES_PER_CHARACTER.powf(length);
                let domain =
                    if Some(width) == text.width { text.domain } else { text.domain.min(most) };
                Profile { width: Some(width), ..text.mapped(domain) }
            }
            _ => combined(args.iter().map(|arg| self.current(arg)), self.rows),
        }
    }

    fn arithmetic(&self, function: &str, left: &Expr, right: &Expr) -> Profile {
        let is_shift = matches!(function, "+" | "-") && columns_of(right).is_empty();
        if is_shift {
            let (value, by) = (self.profile_of(left), self.profile_of(right).range);
            let by = by.map(|by| if function == "+" { by.low } else { -by.low });
            let range = value.range.zip(by).map(|(range, by)| Range {
                low: range.low + by,
                high: range.high + by,
                ..range
            });
            let shape = if value.shape == Shape::Unknown { Shape::Unknown } else { Shape::Even };
            return Profile { range, shape, frequent: None, histogram: None, ..value };
        }
        let (left, right) = (self.current(left), self.current(right));
        if let ("%", Some(Range { high, .. })) = (function, right.range) {
            let domain = left.domain.min(high.abs());
            return Profile {
                range: Range::new(0.0, high.abs() - 1.0, domain),
                ..left.mapped(domain)
            };
        }
        let bounds = left.range.zip(right.range).and_then(|(a, b)| {
            let apply = |(x, y): (f64, f64)| match function {
                "+" => x + y,
                "-" => x - y,
                "*" => x * y,
                _ => x / y,
            };
            let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            let corners = || corners.into_iter().map(apply);
            // A quotient of two columns crowds at one end of its bounds, which so say nothing.
            let is_even = function != "/" || b.low == b.high;
            corners().reduce(f64::min).zip(corners().reduce(f64::max)).filter(|_| is_even)
        });
        let profile = combined([left, right].into_iter(), self.rows);
        let range = bounds.and_then(|(low, high)| Range::new(low, high, profile.domain));
        Profile { range, ..profile }
    }

    /// A value that is one of several.
    fn either<'e>(&self, choices: impl Iterator<Item = &'e Expr>) -> Profile {
        let choices: SmallVec<[Profile; 2]> = choices.map(|choice| self.current(choice)).collect();
        let count = choices.len() as f64;
        let present = || choices.iter().filter(|choice| choice.nulls < 1.0);
        let mut either = Profile::even(present().map(|it| it.distinct).sum(), self.rows);
        either.domain = bounded(present().map(|choice| choice.domain).sum());
        either.universe = either.domain;
        either.nulls = share(choices.iter().map(|choice| choice.nulls).sum::<f64>() / count);
        either.width = present().filter_map(|choice| choice.width).reduce(f64::max);
        let hull = present().map(|it| it.range).reduce(|a, b| Some(a?.hull(b?))).flatten();
        either.range = hull.and_then(|hull| Range::new(hull.low, hull.high, either.domain));
        either
    }

    /// Like [`Self::profile_of`], but counts only the values that are left in these rows.
    pub(super) fn current(&self, expr: &Expr) -> Profile {
        let mut profile = self.profile_of(expr);
        if is_one_to_one(expr) {
            profile.distinct = profile.distinct.min(self.distinct(&columns_of(expr)));
        }
        profile
    }
}

impl Profile {
    /// The starts of the periods that its times lie in.
    fn cut_to(self, period: Period) -> Self {
        let Some(Range { low, high, .. }) = self.range else {
            // Without a range, the times are taken to be days.
            return self.mapped(self.domain / period.days().max(1.0));
        };
        let (first, last) = (period.start(low), period.start(high));
        let count = (((last - first) / period.days()).round() + 1.0).min(self.domain);
        Self { range: Range::new(first, last, count), ..self.mapped(count) }
    }

    /// Its values as multiples of `unit`.
    fn rounded(self, unit: f64) -> Self {
        let Some(Range { low, high, .. }) = self.range else { return self };
        let (first, last) = ((low / unit).floor(), (high / unit).floor());
        let count = last - first + 1.0;
        if count < self.domain {
            Self { range: Range::new(first * unit, last * unit, count), ..self.mapped(count) }
        } else {
            self
        }
    }

    /// The result of a function that maps its values to `domain` others.
    fn mapped(&self, domain: f64) -> Self {
        let domain = bounded(domain);
        let even = Self::even(self.distinct.min(domain), self.basis);
        Self { universe: domain, domain, nulls: self.nulls, ..even }
    }
}

/// The result of a function that may differ for every combination of its arguments.
fn combined(args: impl Iterator<Item = Profile>, rows: f64) -> Profile {
    args.fold(Profile::even(1.0, rows), |mut result, arg| {
        result.distinct = (result.distinct * arg.distinct).min(rows);
        result.domain = (result.domain * arg.domain).min(rows.max(arg.domain).max(result.domain));
        result.universe = result.domain;
        result.pad(arg.nulls);
        result.width = arg.width.map(|width| width + result.width.unwrap_or(0.0)).or(result.width);
        if arg.shape == Shape::Unknown {
            (result.shape, result.universe) = (Shape::Unknown, arg.universe);
        }
        result
    })
}

fn date_part(part: &str, date: Profile) -> Profile {
    const CYCLES: [(&str, f64, f64); 9] = [
        ("quarter", 1.0, 4.0),
        ("month", 1.0, 12.0),
        ("week", 1.0, 53.0),
        ("day", 1.0, 31.0),
        ("doy", 1.0, 366.0),
        ("dow", 0.0, 6.0),
        ("hour", 0.0, 23.0),
        ("minute", 0.0, 59.0),
        ("second", 0.0, 59.0),
    ];
    let year = |day: f64| (1970.0 + (day + 0.5) / DAYS_PER_YEAR).floor();
    let is_year = part.eq_ignore_ascii_case("year");
    let bounds = match CYCLES.iter().find(|(name, ..)| part.eq_ignore_ascii_case(name)) {
        Some(&(_, first, last)) => Some((first, last)),
        None => date.range.filter(|_| is_year).map(|days| (year(days.low), year(days.high))),
    };
    match bounds {
        Some((first, last)) => {
            let count = last - first + 1.0;
            Profile { range: Range::new(first, last, count), ..date.mapped(count.min(date.domain)) }
        }
        None if is_year => date.mapped((date.domain / DAYS_PER_YEAR).ceil().clamp(2.0, 100.0)),
        None => date.mapped(date.domain),
    }
}

/// Whether it is a column, perhaps cast or moved by a constant.
fn is_one_to_one(expr: &Expr) -> bool {
    match without_casts(expr) {
        Expr::Column(_) => true,
        Expr::Call { function, args, .. } if matches!(&**function, "+" | "-") => {
            matches!(args.as_slice(), [value, by] if is_one_to_one(value) && columns_of(by).is_empty())
        }
        _ => false,
    }
}

pub(super) fn without_casts(expr: &Expr) -> &Expr {
    match expr {
        // That cuts a time to its day.
        Expr::Cast(value, DataType::Date) if !matches!(**value, Expr::Literal(_)) => expr,
        Expr::Cast(value, _) => without_casts(value),
        _ => expr,
    }
}

/// The columns that it reads, each once.
pub(super) fn columns_of(expr: &Expr) -> SmallVec<[ColumnId; 8]> {
    let mut read = SmallVec::new();
    expr.for_each_column(&mut |column| {
        if !read.contains(&column) {
            read.push(column);
        }
    });
    read
}
