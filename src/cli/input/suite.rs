//! Finds the queries in `.sql` files as public suites publish them.

use std::ops::Range;
use std::path::Path;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::Query;
use crate::Result;
use crate::notice::note;

pub(super) fn folder_queries(folder: &Path) -> Result<Vec<Query>> {
    let mut queries = Vec::new();
    for path in super::files_in(folder, "sql")? {
        let found = file_queries(Query::in_file(&path, super::read(&path)));
        if found.is_empty() {
            note(format_args!("skipping {}: it holds no query", path.display()));
        }
        queries.extend(found);
    }
    let plans = super::files_in(folder, super::workload::SUBSTRAIT)?;
    for plan in plans.iter().map(|path| Query::in_substrait_file(path)) {
        // Beside `q1.sql`, the plan keeps its extension.
        let is_taken = queries.iter().any(|query| query.name == plan.name);
        let name = if is_taken { format!("{}.substrait", plan.name) } else { plan.name.clone() };
        queries.push(Query { name, ..plan });
    }
    Ok(queries)
}

/// The queries in a whole file. If there are several, they are named `NAME-1`, `NAME-2` and so on.
pub(super) fn file_queries(file: Query) -> Vec<Query> {
    let Some(texts) = file.text.as_deref().ok().and_then(split) else {
        // It stays in the suite, to fail there with its cause.
        return vec![file];
    };
    let is_alone = texts.len() == 1;
    let named = texts.into_iter().zip(1..).map(|(text, number)| Query {
        name: if is_alone { file.name.clone() } else { format!("{}-{number}", file.name) },
        place: file.place.clone(),
        text: Ok(text),
        substrait: None,
    });
    named.collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Statement {
    /// Anything not known to be another kind, so that a typo fails and is not skipped.
    Query,
    View,
    /// Prepares or loads a database, which is the business of `--data` here.
    Setup,
}

/// The text of each query, after the view statements before it. All else is blanked, and not cut
/// out, so that errors give the file's own lines and columns.
fn split(text: &str) -> Option<Vec<String>> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location().ok()?;
    let ends = tokens.iter().filter(|token| token.token == Token::SemiColon);
    let mut ranges = ranges_ending_at(ends, text).into_iter();
    let (mut before, mut queries) = (String::new(), Vec::new());
    for tokens in tokens.split(|token| token.token == Token::SemiColon) {
        let statement = &text[ranges.next()?];
        let kind = classify(tokens);
        if kind == Statement::Query {
            queries.push(format!("{before}{statement}"));
        }
        if kind == Statement::View {
            before += statement;
        } else {
            let last_line = statement.rsplit('\n').next().unwrap_or_default();
            before += &"\n".repeat(statement.matches('\n').count());
            before += &" ".repeat(last_line.chars().count());
        }
    }
    Some(queries)
}

/// Cuts `text` after each of these tokens. The tokenizer counts lines and characters, not bytes.
fn ranges_ending_at<'a>(
    ends: impl Iterator<Item = &'a TokenWithSpan>,
    text: &str,
) -> Vec<Range<usize>> {
    let mut ends = ends.map(|token| (token.span.start.line, token.span.start.column)).peekable();
    let (mut ranges, mut start, mut place) = (Vec::new(), 0, (1, 1));
    for (offset, character) in text.char_indices() {
        if ends.next_if_eq(&place).is_some() {
            ranges.push(start..offset + 1);
            start = offset + 1;
        }
        place = if character == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
    }
    ranges.push(start..text.len());
    ranges
}

fn classify(tokens: &[TokenWithSpan]) -> Statement {
    use Keyword as K;
    let tokens = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
    let words = tokens.map(|token| match &token.token {
        Token::Word(word) => word.keyword,
        _ => K::NoKeyword,
    });
    let is_modifier = |word: &K| matches!(word, K::OR | K::REPLACE | K::TEMP | K::TEMPORARY);
    match &words.filter(|word| !is_modifier(word)).collect::<Vec<_>>()[..] {
        [K::CREATE | K::DROP, K::VIEW, ..] => Statement::View,
        [K::COPY, rest @ ..] if !rest.contains(&K::TO) => Statement::Setup,
        []
        | [K::CREATE | K::ALTER | K::DROP | K::COMMENT | K::GRANT | K::LOAD, ..]
        | [K::SET | K::USE | K::ANALYZE | K::VACUUM | K::BEGIN | K::COMMIT, ..] => Statement::Setup,
        _ => Statement::Query,
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn queries_keep_their_lines_and_the_views_before_them() {
        let text = "select 'é;';\ncreate view v as select 2; -- a; b\nset x = 1; select 3";
        let second = "            \ncreate view v as select 2;\n           select 3";
        assert_eq!(split(text).unwrap(), ["select 'é;';", second]);
    }

    #[test]
    fn definitions_hold_no_query_but_a_typo_is_one() {
        let definitions = "create table t (a int);\ncreate index i on t (a);\ncopy t from 'f';\n";
        assert_eq!(split(definitions).unwrap(), [""; 0]);
        assert_eq!(split("selec 1").unwrap(), ["selec 1"]);
        assert_eq!(split("copy (select a from t) to 'out'").unwrap().len(), 1);
    }
}
