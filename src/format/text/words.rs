//! Numbers and names in forms that people can read.

use std::fmt;

/// A figure with its thousands marked, and with decimals only where they matter.
pub(crate) fn figure(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e13 {
        return format!("{value:.2e}");
    }
    if value.abs() < 99.95 && value.fract() != 0.0 {
        return if value.abs() < 9.995 { format!("{value:.2}") } else { format!("{value:.1}") };
    }
    let mut text = format!("{:.0}", value.abs());
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    if value < 0.0 { format!("-{text}") } else { text }
}

/// A number of rows in a few characters: `7`, `9500`, `12.3K`, `6.00M`.
pub(crate) fn row_count(rows: f64) -> String {
    match rows {
        _ if rows > 0.0 && rows < 0.5 => "<1".into(),
        ..9999.5 => format!("{:.0}", rows.abs()),
        _ => scaled(rows, &["K", "M", "G", "T"]).unwrap_or_else(|| format!("{rows:.2e}")),
    }
}

/// A number of bytes in a few characters: `64 B`, `1.50 MB`.
pub(crate) fn byte_size(bytes: f64) -> String {
    match bytes {
        // An empty sum of floats is a negative zero.
        ..999.5 => format!("{:.0} B", bytes.abs()),
        _ => scaled(bytes, &[" kB", " MB", " GB", " TB", " PB"])
            .unwrap_or_else(|| format!("{bytes:.2e} B")),
    }
}

/// Microseconds in a few characters: `80 µs`, `1.50 ms`, `12.0 s`.
pub(crate) fn duration(micros: f64) -> String {
    match micros {
        ..999.5 => format!("{:.0} µs", micros.abs()),
        _ => {
            scaled(micros, &[" ms", " s"]).unwrap_or_else(|| format!("{} s", figure(micros / 1e6)))
        }
    }
}

/// Three digits and a unit, each a thousand times the one before.
fn scaled(mut number: f64, units: &[&str]) -> Option<String> {
    units.iter().find_map(|unit| {
        number /= 1000.0;
        let decimals = usize::from(number < 9.995) + usize::from(number < 99.95);
        (number < 999.5).then(|| format!("{number:.decimals$}{unit}"))
    })
}

/// `1 query`, `2 queries`.
pub(crate) fn counted(count: impl fmt::Display, noun: &str) -> String {
    match (count.to_string().as_str(), noun.strip_suffix('y')) {
        ("1", _) => format!("1 {noun}"),
        (count, Some(stem)) => format!("{count} {stem}ies"),
        (count, None) => format!("{count} {noun}s"),
    }
}

/// Control characters in a user's text would break a line, or drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { line.extend(letter.escape_default()) } else { line.push(letter) }
    }
    line
}
