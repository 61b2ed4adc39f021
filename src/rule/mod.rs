//! The rule language.

use crate::Result;

/// The rules that an optimizer applies.
#[derive(Clone, Debug)]
pub struct RuleSet {}

/// A rule, as `exchequer rules` lists it.
#[derive(Clone, Debug)]
pub(crate) struct RuleListing<'a> {
    pub name: &'a str,
    /// `logical`, `implementation` or `enforcer`.
    pub kind: &'static str,
    pub file: &'a str,
    pub line: usize,
    pub comment: &'a str,
    pub text: &'a str,
    pub enabled: bool,
}

impl RuleSet {
    /// The rules under `rules/`.
    pub fn built_in() -> Self {
        Self {}
    }

    /// Checks and adds the rules in `text`. Errors name `file`.
    pub fn add(&mut self, _file: &str, _text: &str) -> Result<()> {
        todo!()
    }

    /// Switches a rule off.
    pub fn disable(&mut self, _name: &str) -> Result<()> {
        todo!()
    }

    pub(crate) fn listing(&self) -> Vec<RuleListing<'_>> {
        todo!()
    }
}
