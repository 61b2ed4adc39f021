//! Dates and times as people write them.

use chrono::{FixedOffset, Month, NaiveDate, NaiveDateTime, NaiveTime};

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum DateOrder {
    #[default]
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Moment {
    /// In UTC, if the text has an offset.
    pub at: NaiveDateTime,
    pub has_time: bool,
}

impl Moment {
    /// The year must have four digits, since two leave its century and its place open.
    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        if let Some(date) = parse_iso_date(text) {
            return Some(Self { at: date.into(), has_time: false });
        }
        let Some(colon) = text.find(':') else {
            return Some(Self { at: parse_date(text, order)?.into(), has_time: false });
        };
        let (date, time) = text.split_at(text[..colon].rfind([' ', 'T'])?);
        let (time, offset) = parse_time(&time[1..])?;
        let local = parse_date(date.trim_end_matches([',', ' ']), order)?.and_time(time);
        Some(Self { at: local.checked_sub_offset(offset)?, has_time: true })
    }
}

/// The usual spelling, at a tenth of the cost.
fn parse_iso_date(text: &str) -> Option<NaiveDate> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else { return None };
    let number = |digits: &str| {
        digits.chars().try_fold(0, |number, digit| Some(number * 10 + digit.to_digit(10)?))
    };
    NaiveDate::from_ymd_opt(number(&text[..4])? as i32, number(&text[5..7])?, number(&text[8..])?)
}

fn parse_date(text: &str, order: DateOrder) -> Option<NaiveDate> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (first, second, third) = (parts.next()?, parts.next()?, parts.next()?);
    if parts.next().is_some() || !text.starts_with(first) {
        return None;
    }
    let number = |part: &str, most: usize| {
        let is_number = part.len() <= most && part.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| part.parse::<u32>().ok()).flatten()
    };
    let named = |part: &str| part.parse::<Month>().ok().map(|month| month.number_from_month());
    let has_name = named(first).or(named(second)).is_some();
    if !has_name && !text[first.len()..].starts_with(['-', '/', '.']) {
        return None;
    }
    let (year, month, day) = match order {
        _ if first.len() == 4 && named(first).is_none() => (first, second, third),
        _ if named(first).is_some() => (third, first, second),
        _ if has_name => (third, second, first),
        DateOrder::DayFirst => (third, second, first),
        // Those who write points put the day first.
        DateOrder::MonthFirst if text.contains('.') => return None,
        DateOrder::MonthFirst => (third, first, second),
    };
    let year = number(year, 4).filter(|_| year.len() == 4)?;
    NaiveDate::from_ymd_opt(year as i32, number(month, 2).or(named(month))?, number(day, 2)?)
}

fn parse_time(text: &str) -> Option<(NaiveTime, FixedOffset)> {
    let text = text.trim_end_matches("UTC").trim_end_matches('Z');
    let (time, offset) = text.find(['+', '-']).map_or((text, None), |at| {
        let (time, offset) = text.split_at(at);
        (time, Some(offset))
    });
    let offset = match offset {
        None => FixedOffset::east_opt(0)?,
        Some(hours) if hours.len() == 3 => format!("{hours}:00").parse().ok()?,
        Some(offset) => offset.parse().ok()?,
    };
    let time = time.trim();
    let with_half = |format| NaiveTime::parse_from_str(time, format).ok();
    let time = time.parse().ok().or_else(|| with_half("%I:%M:%S%.f %p").or(with_half("%I:%M %p")));
    Some((time?, offset))
}
