//! The statements of a text.

use std::path::Path;

use datafusion::sql::sqlparser::ast::{self, CreateView, ObjectName, ObjectType, Query};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword as K;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};
use rustc_hash::FxHashMap;

use super::tables::Tables;
use super::tokens::{keyword, respell};
use super::{Fault, extent, invalid, limits, unsupported};
use crate::plan::WriteTarget;

const FORMATS: [&str; 3] = ["parquet", "csv", "json"];

/// The parser counts a subquery, with the table or expression that holds it, as several levels.
const PARSER_DEPTH: usize = 4 * limits::NESTING.most;

pub(super) enum Statement {
    /// A query, and where `COPY` writes its rows.
    Query(Box<Query>, Option<WriteTarget>),
    CreateView(Box<CreateView>),
    DropView {
        names: Vec<ObjectName>,
        if_exists: bool,
    },
}

pub(super) struct Script {
    tokens: std::vec::IntoIter<TokenWithSpan>,
    /// How the text spells the names that were folded.
    spellings: FxHashMap<String, String>,
}

impl Script {
    pub fn new(sql: &str, tables: &Tables) -> Result<Self, Fault> {
        let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| Fault::of_parser(error.into(), Span::empty()))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let mut spellings = FxHashMap::default();
        for TokenWithSpan { token, .. } in &mut tokens {
            if let Token::Word(word) = token
                && let Some(written) = tables.respell(word)
            {
                spellings.insert(word.value.clone(), written);
            }
        }
        Ok(Self { tokens: tokens.into_iter(), spellings })
    }

    pub fn spelling(&self, name: &str) -> Option<&str> {
        self.spellings.get(name).map(String::as_str)
    }

    /// The next statement that has any effect, and the place of its first word.
    pub fn next_statement(&mut self) -> Result<Option<(Statement, Span)>, Fault> {
        while self.tokens.len() > 0 {
            let tokens = self.tokens.by_ref().take_while(|token| token.token != Token::SemiColon);
            let tokens: Vec<_> = tokens.collect();
            if let (Some(first), Some(last)) = (tokens.first(), tokens.last())
                && !describes_tables(&tokens)
            {
                let (first, last) = (first.span, last.span);
                extent::check(&tokens)?;
                return Ok(Some((parse(respell(tokens), first, last)?, first)));
            }
        }
        Ok(None)
    }
}

/// Whether it is one of the statements that set a database up, and give no table any rows.
/// The catalog has taken their place. They are not parsed, for each database has its own syntax.
fn describes_tables(tokens: &[TokenWithSpan]) -> bool {
    const MODIFIERS: [K; 5] = [K::OR, K::REPLACE, K::TEMP, K::TEMPORARY, K::UNIQUE];
    let keywords = tokens.iter().map(keyword).filter(|it| !MODIFIERS.contains(it));
    let keywords: Vec<_> = keywords.collect();
    match keywords[..] {
        [K::CREATE, K::TABLE, ..] => {
            !keywords.contains(&K::SELECT) && !keywords.contains(&K::VALUES)
        }
        [K::ALTER, K::TABLE, ..] => keywords.contains(&K::KEY),
        [K::CREATE | K::DROP, K::INDEX | K::SCHEMA, ..]
        | [K::DROP, K::TABLE, ..]
        | [K::COMMENT, K::ON, ..]
        | [K::ANALYZE | K::VACUUM | K::BEGIN | K::COMMIT | K::GRANT | K::USE, ..] => true,
        _ => false,
    }
}

fn parse(tokens: Vec<TokenWithSpan>, first: Span, last: Span) -> Result<Statement, Fault> {
    let parser = Parser::new(&GenericDialect).with_recursion_limit(PARSER_DEPTH);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let malformed = |error| Fault::of_parser(error, last);
    let opening = parser.peek_token().to_string().to_uppercase();
    let statement = if parser.parse_keyword(K::COPY) {
        let (query, path, format) = copy(&mut parser).map_err(malformed)?;
        let target = target(&path, format).map_err(|error| Fault::at(last, error))?;
        Statement::Query(query, Some(target))
    } else {
        match parser.parse_statement().map_err(malformed)? {
            ast::Statement::Query(query) => Statement::Query(query, None),
            ast::Statement::CreateView(view) => Statement::CreateView(view.into()),
            ast::Statement::Drop { object_type: ObjectType::View, names, if_exists, .. } => {
                Statement::DropView { names, if_exists }
            }
            ast::Statement::CreateTable(_) => {
                return Err(Fault::at(first, unsupported("CREATE TABLE AS")));
            }
            _ => return Err(Fault::at(first, unsupported(format!("this {opening} statement")))),
        }
    };
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(statement),
        extra => parser.expected("the end of the statement", extra).map_err(malformed),
    }
}

/// What follows `COPY`: the source, the path and any format, as DataFusion or PostgreSQL spells it.
fn copy(parser: &mut Parser) -> Result<(Box<Query>, String, Option<String>), ParserError> {
    let query = if parser.consume_token(&Token::LParen) {
        let query = parser.parse_query()?;
        parser.expect_token(&Token::RParen)?;
        query
    } else {
        super::syntax::select_all_from(parser.parse_object_name(false)?)
    };
    parser.expect_keyword(K::TO)?;
    let (path, mut format) = (parser.parse_literal_string()?, None);
    if parser.parse_keywords(&[K::STORED, K::AS]) {
        format = Some(parser.parse_identifier()?.value);
    } else if parser.consume_token(&Token::LParen)
        || (parser.parse_keyword(K::WITH) && parser.expect_token(&Token::LParen).map(|_| true)?)
    {
        parser.parse_comma_separated(|parser| {
            if parser.expect_one_of_keywords(&[K::FORMAT, K::HEADER])? == K::FORMAT {
                format = Some(parser.parse_identifier()?.value);
            } else {
                // A CSV file always gets a header.
                _ = parser.parse_keyword(K::TRUE);
            }
            Ok(())
        })?;
        parser.expect_token(&Token::RParen)?;
    }
    Ok((query, path, format))
}

fn target(path: &str, format: Option<String>) -> crate::Result<WriteTarget> {
    let known = |name: &str| FORMATS.into_iter().find(|format| format.eq_ignore_ascii_case(name));
    if path.is_empty() {
        return Err(invalid("COPY needs the name of a folder"));
    }
    let format = match format {
        Some(name) => known(&name).ok_or_else(|| {
            invalid(format!("COPY cannot write `{name}`, only {}", FORMATS.join(", ")))
        })?,
        None => {
            Path::new(path).extension().and_then(|it| known(it.to_str()?)).unwrap_or(FORMATS[0])
        }
    };
    Ok(WriteTarget { path: path.into(), format: format.into() })
}
