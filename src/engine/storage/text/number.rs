//! Numbers as people write them.

use std::borrow::Cow;

/// The character before a number's fraction. The other one, or a space, may group its digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mark {
    #[default]
    Point,
    Comma,
}

/// A number in the form that Rust reads, such as `-1234.5e3`.
pub(super) struct Number<'a>(Cow<'a, str>);

impl<'a> Number<'a> {
    pub fn parse(text: &'a str, mark: Mark) -> Option<Self> {
        if let Some(unsigned) = text.strip_prefix('−') {
            let plain = Number::parse(&format!("-{unsigned}"), mark)?.0.into_owned();
            return Some(Self(plain.into()));
        }
        let (point, group) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
        let is_group = |c: char| c == group || matches!(c, ' ' | '\u{a0}' | '\u{202f}');
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (whole, fraction, exponent) = split(text, point);
        let is_grouped = !is_digits(whole);
        if is_grouped {
            let mut groups = whole.split(is_group);
            let first = groups.next().filter(|first| (1..=3).contains(&first.len()))?;
            let are_triples = groups.all(|group| group.len() == 3 && is_digits(group));
            (are_triples && is_digits(first) && !first.starts_with('0')).then_some(())?;
        }
        let is_number = is_digits(fraction)
            && whole.len() + fraction.len() > 0
            && exponent.parse::<i16>().is_ok();
        is_number.then(|| {
            let is_plain = !is_grouped && (mark == Mark::Point || !text.contains(','));
            Self(if is_plain {
                text.into()
            } else {
                text.replace(is_group, "").replace(',', ".").into()
            })
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How many digits it has before and after the point.
    pub fn digits(&self) -> (usize, usize) {
        let (whole, fraction, _) = split(&self.0, '.');
        (whole.len(), fraction.len())
    }

    /// The number times 10^`scale`, rounded half away from zero, and whether that is exact.
    pub fn scaled(&self, scale: u8) -> Option<(i128, bool)> {
        let (whole, fraction, exponent) = split(&self.0, '.');
        let kept = whole.len() as i64 + exponent.parse::<i64>().ok()? + i64::from(scale);
        let mut digits = whole.bytes().chain(fraction.bytes()).map(|byte| i128::from(byte - b'0'));
        let mut value = 0i128;
        for _ in 0..kept {
            value = value.checked_mul(10)?.checked_add(digits.next().unwrap_or(0))?;
        }
        let is_exact = digits.clone().all(|digit| digit == 0);
        value = value.checked_add((kept >= 0 && digits.next() >= Some(5)).into())?;
        Some((if self.0.starts_with('-') { -value } else { value }, is_exact))
    }
}

/// What stands before the point, after it, and in the exponent.
fn split(text: &str, point: char) -> (&str, &str, &str) {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
    (whole, fraction, exponent)
}

/// NaN or an infinity.
pub(super) fn parse_special(text: &str) -> Option<f64> {
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    (!has_digit).then(|| text.parse().ok()).flatten()
}
