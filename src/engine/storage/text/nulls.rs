//! Tells NULL from the empty string in a text column, by the habits of the program that wrote it.

use super::escape::NULL_MARK;
use super::records::Cell;

/// Whether this stands for NULL in a column that is not text.
pub(super) fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 7] = ["", NULL_MARK, "null", "na", "n/a", "#n/a", "none"];
    text.len() <= 4 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// How the cells of one column are written.
#[derive(Clone, Copy, Default)]
pub(super) struct Habits {
    has_bare: bool,
    has_bare_value: bool,
    has_needless_quotes: bool,
    has_empty: bool,
    has_mark: bool,
    has_word: bool,
}

impl Habits {
    pub fn add(&mut self, Cell { text, quoted }: Cell) {
        if quoted {
            self.has_needless_quotes = self.has_needless_quotes
                || !text.is_empty() && text.chars().all(char::is_alphanumeric);
            return;
        }
        self.has_bare = true;
        if is_missing(text) {
            self.has_empty |= text.is_empty();
            self.has_mark |= text == NULL_MARK;
            self.has_word |= text.eq_ignore_ascii_case("null");
        } else {
            self.has_bare_value = true;
        }
    }
}

/// Which cells of a text column are NULL, besides `\N`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Nulls {
    keeps_empty: bool,
    keeps_quoted_empty: bool,
    /// The bare word NULL.
    word: bool,
    /// Every bare word that is NULL in other columns.
    all_words: bool,
}

impl Nulls {
    /// For each column, from its habits and whether it is text.
    ///
    /// `is_dump` says that the files have tabs and no header, as databases dump them.
    pub fn of(columns: &[(Habits, bool)], nullable: &[bool], is_dump: bool) -> Vec<Self> {
        let mut typed = columns.iter().filter(|(_, is_text)| !is_text).map(|(habits, _)| habits);
        let uses_word = typed.clone().any(|habits| habits.has_word);
        let uses_mark = columns.iter().any(|(habits, _)| habits.has_mark)
            && !typed.any(|habits| habits.has_empty);
        let nulls = |((habits, _), nullable): (&(Habits, bool), &bool)| Self {
            keeps_empty: uses_mark || is_dump && !nullable,
            // Some programs quote every cell, and most quote a NULL that is alone on its line.
            keeps_quoted_empty: uses_mark || !nullable || habits.has_bare && columns.len() > 1,
            word: uses_word && *nullable,
            all_words: habits.has_needless_quotes && !habits.has_bare_value && *nullable,
        };
        columns.iter().zip(nullable).map(nulls).collect()
    }

    pub fn contain(self, Cell { text, quoted }: Cell) -> bool {
        match text {
            "" if quoted => !self.keeps_quoted_empty,
            "" => !self.keeps_empty,
            _ if quoted => false,
            NULL_MARK => true,
            "NULL" | "null" if self.word => true,
            _ => self.all_words && is_missing(text),
        }
    }
}
