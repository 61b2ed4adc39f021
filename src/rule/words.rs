//! The words that a host adds to the rule language.

use crate::host::{Subplan, Supplied};
use crate::property::Distribution;
use crate::{Error, ErrorKind, Result};

pub(crate) type HostGuard = Supplied<dyn Fn(&Subplan) -> bool + Send + Sync>;

#[derive(Clone, Debug)]
pub(crate) enum Word {
    /// `(NAME PLAN)` is a guard.
    Guard(HostGuard),
    /// `(NAME ORDER)` is a route for an exchange.
    Distribution(Distribution),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Words(Vec<(String, Word)>);

impl Words {
    pub fn add(&mut self, name: &str, word: Word) -> Result<()> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        let fault = if name.is_empty() || !name.chars().all(is_plain) {
            "may hold only letters, digits, `-` and `_`"
        } else if is_reserved("function", name) || self.find(name).is_some() {
            "is taken"
        } else {
            self.0.push((name.into(), word));
            return Ok(());
        };
        Err(Error::new(ErrorKind::Rule, format!("the name `{name}` {fault}")))
    }

    pub fn find(&self, name: &str) -> Option<&Word> {
        self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, word)| word)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

/// Whether the first release had this rule or function. A host may have chosen any later name first.
pub(super) fn is_reserved(sort: &str, name: &str) -> bool {
    let mut lines = include_str!("reserved.txt").lines().filter_map(|line| line.split_once(' '));
    lines.any(|(own_sort, own)| own_sort == sort && own.eq_ignore_ascii_case(name))
}
