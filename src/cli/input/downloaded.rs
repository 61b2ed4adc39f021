//! What public suites put around their queries: `EXPLAIN`, true counts, and views in other files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword as K;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::Query;
use crate::Result;
use crate::cli::output::folder_of;
use crate::engine::storage;
use crate::frontend::sql;

/// The stems of the files whose views all queries of their folder see.
const SHARED: [&str; 2] = ["create", "views"];

/// The tokens of a text, unless the planner would refuse it as a whole.
pub(super) fn tokens(text: &str) -> Option<Vec<TokenWithSpan>> {
    let tokenize = || Tokenizer::new(&GenericDialect, text).tokenize_with_location().ok();
    (text.len() <= sql::MAX_BYTES).then(tokenize)?
}

fn keyword(token: &TokenWithSpan) -> K {
    if let Token::Word(word) = &token.token { word.keyword } else { K::NoKeyword }
}

fn is_blank(token: &&TokenWithSpan) -> bool {
    matches!(token.token, Token::Whitespace(_))
}

/// The text with blanks in place of each `EXPLAIN` and its options, so that errors keep their places.
pub(super) fn without_explain(text: String) -> String {
    let has_word = text.as_bytes().windows(7).any(|word| word.eq_ignore_ascii_case(b"explain"));
    let Some(tokens) = has_word.then(|| tokens(&text)).flatten() else { return text };
    let spans = tokens.split(|token| token.token == Token::SemiColon).filter_map(|statement| {
        let words = Vec::from_iter(statement.iter().filter(|token| !is_blank(token)));
        let first = words.first().filter(|first| keyword(first) == K::EXPLAIN)?;
        let starts = [K::SELECT, K::WITH, K::VALUES, K::COPY];
        let query = words.iter().position(|word| starts.contains(&keyword(word)))?;
        let last = words[..query].iter().rfind(|word| word.token != Token::LParen)?;
        let (start, end) = (first.span.start, last.span.end);
        Some((start.line, start.column)..(end.line, end.column))
    });
    let (mut spans, mut place) = (spans.peekable(), (1, 1));
    let blanked = text.chars().map(|letter| {
        spans.next_if(|span| span.end <= place);
        let is_inside = spans.peek().is_some_and(|span| span.contains(&place));
        place = if letter == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
        if is_inside && letter != '\n' { ' ' } else { letter }
    });
    blanked.collect()
}

/// For a file of lines such as `79851||SELECT COUNT(*) ...`: the text with a `;` in place of each
/// count, and the counts by where their statements then start.
pub(super) fn without_counts(text: &str) -> Option<(String, HashMap<usize, u64>)> {
    let counted = |line: &str| {
        let (count, _) = line.split_once("||")?;
        Some((count.trim().parse::<u64>().ok()?, count.len() + 2))
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("--"));
    counted(lines.next()?)?;
    let (mut plain, mut counts) = (String::new(), HashMap::new());
    for line in text.split_inclusive('\n') {
        match counted(line) {
            Some((count, length)) => {
                counts.insert(plain.len() + 1, count);
                plain.extend([";", &" ".repeat(length - 1), &line[length..]]);
            }
            None => plain += line,
        }
    }
    Some((plain, counts))
}

fn shared_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = super::files_in(folder, "sql").unwrap_or_default();
    files.retain(|file| is_shared(file));
    files
}

pub(super) fn is_shared(file: &Path) -> bool {
    SHARED.iter().any(|stem| super::stem(file).eq_ignore_ascii_case(stem))
}

/// The file in which a folder defines its tables.
pub(super) fn ddl_in(folder: &Path) -> Result<Option<PathBuf>> {
    let files = super::files_in(folder, "sql")?;
    let creates = |file: &&PathBuf| {
        is_shared(file) && storage::declared_in(file).is_ok_and(|tables| !tables.is_empty())
    };
    let schema = files.iter().find(|file| storage::is_schema(file));
    Ok(schema.or_else(|| files.iter().find(creates)).cloned())
}

#[derive(Clone)]
struct View {
    name: String,
    text: String,
    /// Every word of that text, in lower case.
    words: HashSet<String>,
}

fn words(tokens: &[TokenWithSpan]) -> impl Iterator<Item = String> {
    tokens.iter().filter_map(|token| match &token.token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    })
}

/// The views that a text creates.
fn views(text: &str) -> Vec<View> {
    let tokens = tokens(text).unwrap_or_default();
    let ends = tokens.iter().filter(|token| token.token == Token::SemiColon);
    let statements = tokens.split(|token| token.token == Token::SemiColon);
    let views =
        statements.zip(super::suite::ranges_ending_at(ends, text)).filter_map(|(own, range)| {
            let is_modifier =
                |word: &K| matches!(word, K::OR | K::REPLACE | K::TEMP | K::TEMPORARY);
            let opening = own.iter().filter(|token| !is_blank(token)).map(keyword);
            opening
                .filter(|word| !is_modifier(word))
                .take(2)
                .eq([K::CREATE, K::VIEW])
                .then_some(())?;
            let body =
                own.iter().position(|it| it.token == Token::LParen || keyword(it) == K::AS)?;
            let text = text[range].trim();
            // The last of a file may end in a comment.
            let text =
                if text.ends_with(';') { format!("{text}\n") } else { format!("{text}\n;\n") };
            Some(View { name: words(&own[..body]).last()?, text, words: words(own).collect() })
        });
    views.collect()
}

/// Gives each query the views that it needs from `schema`, and from the `create.sql` and `views.sql`
/// of its folder and of those above it within `root`. A view that it does not name cannot fail it.
pub(super) fn share_views(queries: &mut [Query], root: Option<&Path>, schema: Option<&Path>) {
    let mut by_folder = HashMap::new();
    for query in queries {
        let folder = query.place.as_deref().map(|place| folder_of(Path::new(place)).to_owned());
        let shared: &Vec<View> = by_folder.entry(folder).or_insert_with_key(|folder| {
            let above = folder.iter().flat_map(|folder| folder.ancestors()).enumerate();
            let is_inside = |folder: &Path| root.is_some_and(|root| folder.starts_with(root));
            let folders = Vec::from_iter(above.filter(|it| it.0 == 0 || is_inside(it.1)));
            let files = folders.into_iter().rev().flat_map(|(_, folder)| shared_files(folder));
            let files = schema.map(Path::to_owned).into_iter().chain(files);
            files.flat_map(|file| views(&super::read(&file).unwrap_or_default())).collect()
        });
        query.lead.views.clear();
        let Some(own) = query.sql().ok().filter(|_| !shared.is_empty()) else { continue };
        let mut named = HashSet::<String>::from_iter(words(&tokens(&own).unwrap_or_default()));
        // The nearest definition of a name wins.
        let mut taken = HashSet::<String>::from_iter(views(&own).into_iter().map(|view| view.name));
        let mut needed = Vec::new();
        for view in shared.iter().rev() {
            if named.contains(&view.name) && taken.insert(view.name.clone()) {
                named.extend(view.words.iter().cloned());
                needed.push(&*view.text);
            }
        }
        query.lead.views = needed.into_iter().rev().collect();
    }
}
