//! What all the values of a column say about its type and spelling.

use std::fmt;
use std::path::Path;

use super::moment::{DateOrder, Moment};
use super::nulls::{Habits, is_missing};
use super::number::{Mark, Number, parse_special};
use super::records::Cell;
use crate::frontend::sql::bridge::types::{FAR_TIMESTAMP, to_arrow};
use crate::plan::DataType;

/// A value and its place.
#[derive(Clone)]
pub(super) struct Example<'a> {
    pub file: &'a Path,
    pub line: u64,
    pub text: String,
}

impl fmt::Display for Example<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: `{}`", self.line, self.text)
    }
}

/// The broad type of a column, which is known before its spelling is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Boolean,
    /// Declared to have no fractions.
    Integer,
    Number,
    Moment,
    Text,
}

impl Kind {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            _ if data_type.is_integer() => Self::Integer,
            DataType::Real | DataType::Double | DataType::Decimal { .. } => Self::Number,
            DataType::Date | DataType::Timestamp => Self::Moment,
            _ if to_arrow(data_type).is_ok_and(|it| it == FAR_TIMESTAMP) => Self::Moment,
            _ => Self::Text,
        }
    }
}

/// Which of two readings the values allow.
#[derive(Clone, Default)]
pub(super) struct Votes<'a, T> {
    /// The reading that the first value with only one has.
    pub only: Option<T>,
    /// That value.
    witness: Option<Example<'a>>,
    /// The first value that has only the other.
    dissent: Option<Example<'a>>,
    /// The first value that the readings disagree on.
    pub open: Option<Example<'a>>,
}

impl<'a, T: Copy + PartialEq> Votes<'a, T> {
    fn cast(&mut self, readings: [(T, bool); 2], agree: bool, example: impl Fn() -> Example<'a>) {
        match readings {
            [(only, true), (_, false)] | [(_, false), (only, true)] => {
                self.witness.get_or_insert_with(&example);
                if *self.only.get_or_insert(only) != only {
                    self.dissent.get_or_insert_with(example);
                }
            }
            _ if agree => {}
            _ => drop(self.open.get_or_insert_with(example)),
        }
    }
}

/// Whether spaces fill all values up to one length, as databases write the type CHAR.
#[derive(Clone, Copy, Default)]
pub(super) struct Padding {
    length: Option<usize>,
    is_ragged: bool,
    has_spaces: bool,
}

impl Padding {
    fn add(&mut self, text: &str) {
        if !self.is_ragged {
            let length = text.chars().count();
            self.is_ragged = *self.length.get_or_insert(length) != length;
            self.has_spaces |= text.ends_with(' ');
        }
    }

    pub fn is_found(self) -> bool {
        self.has_spaces && !self.is_ragged
    }
}

#[derive(Clone, Default)]
pub(super) struct Evidence<'a> {
    pub has_empty: bool,
    pub habits: Habits,
    pub padding: Padding,
    /// How many values there are, and how many read as each kind.
    values: u64,
    booleans: u64,
    numbers: u64,
    specials: u64,
    moments: u64,
    /// Numbers with the sign of a currency or of percent, which count as text.
    amounts: u64,
    /// The first value of none of these kinds.
    first_text: Option<Example<'a>>,
    /// Whether some number would lose its look, as `007` or `+44` would.
    has_code: bool,
    /// Whether some number has a space, as a telephone's may.
    has_space: bool,
    pub marks: Votes<'a, Mark>,
    /// Under each mark: the most digits before and after it, and whether any number has it.
    digits: [(usize, usize, bool); 2],
    has_exponent: bool,
    exceeds_bigint: bool,
    pub orders: Votes<'a, DateOrder>,
    has_time: bool,
}

