//! Checks the limits that the parser needs: it takes a kilobyte or more for a token, and recurses
//! without bound on types and intervals.

use datafusion::sql::sqlparser::keywords::Keyword as K;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::keyword;
use super::{Fault, limits};
use crate::Result;

/// The tokens of one statement, without white space.
pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<(), Fault> {
    let (mut extent, mut previous) = (Extent::default(), None);
    for (count, token) in (1..).zip(tokens) {
        let checked = limits::TOKENS.check(count).and_then(|()| extent.add(token, previous));
        checked.map_err(|error| Fault::at(token.span, error))?;
        previous = Some(token);
    }
    Ok(())
}

#[derive(Default)]
struct Extent {
    selects: usize,
    /// How many `.member` and `[subscript]` follow one another up to here.
    suffixes: usize,
    /// The same, before each open bracket.
    open: Vec<usize>,
    /// The open brackets of types such as `ARRAY<INT>`.
    angles: usize,
    /// How many `INTERVAL`s follow one another up to here. Each holds the next.
    intervals: usize,
}

impl Extent {
    fn add(&mut self, token: &TokenWithSpan, previous: Option<&TokenWithSpan>) -> Result<()> {
        self.selects += usize::from(matches!(keyword(token), K::SELECT | K::VALUES));
        self.suffixes += usize::from(matches!(token.token, Token::Period | Token::LBracket));
        self.intervals = if keyword(token) == K::INTERVAL { self.intervals + 1 } else { 0 };
        limits::EXPRESSION_DEPTH.check(self.intervals)?;
        limits::OPERATORS.check(self.selects)?;
        limits::SUFFIXES.check(self.suffixes)?;
        match token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                self.open.push(std::mem::take(&mut self.suffixes));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                self.suffixes = self.open.pop().unwrap_or(0);
            }
            Token::Lt if matches!(previous.map(keyword), Some(K::ARRAY | K::STRUCT)) => {
                self.angles += 1;
            }
            Token::Gt if self.angles > 0 => self.angles -= 1,
            Token::ShiftRight if self.angles > 1 => self.angles -= 2,
            Token::Period => {}
            _ if previous.is_some_and(|it| *it == Token::Period) => {}
            _ => self.suffixes = 0,
        }
        limits::NESTING.check(self.open.len() + self.angles)
    }
}
