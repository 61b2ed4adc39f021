//! A dump as statements, and a statement as words and bracketed groups.

use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, MySqlDialect};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::catalog::malformed;
use crate::{Error, Result};

/// A byte can be a token, which takes about a hundred.
const MAX_BYTES: usize = 16 << 20;

/// The tokens of a dump, without spaces, comments and whatever is not SQL.
pub(crate) fn tokenize_dump(text: &str) -> Result<Vec<TokenWithSpan>> {
    let sql = only_sql(text);
    if sql.len() > MAX_BYTES {
        let (limit, fix) = (MAX_BYTES >> 20, "dump the schema without the rows");
        return Err(malformed(format!("its statements are longer than {limit} MiB; {fix}")));
    }
    let capitals = sql.to_ascii_uppercase();
    let dialects: &[&dyn Dialect] = if capitals.contains("TABLE [") {
        &[&MsSqlDialect {}]
    } else if capitals.contains("TABLE `") || capitals.contains("EXISTS `") {
        &[&MySqlDialect {}, &GenericDialect]
    } else {
        &[&GenericDialect, &MySqlDialect {}]
    };
    let tokenize = |dialect: &&dyn Dialect| Tokenizer::new(*dialect, &sql).tokenize_with_location();
    let mut tokens = tokenize(&dialects[0])
        .or_else(|error| dialects[1..].iter().find_map(|d| tokenize(d).ok()).ok_or(error))
        .map_err(|error| malformed(error.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

/// Blanks the commands of SQL shells, MySQL's routines and the rows of `COPY` and `INSERT`, and
/// keeps the line numbers.
fn only_sql(text: &str) -> String {
    let (mut in_rows, mut in_routines) = (false, false);
    let lines = text.lines().map(|line| {
        let command = line.trim().to_ascii_uppercase();
        if in_rows || command.starts_with("COPY ") && command.contains("FROM STDIN") {
            in_rows = command != "\\.";
            ""
        } else if let Some(delimiter) = command.strip_prefix("DELIMITER ").and_then(shell_word) {
            in_routines = delimiter != ";";
            ""
        } else if in_routines || command.starts_with(['\\', '#']) && !command.ends_with("';") {
            ""
        } else if command == "GO" || is_one_insert(&command) || command == "/" {
            ";"
        } else {
            line
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// A delimiter such as `;;`, and not the type of a column named `delimiter` or an option's value.
fn shell_word(rest: &str) -> Option<&str> {
    Some(rest.trim()).filter(|word| word.chars().all(|c| matches!(c, ';' | '$' | '/' | '|')))
}

fn is_one_insert(line: &str) -> bool {
    let is_whole = line.starts_with("INSERT INTO ") && line.ends_with(");");
    is_whole && line.contains("VALUES") && !line.contains(" TABLE ")
}

/// The last two parts of a name.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Qualified {
    pub schema: Option<String>,
    pub name: String,
}

/// Some tokens, which are taken from the front.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    rest: &'a [TokenWithSpan],
    /// The line of the last token taken.
    line: u64,
    source: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(rest: &'a [TokenWithSpan], source: &'a str) -> Self {
        Self { rest, line: 1, source }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// An error at the next token.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        let line = self.rest.first().map_or(self.line, |token| token.span.start.line);
        let text = self.source.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        let text: String = text.trim().chars().take(120).collect();
        malformed(format!("line {line}: {cause}\n  {text}"))
    }

    fn take(&mut self, count: usize) -> Self {
        let (taken, rest) = self.rest.split_at(count);
        let taken = Self { rest: taken, ..*self };
        self.line = taken.rest.last().map_or(self.line, |token| token.span.start.line);
        self.rest = rest;
        taken
    }

    /// The next token in capitals, if it is a word without quotes.
    pub fn keyword(&self) -> Option<String> {
        match &self.rest.first()?.token {
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_uppercase()),
            _ => None,
        }
    }

    /// Takes these keywords, if all come next.
    pub fn eat(&mut self, keywords: &str) -> bool {
        let mut ahead = *self;
        let found = keywords.split(' ').all(|keyword| {
            ahead.keyword().is_some_and(|next| next == keyword) && !ahead.take(1).is_empty()
        });
        if found {
            *self = ahead;
        }
        found
    }

    pub fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|keywords| self.eat(keywords))
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.rest.first().is_some_and(|next| next.token == *token) && !self.take(1).is_empty()
    }

    /// Takes a name, and returns its last part.
    pub fn name(&mut self) -> Result<String> {
        self.qualified().map(|qualified| qualified.name)
    }

    /// Takes a name. Its parts without quotes are lower-cased.
    pub fn qualified(&mut self) -> Result<Qualified> {
        let mut schema = None;
        loop {
            let name = match self.rest.first().map(|next| &next.token) {
                Some(Token::Word(word)) if word.quote_style.is_none() => word.value.to_lowercase(),
                Some(Token::Word(word)) => word.value.clone(),
                Some(Token::SingleQuotedString(name) | Token::DoubleQuotedString(name)) => {
                    name.clone()
                }
                _ => String::new(),
            };
            if name.is_empty() {
                return Err(self.error("a name is missing"));
            }
            self.take(1);
            if !self.eat_token(&Token::Period) {
                return Ok(Qualified { schema, name });
            }
            schema = Some(name);
        }
    }

    /// Takes a group in round brackets if one comes next, and returns what is in it.
    pub fn group(&mut self) -> Result<Option<Self>> {
        if self.rest.first().is_none_or(|next| next.token != Token::LParen) {
            return Ok(None);
        }
        let mut depth = 0;
        let close = self.rest.iter().position(|next| {
            depth +=
                i64::from(next.token == Token::LParen) - i64::from(next.token == Token::RParen);
            depth == 0
        });
        let close = close.ok_or_else(|| self.error("a bracket is never closed"))?;
        self.take(1);
        let inside = self.take(close - 1);
        self.take(1);
        Ok(Some(inside))
    }

    /// Takes a type such as `MAP<STRING, INT>`, if one comes next.
    pub fn eat_nested_type(&mut self) -> bool {
        let mut ahead = *self;
        if !(ahead.eat_any(&["ARRAY", "MAP", "STRUCT"]) && ahead.eat_token(&Token::Lt)) {
            return false;
        }
        let mut depth = 1;
        let close = ahead.rest.iter().position(|next| {
            depth += match next.token {
                Token::Lt => 1,
                Token::Gt => -1,
                Token::ShiftRight => -2,
                _ => 0,
            };
            depth <= 0
        });
        close.map(|close| self.take(close + 3)).is_some()
    }

    /// Takes a token, a whole group or a nested type.
    pub fn skip(&mut self) -> Result<()> {
        if self.group()?.is_none() && !self.eat_nested_type() && !self.is_empty() {
            self.take(1);
        }
        Ok(())
    }

    /// The parts between the commas outside brackets.
    pub fn split_commas(mut self) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        while !self.is_empty() {
            let (mut ahead, mut nesting) = (self, 0);
            while let Some(next) = ahead.rest.first() {
                match next.token {
                    Token::Comma if nesting <= 0 => break,
                    Token::LBracket => nesting += 1,
                    Token::RBracket => nesting -= 1,
                    _ => {}
                }
                ahead.skip()?;
            }
            parts.push(self.take(self.rest.len() - ahead.rest.len()));
            self.eat_token(&Token::Comma);
        }
        Ok(parts)
    }

    /// Takes a statement. It ends at a semicolon, or where one about a table starts.
    pub fn statement(&mut self) -> Self {
        let ends = |at: &usize| {
            let mut ahead = Self { rest: &self.rest[*at..], ..*self };
            ahead.eat_token(&Token::SemiColon)
                || *at > 0 && ahead.eat_any(&["CREATE TABLE", "ALTER TABLE"])
        };
        let length = (0..self.rest.len()).find(ends).unwrap_or(self.rest.len());
        let statement = self.take(length);
        self.eat_token(&Token::SemiColon);
        statement
    }

    /// The first token as it is written.
    pub fn first_text(&self) -> String {
        self.rest.first().map(|token| token.token.to_string()).unwrap_or_default()
    }
}
