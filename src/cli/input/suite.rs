//! Finds the queries in `.sql` files as public suites publish them.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{KnownAnswer, Query, downloaded};
use crate::Result;
use crate::engine::storage;
use crate::notice::note;

/// Links could lead round in a circle.
const DEEPEST: usize = 8;

/// The queries of a folder and of its subfolders. A name that several have gets their folders.
pub(super) fn folder_queries(root: &Path) -> Result<Vec<Query>> {
    let (mut found, mut pending) = (Vec::new(), vec![(root.to_owned(), Vec::<String>::new())]);
    let mut seen = HashSet::new();
    while let Some((folder, path)) = pending.pop() {
        if path.len() > DEEPEST || !seen.insert(folder.canonicalize().unwrap_or(folder.clone())) {
            continue;
        }
        found.extend(own_queries(&folder)?.into_iter().map(|query| (path.clone(), query)));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names =
            Vec::from_iter(names.filter(|it| !it.starts_with('.') && folder.join(it).is_dir()));
        names.sort_by_cached_key(|name| (super::natural_key(name), name.clone()));
        let below = |name: String| (folder.join(&name), [&path[..], &[name]].concat());
        pending.extend(names.into_iter().rev().map(below));
    }
    let mut bearers = HashMap::<String, usize>::new();
    found.iter().for_each(|(_, query)| *bearers.entry(query.name.clone()).or_default() += 1);
    let named = found.into_iter().map(|(path, query)| match bearers[&query.name] {
        1 => query,
        _ => Query { name: [path, vec![query.name.clone()]].concat().join("/"), ..query },
    });
    Ok(named.collect())
}

