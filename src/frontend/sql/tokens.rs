//! Respells what the parser would refuse or misread.

use datafusion::sql::sqlparser::keywords::Keyword as K;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::syntax::DISTINCT_SETS;

/// Ends the names of the two operators that [`respell`] makes.
pub(super) const DISTINCT_FROM: &str = "DISTINCT FROM";

/// The tokens must hold no white space.
pub(super) fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut kept: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // Where the open brackets start, and the one that closed last.
    let (mut open, mut closed) = (Vec::new(), 0);
    for token in tokens {
        let (span, is_operator) = (token.span, is_set_operator(&token));
        if is_operator
            && kept.last().is_some_and(|last| *last == Token::RParen)
            && kept[..closed].last().is_some_and(|before| *before == Token::LParen)
        {
            // In an expression, it would take `((query) UNION (query))` to end after the first.
            let start = [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
            kept.splice(closed..closed, start.map(|token| TokenWithSpan { token, span }));
        }
        kept.push(token);
        if let Some((count, new)) = respelled_end(&kept) {
            kept.splice(
                kept.len() - count..,
                new.into_iter().map(|token| TokenWithSpan { token, span }),
            );
        }
        match kept.last().map(|last| &last.token) {
            Some(Token::LParen) => open.push(kept.len() - 1),
            Some(Token::RParen) => closed = open.pop().unwrap_or(0),
            _ => {}
        }
    }
    kept
}

pub(super) fn keyword(token: &TokenWithSpan) -> K {
    match &token.token {
        Token::Word(word) => word.keyword,
        _ => K::NoKeyword,
    }
}

fn is_set_operator(token: &TokenWithSpan) -> bool {
    matches!(keyword(token), K::UNION | K::INTERSECT | K::EXCEPT)
}

/// How many of the last tokens to replace, and by what.
fn respelled_end(tokens: &[TokenWithSpan]) -> Option<(usize, Vec<Token>)> {
    let back = |count: usize| tokens.len().checked_sub(count).map(|at| &tokens[at]);
    let words = [4, 3, 2, 1].map(|count| back(count).map_or(K::NoKeyword, keyword));
    let operator = |start| vec![Token::CustomBinaryOperator(format!("{start} {DISTINCT_FROM}"))];
    let spelled = |words: &[&str]| words.iter().copied().map(Token::make_keyword).collect();
    Some(match (words, &back(1)?.token) {
        // It would read `a IS DISTINCT FROM b AND c` as `a IS DISTINCT FROM (b AND c)`.
        ([_, K::IS, K::DISTINCT, K::FROM], _) => (3, operator("IS")),
        ([K::IS, K::NOT, K::DISTINCT, K::FROM], _) => (4, operator("IS NOT")),
        ([_, K::GROUP, K::BY, K::DISTINCT], _) => {
            (1, vec![Token::SingleQuotedString(DISTINCT_SETS.into()), Token::Comma])
        }
        // Here ALL is the opposite of DISTINCT, and does not stand for the keys.
        (
            [K::GROUP, K::BY, K::ALL, K::NoKeyword | K::ROLLUP | K::CUBE | K::GROUPING],
            next @ (Token::Word(_) | Token::LParen | Token::Number(..)),
        ) => (2, vec![next.clone()]),
        ([_, K::AS, K::MATERIALIZED, _], Token::LParen) => (2, vec![Token::LParen]),
        ([K::AS, K::NOT, K::MATERIALIZED, _], Token::LParen) => (3, vec![Token::LParen]),
        // A table or a column may be named so.
        ([_, _, K::TOP, _], next) if !matches!(next, Token::Number(..) | Token::LParen) => {
            (2, vec![Token::make_word("top", Some('"')), next.clone()])
        }
        // `(date + 30 days)`, as TPC-DS has it.
        ([_, _, K::DAYS, _], Token::RParen) => match (&back(4)?.token, &back(3)?.token) {
            (Token::Plus | Token::Minus, Token::Number(count, _)) => {
                let days = Token::SingleQuotedString(format!("{count} days"));
                (3, vec![Token::make_keyword("INTERVAL"), days, Token::RParen])
            }
            _ => return None,
        },
        // It would take these for aliases.
        ([_, _, K::NoKeyword, _], Token::Word(word))
            if word.quote_style.is_none()
                && matches!(back(2)?.token, Token::Word(_) | Token::RParen) =>
        {
            match &word.value {
                it if it.eq_ignore_ascii_case("ISNULL") => (1, spelled(&["IS", "NULL"])),
                it if it.eq_ignore_ascii_case("NOTNULL") => (1, spelled(&["IS", "NOT", "NULL"])),
                _ => return None,
            }
        }
        _ => return None,
    })
}