impl<'a> Evidence<'a> {
    /// `declared` saves looking for what is known.
    pub fn add(&mut self, cell: Cell, declared: Option<Kind>, file: &'a Path, line: u64) {
        self.habits.add(cell);
        let text = cell.text.trim();
        if is_missing(text) {
            self.has_empty = true;
            return;
        }
        self.values += 1;
        self.padding.add(cell.text);
        if declared.is_some_and(|kind| self.has_nothing_to_learn(kind, text)) {
            return;
        }
        let example = || Example { file, line, text: text.chars().take(60).collect() };
        let is_open = |kinds: &[Kind]| declared.is_none_or(|kind| kinds.contains(&kind));
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            self.booleans += 1;
        } else if is_open(&[Kind::Integer, Kind::Number]) && self.add_number(text, example) {
            self.numbers += 1;
        } else if is_open(&[Kind::Moment]) && self.add_moment(text, example) {
            self.moments += 1;
        } else if parse_special(text).is_some() {
            self.specials += 1;
        } else {
            let bare = || text.replace(['$', '€', '£', '¥', '₹', '%'], "");
            let is_number = |mark| Number::parse(bare().trim(), mark).is_some();
            let may_be_mostly = self.values < 16 || (self.numbers + self.amounts) * 4 > self.values;
            self.amounts +=
                u64::from(may_be_mostly && [Mark::Point, Mark::Comma].into_iter().any(is_number));
            self.first_text.get_or_insert_with(example);
        }
    }

    /// Whether a value cannot settle the spelling of a column of a declared kind.
    fn has_nothing_to_learn(&self, kind: Kind, text: &str) -> bool {
        match kind {
            Kind::Integer | Kind::Number => self.marks.only.is_some() || !text.contains(['.', ',']),
            Kind::Moment => self.orders.only.is_some(),
            Kind::Boolean | Kind::Text => true,
        }
    }

    fn add_number(&mut self, text: &str, example: impl Fn() -> Example<'a>) -> bool {
        if !text.ends_with(|c: char| c.is_ascii_digit() || c == '.') {
            return false;
        }
        let numbers = [Mark::Point, Mark::Comma].map(|mark| Number::parse(text, mark));
        let [point, comma] = numbers.each_ref().map(|number| number.as_ref().map(Number::as_str));
        if point.is_none() && comma.is_none() {
            return false;
        }
        let readings = [(Mark::Point, point.is_some()), (Mark::Comma, comma.is_some())];
        self.marks.cast(readings, point == comma, example);
        for (number, (whole, fraction, has_point)) in numbers.iter().zip(&mut self.digits) {
            let Some(number) = number else { continue };
            let digits = number.digits();
            (*whole, *fraction) = (digits.0.max(*whole), digits.1.max(*fraction));
            *has_point |= number.as_str().contains('.');
            self.exceeds_bigint |= digits.0 > 18 && number.as_str().parse::<i64>().is_err();
        }
        self.has_exponent |= text.contains(['e', 'E']);
        self.has_space |= text.contains(' ');
        self.has_code |= matches!(text.as_bytes(), [b'+', b'0'..=b'9', ..] if !text.contains(['.', ',']))
            || matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        true
    }

    fn add_moment(&mut self, text: &str, example: impl Fn() -> Example<'a>) -> bool {
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        let [day, month] = orders.map(|order| Moment::parse(text, order));
        let Some(moment) = day.or(month) else { return false };
        let readings = [(orders[0], day.is_some()), (orders[1], month.is_some())];
        self.orders.cast(readings, day == month, example);
        self.has_time |= moment.has_time;

        true
    }

    /// The narrowest kind that every value has.
    pub fn kind(&self, separator: Option<u8>) -> Kind {
        // Between commas, "1,2" is more likely a list than a number.
        let is_list = separator == Some(b',') && self.marks.only == Some(Mark::Comma);
        let is_long = self.digits[0].0 > 38 && !self.has_exponent;
        let is_code = self.has_code || self.has_space && !self.digits.iter().any(|digits| digits.2);
        let is_numeric = self.numbers > 0 && self.numbers + self.specials == self.values;
        match self.values {
            0 => Kind::Text,
            all if all == self.booleans => Kind::Boolean,
            _ if is_numeric && !(self.marks.dissent.is_some() || is_code || is_list || is_long) => {
                Kind::Number
            }
            all if all == self.moments && self.orders.dissent.is_none() => Kind::Moment,
            _ => Kind::Text,
        }
    }

    /// Of a text column of mostly numbers or dates, the value that keeps it from their type.
    pub fn odd_one(&self) -> Option<&Example<'a>> {
        let is_mostly_typed = (self.numbers + self.amounts).max(self.moments) * 2 > self.values;
        let is_all_typed = self.numbers.max(self.moments) == self.values && !self.has_code;
        let misspelt = || {
            let Self { marks, orders, .. } = self;
            marks.dissent.as_ref().or(orders.dissent.as_ref()).or(marks.witness.as_ref())
        };
        let text = self.first_text.as_ref().filter(|_| is_mostly_typed);
        text.or_else(|| misspelt().filter(|_| is_all_typed))
    }

    /// The type of the values of `key=value` folders, which are read in the default spelling.
    pub fn folder_type(&self) -> DataType {
        let is_default =
            self.orders.open.is_none() && self.orders.only != Some(DateOrder::MonthFirst);
        let kind = if is_default { self.kind(Some(b',')) } else { Kind::Text };
        self.data_type(kind, Mark::default())
    }

    pub fn data_type(&self, kind: Kind, mark: Mark) -> DataType {
        let (whole, fraction, has_point) = self.digits[mark as usize];
        let is_exact = !self.has_exponent && self.specials == 0 && whole + fraction <= 38;
        match kind {
            Kind::Boolean => DataType::Boolean,
            Kind::Moment if self.has_time => DataType::Timestamp,
            Kind::Moment => DataType::Date,
            Kind::Text => DataType::Varchar,
            _ if is_exact && !has_point && !self.exceeds_bigint => DataType::BigInt,
            // A double would round such numbers even before their point.
            _ if is_exact && whole > f64::DIGITS as usize => {
                DataType::Decimal { precision: 38, scale: fraction as u8 }
            }
            _ => DataType::Double,
        }
    }
}