fn own_queries(folder: &Path) -> Result<Vec<Query>> {
    let mut queries = Vec::new();
    for path in super::files_in(folder, "sql")? {
        let found = queries_at(&path);
        if found.is_empty() && !downloaded::is_shared(&path) {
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

/// The queries in one file of a suite. Its schema and its dumps have none.
fn queries_at(path: &Path) -> Vec<Query> {
    if storage::is_schema(path) {
        return Vec::new();
    }
    match super::read(path) {
        Ok(text) if is_dump(&text) => Vec::new(),
        text => file_queries(Query::in_file(path, text.map(downloaded::without_explain))),
    }
}

/// A dump also holds rows and the commands of a shell, which would pass for queries with a typo.
fn is_dump(text: &str) -> bool {
    let has_query = |tokens: Vec<_>| statements(&tokens).any(|kind| kind == Statement::Query);
    storage::tokenize_dump(text).is_ok_and(|tokens| !has_query(tokens))
}

/// The queries in a whole file. If there are several, they are named `NAME-1`, `NAME-2` and so on.
pub(super) fn file_queries(file: Query) -> Vec<Query> {
    let text = file.text.as_deref().ok();
    let counted = text.and_then(downloaded::without_counts);
    let text = counted.as_ref().map(|(plain, _)| &**plain).or(text);
    let Some(texts) = text.and_then(split) else {
        // It stays in the suite, to fail there with its cause.
        return vec![file];
    };
    let is_alone = texts.len() == 1;
    let named = texts.into_iter().zip(1..).map(|((lead, text), number)| Query {
        answer: (counted.as_ref().and_then(|(_, counts)| counts.get(&lead.start)))
            .map(|count| KnownAnswer::Count(*count)),
        name: if is_alone { file.name.clone() } else { format!("{}-{number}", file.name) },
        place: file.place.clone(),
        lead,
        text: Ok(text.to_owned()),
        substrait: None,
    });
    named.collect()
}

/// What stands before a query in its file: the views, and blanks in place of all else, so that
/// errors give the file's own lines and columns.
#[derive(Clone, Debug, Default)]
pub(super) struct Lead {
    /// The queries of a file share it. Each has its first `bytes`, and then `indent` spaces.
    shared: Arc<str>,
    bytes: usize,
    indent: usize,
    /// Where the query starts in its file.
    start: usize,
    /// The views of other files that it needs.
    pub views: String,
}

impl Lead {
    pub fn before(&self, statement: &str) -> String {
        [&*self.views, &self.shared[..self.bytes], &" ".repeat(self.indent), statement].concat()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Statement {
    /// Anything not known to be another kind, so that a typo fails and is not skipped.
    Query,
    View,
    /// Prepares or loads a database, which is the business of `--data` here.
    Setup,
}

/// Each query of a text, unless the planner would refuse the text as a whole.
fn split(text: &str) -> Option<Vec<(Lead, &str)>> {
    let tokens = downloaded::tokens(text)?;
    let ends = tokens.iter().filter(|token| token.token == Token::SemiColon);
    let (mut before, mut indent, mut queries) = (String::new(), 0, Vec::new());
    for (kind, range) in statements(&tokens).zip(ranges_ending_at(ends, text)) {
        let (start, statement) = (range.start, &text[range]);
        if kind == Statement::Query {
            queries.push((before.len(), indent, start, statement));
        }
        if kind == Statement::View {
            before += &" ".repeat(take(&mut indent));
            before += statement;
        } else if let Some((_, last_line)) = statement.rsplit_once('\n') {
            before.extend(statement.matches('\n'));
            indent = last_line.chars().count();
        } else {
            indent += statement.chars().count();
        }
    }
    let shared = Arc::<str>::from(before);
    let led = |(bytes, indent, start, query)| {
        (Lead { shared: shared.clone(), bytes, indent, start, views: String::new() }, query)
    };
    Some(queries.into_iter().map(led).collect())
}

/// Cuts `text` after each of these tokens. The tokenizer counts lines and characters, not bytes.
pub(super) fn ranges_ending_at<'a>(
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

fn statements(tokens: &[TokenWithSpan]) -> impl Iterator<Item = Statement> {
    tokens.split(|token| token.token == Token::SemiColon).map(classify)
}

fn classify(tokens: &[TokenWithSpan]) -> Statement {
    use Keyword as K;
    let tokens = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
    let opening: String = tokens.clone().take(4).map(ToString::to_string).collect();
    // These are how pg_dump sets an option and a sequence.
    if matches!(&*opening, "SELECTpg_catalog.set_config" | "SELECTpg_catalog.setval") {
        return Statement::Setup;
    }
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
        | [K::REVOKE | K::LOCK | K::UNLOCK | K::PRAGMA, ..]
        | [K::SET | K::USE | K::ANALYZE | K::VACUUM | K::BEGIN | K::COMMIT, ..] => Statement::Setup,
        _ => Statement::Query,
    }
}

#[cfg(test)]
mod tests {
    use super::is_dump;

    fn split(text: &str) -> Option<Vec<String>> {
        Some(super::split(text)?.iter().map(|(lead, query)| lead.before(query)).collect())
    }

    #[test]
    fn queries_keep_their_lines_and_the_views_before_them() {
        let text = "select 'é;';\ncreate view v as select 2; -- a; b\nset x = 1; select 3";
        let second = "            \ncreate view v as select 2;\n           select 3";
        assert_eq!(split(text).unwrap(), ["select 'é;';", second]);
    }

    #[test]
    fn the_queries_of_a_file_share_what_stands_before_them() {
        let text = "select 1; select 2;\n".repeat(1_000);
        let queries = super::split(&text).unwrap();
        let ((first, _), (last, query)) = (&queries[0], &queries[1_999]);
        assert!(std::sync::Arc::ptr_eq(&first.shared, &last.shared));
        assert_eq!(last.before(query), "\n".repeat(999) + "          select 2;");
    }

    #[test]
    fn a_file_past_the_limit_on_sql_is_left_whole() {
        let padded = |bytes: usize| format!("select 1; select 2 --{}", "-".repeat(bytes - 21));
        assert_eq!(split(&padded(crate::frontend::sql::MAX_BYTES)).unwrap().len(), 2);
        assert_eq!(split(&padded(crate::frontend::sql::MAX_BYTES + 1)), None);
    }

    #[test]
    fn a_dump_holds_no_query_unless_one_is_added() {
        for dump in [
            "\\restrict k\nSELECT pg_catalog.set_config('search_path', '', false);\n\
             CREATE TABLE t (a int);\nCOPY t (a) FROM stdin;\n1\n\\.\n\
             SELECT pg_catalog.setval('s', 1, true);\nREVOKE ALL ON t FROM PUBLIC;\n",
            "/*!40101 SET NAMES utf8 */;\nCREATE TABLE `t` (a text);\nLOCK TABLES `t` WRITE;\n\
             INSERT INTO `t` VALUES ('it\\'s');\nUNLOCK TABLES;\n",
            "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\nCREATE TABLE t (a);\nCOMMIT;\n",
            "USE [shop]\nGO\nCREATE TABLE [t] ([a] int)\nGO\n",
            "\\copy t from 't.csv' csv\n",
        ] {
            assert!(is_dump(dump), "{dump}");
            assert!(!is_dump(&format!("{dump}select a from t")), "{dump}");
        }
        assert!(!is_dump("insert into t select a from u where a in (1);"));
    }

    #[test]
    fn definitions_hold_no_query_but_a_typo_is_one() {
        let definitions = "create table t (a int);\ncreate index i on t (a);\ncopy t from 'f';\n";
        assert_eq!(split(definitions).unwrap(), [""; 0]);
        assert_eq!(split("selec 1").unwrap(), ["selec 1"]);
        assert_eq!(split("copy (select a from t) to 'out'").unwrap().len(), 1);
    }
}
