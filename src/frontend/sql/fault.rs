//! Errors in SQL, and how their place is shown.

use std::fmt::Display;

use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, Tokenizer};

use super::limits;
use crate::error::did_you_mean;
use crate::{Error, ErrorKind};

/// How many characters of a line are shown on each side of a fault.
const CONTEXT: usize = 60;

/// DataFusion's messages may spell out a whole expression, however long.
const LONGEST_MESSAGE: usize = 600;

const UNKNOWN_COLUMN: &str = "there is no column";

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Sql, message)
}

pub(super) fn unsupported(construct: impl Display) -> Error {
    invalid(format!("{construct} is not supported"))
}

pub(crate) fn refused(error: DataFusionError) -> Error {
    Fault::from(error).error
}

/// An error, and what is known of its place.
pub(super) struct Fault {
    error: Error,
    place: Place,
}

enum Place {
    Unknown,
    At(Location),
    /// Where this word first stands.
    Word(String),
}

impl Fault {
    pub fn at(span: Span, error: Error) -> Self {
        Self { error, place: Place::At(span.start) }
    }

    /// For a construct whose place the parser does not keep.
    pub fn at_word(word: &str, error: Error) -> Self {
        Self { error, place: Place::Word(word.to_owned()) }
    }

    pub fn is_unknown_column(&self) -> bool {
        self.error.to_string().starts_with(UNKNOWN_COLUMN)
    }

    /// The error with its line and column, and a mark under that place in the text.
    pub fn shown_in(self, sql: &str) -> Error {
        let location = match self.place {
            Place::Unknown => None,
            Place::At(location) => Some(location),
            Place::Word(word) => find_word(sql, &word),
        };
        let location = location.or_else(|| find_cited(sql, &self.error.to_string()));
        let source = |at: Location| Some((at, sql.lines().nth(at.line.checked_sub(1)? as usize)?));
        let Some((Location { line, column }, text)) = location.and_then(source) else {
            return self.error;
        };
        let before = (column as usize).saturating_sub(1);
        let skipped = before.saturating_sub(CONTEXT);
        let shown = text.chars().skip(skipped).take(2 * CONTEXT);
        let shown: String = shown.map(|it| if it.is_control() { ' ' } else { it }).collect();
        let (error, indent) = (self.error, " ".repeat(before - skipped));
        let message = format!("line {line}, column {column}: {error}\n  {shown}\n  {indent}^");
        Error::new(error.kind(), message)
    }

    /// A syntax error. `end` is the place of one that the parser finds at the end of the text.
    pub fn of_parser(error: ParserError, end: Span) -> Self {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error
        else {
            return Self::at(end, limits::NESTING.exceeded());
        };
        let placed = message.rsplit_once(" at Line: ").and_then(|(message, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
        });
        let (message, location) = placed.unwrap_or((&message, end.end));
        let message = message.replace("Expected: ", "expected ").replace("found: ", "found ");
        let message = message.replace("found EOF", "found the end of the statement");
        Self { error: invalid(format!("syntax error: {message}")), place: Place::At(location) }
    }
}

fn find_token(sql: &str, is_wanted: impl Fn(&Token) -> bool) -> Option<Location> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().ok()?;
    tokens.iter().find(|token| is_wanted(&token.token)).map(|token| token.span.start)
}

fn find_word(sql: &str, wanted: &str) -> Option<Location> {
    find_token(sql, |it| matches!(it, Token::Word(word) if word.value.eq_ignore_ascii_case(wanted)))
}

/// Where a string or a parameter that the message cites first stands.
fn find_cited(sql: &str, message: &str) -> Option<Location> {
    let quoted = message.split('\'').nth(1);
    find_token(sql, |token| match token {
        Token::SingleQuotedString(text) => quoted == Some(text.as_str()),
        Token::Placeholder(name) => message.split(' ').any(|word| word == name),
        _ => false,
    })
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, place: Place::Unknown }
    }
}

impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        let first = error.iter().next().unwrap_or(&error);
        let (message, word) = describe(first.find_root());
        let place = match first.diagnostic().and_then(|diagnostic| diagnostic.span) {
            Some(span) => Place::At(Location::new(span.start.line, span.start.column)),
            None => word.map_or(Place::Unknown, Place::Word),
        };
        Self { error: invalid(message), place }
    }
}

