//! The words that a host adds to the rule language.

use super::Function;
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
        let is_same = |own: &str| own.eq_ignore_ascii_case(name);
        let is_built_in = is_same("one-of") || Function::ALL.iter().any(|own| is_same(own.name()));
        let fault = if name.is_empty() || !name.chars().all(is_plain) {
            "may hold only letters, digits, `-` and `_`"
        } else if is_built_in || self.find(name).is_some() {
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
