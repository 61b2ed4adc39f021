//! Reads rule text into s-expressions that remember where they stood.

use std::ops::Range;

/// No sane rule nests this deep, and the limit keeps every later step off the end of the stack.
const MAX_DEPTH: usize = 32;

/// A word or a list.
#[derive(Debug)]
pub(super) struct Form<'t> {
    pub span: Range<usize>,
    pub shape: Shape<'t>,
}

#[derive(Debug)]
pub(super) enum Shape<'t> {
    Word(&'t str),
    List(Vec<Form<'t>>),
}

/// A fault at a byte offset of the text.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub message: String,
}

impl<'t> Form<'t> {
    pub fn word(&self) -> Option<&'t str> {
        match self.shape {
            Shape::Word(word) => Some(word),
            Shape::List(_) => None,
        }
    }

    pub fn variable(&self) -> Option<&'t str> {
        self.word().filter(|word| word.starts_with('?'))
    }

    /// The first word of a list, and the rest of it.
    pub fn call(&self) -> Option<(&'t str, &[Form<'t>])> {
        let Shape::List(items) = &self.shape else { return None };
        let (head, rest) = items.split_first()?;
        Some((head.word()?, rest))
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { offset: self.span.start, message: message.into() }
    }
}

impl Fault {
    /// The message, with its place and its source line.
    pub fn render(&self, file: &str, text: &str) -> String {
        let start = text[..self.offset].rfind('\n').map_or(0, |newline| newline + 1);
        let source = text[start..].lines().next().unwrap_or("").replace('\t', " ");
        let column = text[start..self.offset].chars().count();
        let (line, indent) = (line_of(text, self.offset), " ".repeat(column));
        format!("{file}:{line}:{}: {}\n  {source}\n  {indent}^", column + 1, self.message)
    }
}

pub(super) fn line_of(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

/// The text's top-level forms. A `;` starts a comment.
///
/// `lowered` is the text in ASCII lower case. Only variables and the names of rules keep theirs.
pub(super) fn read<'t>(text: &'t str, lowered: &'t str) -> Result<Vec<Form<'t>>, Fault> {
    let fault = |offset, message: &str| Fault { offset, message: message.into() };
    let mut open: Vec<(usize, Vec<Form>)> = Vec::new();
    let mut forms = Vec::new();
    let mut offset = 0;
    while let Some(next) = text[offset..].chars().next() {
        let (start, rest) = (offset, &text[offset..]);
        offset += next.len_utf8();
        match next {
            ';' => offset = start + rest.find('\n').unwrap_or(rest.len()),
            '(' if open.len() == MAX_DEPTH => {
                return Err(fault(start, &format!("rules may nest at most {MAX_DEPTH} deep")));
            }
            '(' => open.push((start, std::mem::take(&mut forms))),
            ')' => {
                let (opened, outer) = open.pop().ok_or(fault(start, "this `)` closes nothing"))?;
                let items = std::mem::replace(&mut forms, outer);
                forms.push(Form { span: opened..offset, shape: Shape::List(items) });
            }
            _ if next.is_whitespace() || next == '\u{feff}' => {}
            _ => {
                let ends_word = |c: char| c.is_whitespace() || matches!(c, '(' | ')' | ';');
                offset = start + rest.find(ends_word).unwrap_or(rest.len());
                let is_name = next == '?' || open.len() == 1 && forms.len() == 1;
                let word = &(if is_name { text } else { lowered })[start..offset];
                forms.push(Form { span: start..offset, shape: Shape::Word(word) });
            }
        }
    }
    match open.first() {
        Some((opened, _)) => Err(fault(*opened, "this `(` is never closed")),
        None => Ok(forms),
    }
}

/// The comment lines directly above `offset`, as one paragraph.
pub(super) fn comment_before(text: &str, offset: usize) -> String {
    let lines = text[..offset].trim_end_matches([' ', '\t']).lines().rev();
    let mut comment: Vec<&str> = lines
        .map_while(|line| line.trim_start().strip_prefix(';'))
        .map(|line| line.trim_start_matches(';').trim())
        .filter(|line| !line.is_empty())
        .collect();
    comment.reverse();
    comment.join(" ")
}