/// Plainer words for the commonest of DataFusion's messages.
fn reworded(message: &str) -> Option<String> {
    let between = |start, end| Some(message.split_once(start)?.1.split_once(end)?.0);
    if let Some(function) = between("Invalid function '", "'") {
        let hint = did_you_mean(function, between("Did you mean '", "'"));
        return Some(format!("there is no function `{function}`{hint}"));
    }
    if let Some(call) = between("matches the given name and argument types '", "'") {
        return Some(format!("no function takes these types: {call}"));
    }
    if let Some(position) = between("Order by column out of bounds, specified: ", ",") {
        return Some(format!("ORDER BY names column {position}, but the query has fewer"));
    }
    if message.starts_with("Cannot create filter with non-boolean predicate") {
        let (condition, data_type) = message.split_once('\'')?.1.rsplit_once("' returning ")?;
        return Some(format!("the condition `{condition}` is of type {data_type}, not Boolean"));
    }
    if message.ends_with("SUM not supported for Null") {
        return Some("`sum` is given a NULL without a type; cast that NULL".to_owned());
    }
    let column = between("column \"", "\" must appear in the GROUP BY")?;
    Some(format!("column `{column}` must be in GROUP BY, or within an aggregate function"))
}

/// Gives the types in a message the names that a query has for them.
fn with_sql_types(message: String) -> String {
    const NAMES: [(&str, &str); 13] = [
        ("Boolean", "BOOLEAN"),
        ("Date32", "DATE"),
        ("Decimal128", "DECIMAL"),
        ("Float32", "REAL"),
        ("Float64", "DOUBLE"),
        ("Int8", "TINYINT"),
        ("Int16", "SMALLINT"),
        ("Int32", "INT"),
        ("Int64", "BIGINT"),
        ("Interval", "INTERVAL"),
        ("Timestamp", "TIMESTAMP"),
        ("Utf8", "VARCHAR"),
        ("Utf8View", "VARCHAR"),
    ];
    let is_gap = |letter: char| !letter.is_alphanumeric();
    let words = message.split_inclusive(is_gap).flat_map(|part| {
        let (word, gap) = part.split_at(part.trim_end_matches(is_gap).len());
        [NAMES.iter().find(|(arrow, _)| *arrow == word).map_or(word, |(_, sql)| sql), gap]
    });
    words.collect()
}

/// The cause, and a word of the query that it concerns.
fn describe(error: &DataFusionError) -> (String, Option<String>) {
    let message = match error {
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let spell = |known: &datafusion::common::Column| match field.relation {
                    Some(_) => known.flat_name(),
                    None => known.name.clone(),
                };
                let namesake = valid_fields.iter().find(|known| known.name == field.name);
                let known: Vec<_> = valid_fields.iter().map(spell).collect();
                let hint = match namesake {
                    Some(known) => format!("; did you mean `{}`?", known.flat_name()),
                    None => did_you_mean(&field.flat_name(), known.iter().map(String::as_str)),
                };
                let message = format!("{UNKNOWN_COLUMN} `{}`{hint}", field.flat_name());
                return (message, Some(field.name.clone()));
            }
            SchemaError::AmbiguousReference { field } => {
                let message = format!("column `{}` is ambiguous", field.flat_name());
                return (message, Some(field.name.clone()));
            }
            SchemaError::DuplicateQualifiedField { qualifier, name } => {
                let message = format!("two columns are named `{qualifier}.{name}`; use an alias");
                return (message, Some(qualifier.table().to_owned()));
            }
            other => other.to_string(),
        },
        DataFusionError::NotImplemented(construct) => format!("not supported: {construct}"),
        DataFusionError::Internal(cause) => cause.clone(),
        other => other.message().into_owned(),
    };
    let message = with_sql_types(reworded(&message).unwrap_or(message));
    let quoted = match &message {
        _ if message.contains("in the WHERE clause") => Some("WHERE".to_owned()),
        _ if message.starts_with("no function") => {
            message.rsplit(": ").next().and_then(|it| it.split('(').next()).map(str::to_owned)
        }
        _ => message.split('\'').nth(1).map(str::to_owned),
    };
    match message.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => (format!("{}...", &message[..end]), quoted),
        None => (message.trim_end().to_owned(), quoted),
    }
}
