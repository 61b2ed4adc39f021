//! Quotes and backslashes within a cell.

use std::borrow::Cow;

/// The mark for NULL in the text dumps of PostgreSQL, MySQL and Hive.
pub(super) const NULL_MARK: &str = "\\N";

/// How a cell can hold a separator or a quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    /// `"a,""b"""`
    Doubled,
    /// `"a,\"b\""`
    Backslash,
    /// `a\,"b"`
    Escaped,
    /// It cannot hold a separator, and a quote is like any other character.
    Plain,
}

/// What the backslashes in a file could be.
#[derive(Clone, Copy, Default)]
pub(super) struct Backslashes {
    pub has_null_mark: bool,
    has_escape: bool,
    /// Whether one stands before something that no program escapes.
    has_stray: bool,
}

impl Backslashes {
    /// Takes a cell as it stands in the file.
    pub fn add(&mut self, raw: &str) {
        if raw == NULL_MARK {
            self.has_null_mark = true;
            return;
        }
        let mut rest = raw;
        while let Some((_, after)) = rest.split_once('\\') {
            let mut chars = after.chars();
            match chars.next().and_then(escaped) {
                Some(_) => self.has_escape = true,
                None => self.has_stray = true,
            }
            rest = chars.as_str();
        }
    }

    /// Whether there are some besides `\N`, and each could start an escape.
    pub fn are_escapes(self) -> bool {
        self.has_escape && !self.has_stray
    }
}

/// The text of a cell as it stands in the file, and whether it is quoted.
///
/// A cell with escapes counts as quoted, so that `\\N` is not taken for NULL.
pub(super) fn decode(raw: &str, quoting: Quoting) -> Result<(Cow<'_, str>, bool), String> {
    Ok(match (quoting, raw.strip_prefix('"')) {
        (Quoting::Doubled | Quoting::Backslash, Some(rest)) => (unquote(rest, quoting)?, true),
        (Quoting::Escaped, _) if raw != NULL_MARK && raw.contains('\\') => {
            (unescape(raw).into(), true)
        }
        _ => (raw.into(), false),
    })
}

/// What a character stands for after a backslash.
fn escaped(character: char) -> Option<char> {
    Some(match character {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\x08',
        'f' => '\x0c',
        'v' => '\x0b',
        '0' => '\0',
        '\\' | '"' | '\'' | ',' | ';' | '|' | '\t' | '\n' | '\r' => character,
        _ => return None,
    })
}

fn unescape(raw: &str) -> String {
    let (mut text, mut chars) = (String::new(), raw.chars());
    while let Some(next) = chars.next() {
        let after = (next == '\\').then(|| chars.next()).flatten();
        text.push(after.and_then(escaped).unwrap_or(next));
    }
    text
}

/// The text of a cell, from what follows its opening quote.
fn unquote(rest: &str, quoting: Quoting) -> Result<Cow<'_, str>, String> {
    if let Some(inner) = rest.strip_suffix('"').filter(|inner| !inner.contains(['"', '\\'])) {
        return Ok(inner.into());
    }
    let (mut text, mut chars) = (String::new(), rest.chars());
    while let Some(next) = chars.next() {
        let after = chars.as_str();
        match next {
            '\\' if quoting == Quoting::Backslash && after.starts_with(['"', '\\', '\n']) => {
                text.extend(chars.next());
            }
            '"' if after.starts_with('"') => text.extend(chars.next()),
            '"' if after.trim().is_empty() => return Ok(text.into()),
            '"' => {
                let cause = "text follows the quote that closes a cell";
                return Err(format!("{cause}; write a quote inside quotes as \"\""));
            }
            other => text.push(other),
        }
    }
    Err("a quote is never closed".to_owned())
}
