//! The rule language: its reader, its checker, and the built-in rules.
//!
//! `docs/rules.md` describes the language. This module only checks rules: it knows the names and
//! types of guards and functions, and not what they do.

mod compile;
mod demands;
mod index;
mod model;
mod reach;
mod reader;
mod scope;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

use std::sync::{Arc, LazyLock};

pub(crate) use index::{Pass, RuleId, RuleIndex};
pub(crate) use model::*;
pub(crate) use reach::Reach;
pub(crate) use vocabulary::{Function, OpKind, Phase, Type, scope as scopes};
pub(crate) use words::{HostFunction, Word};
use words::{Words, is_reserved};

use crate::error::did_you_mean;
use crate::host::{RuleType, RuleValue, Subplan, Supplied};
use crate::property::{Distribution, HashFunction};
use crate::{Error, ErrorKind, Result};

const MAX_RULES: usize = 10_000;
/// More faults than this in one file are likely to have one cause.
const MAX_FAULTS: usize = 20;

macro_rules! rule_files {
    ($($name:literal),*) => {
        [$((concat!("rules/", $name), include_str!(concat!("../../rules/", $name)))),*]
    };
}

/// Equal costs go to the earlier rule, so the order of the files matters.
const BUILT_IN: [(&str, &str); 13] = rule_files!(
    "basic.rules",
    "aggregate.rules",
    "join.rules",
    "keyless.rules",
    "reduction.rules",
    "runtime_filter.rules",
    "limit.rules",
    "window.rules",
    "union.rules",
    "enforcer.rules",
    "tree.rules",
    "range.rules",
    "grid.rules"
);

/// The rules that an optimizer applies.
///
/// ```
/// let mut rules = exchequer::rule::RuleSet::built_in();
/// rules.disable("join-replicate-right")?;
/// rules.add(
///     "mine.rules",
///     "(rule broadcast-small-sides
///        (need ?any (join inner ?on ?left ?right))
///        (if (more-rows ?left ?right 1000))
///        => (join inner ?on (need parallel ?left) (need (workers replicated) (streams one) ?right)))",
/// )?;
/// # Ok::<(), exchequer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RuleSet {
    /// Each with whether it is enabled.
    rules: Vec<(Arc<Rule>, bool)>,
    /// How many of them are built in. Those come first.
    built_in: usize,
    words: Words,
}

/// A rule, as `exchequer rules` lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleListing<'a> {
    /// Its name.
    pub name: &'a str,
    /// `logical`, `implementation` or `enforcer`.
    pub kind: &'static str,
    /// The file that holds it.
    pub file: &'a str,
    /// The line that it starts on.
    pub line: usize,
    /// The comment above it.
    pub comment: &'a str,
    /// Its text.
    pub text: &'a str,
    /// Whether it is switched on.
    pub enabled: bool,
}

impl RuleSet {
    /// The rules under `rules/`.
    pub fn built_in() -> Self {
        static CHECKED: LazyLock<RuleSet> = LazyLock::new(|| {
            let mut rules = RuleSet { rules: Vec::new(), built_in: 0, words: Words::default() };
            for (file, text) in BUILT_IN {
                rules.add(file, text).unwrap_or_else(|error| panic!("{error}"));
            }
            RuleSet { built_in: rules.rules.len(), ..rules }
        });
        CHECKED.clone()
    }

    /// Checks and adds the rules in `text`. Errors name `file`, and then none is added.
    ///
    /// A rule replaces a built-in one of its name, unless the first release had that one.
    pub fn add(&mut self, file: &str, text: &str) -> Result<()> {
        let known = (self.rules.clone(), self.built_in);
        let lowered = text.to_ascii_lowercase();
        let faults = match reader::read(text, &lowered) {
            Ok(forms) => {
                let faults = forms.iter().filter_map(|form| self.add_form(file, text, form).err());
                faults.take(MAX_FAULTS).collect()
            }
            Err(fault) => vec![fault],
        };
        if faults.is_empty() {
            return Ok(());
        }
        (self.rules, self.built_in) = known;
        let messages: Vec<String> = faults.iter().map(|fault| fault.render(file, text)).collect();
        Err(Error::new(ErrorKind::Rule, messages.join("\n")))
    }

    /// Lets the rules that are added later use `(NAME PLAN)` as a guard.
    pub fn add_guard(
        &mut self,
        name: &str,
        holds: impl Fn(&Subplan) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.add_function(name, &[RuleType::Plan], RuleType::Truth, move |arguments| {
            let [RuleValue::Plan(plan)] = arguments else { return None };
            Some(RuleValue::Truth(holds(plan)))
        })
    }

    /// Lets the rules that are added later call `(NAME ARGUMENT...)`, with up to four arguments.
    ///
    /// A rule does not fire if `body` gives `None`. The same arguments must give the same result.
    ///
    /// ```
    /// use exchequer::host::{RuleType, RuleValue};
    /// use exchequer::plan::JoinAlgorithm;
    ///
    /// let mut rules = exchequer::rule::RuleSet::built_in();
    /// rules.add_function("merging", &[RuleType::On], RuleType::Algorithm, |arguments| {
    ///     let [RuleValue::On(on)] = arguments else { return None };
    ///     JoinAlgorithm::merge(on).map(RuleValue::Algorithm)
    /// })?;
    /// # Ok::<(), exchequer::Error>(())
    /// ```
    pub fn add_function(
        &mut self,
        name: &str,
        parameters: &[RuleType],
        result: RuleType,
        body: impl Fn(&[RuleValue]) -> Option<RuleValue<'static>> + Send + Sync + 'static,
    ) -> Result<()> {
        let (parameters, body) = (parameters.into(), Supplied(Arc::new(body) as _));
        let function = HostFunction { name: name.into(), parameters, result, body };
        self.words.add(name, Word::Function(function))
    }

    /// Lets the rules that are added later use `(NAME KEYS)` wherever `(hash KEYS)` can stand.
    pub fn add_hash(&mut self, name: &str, function: HashFunction) -> Result<()> {
        self.words.add(name, Word::Hash(function))
    }

    /// Lets the rules that are added later use `(NAME ORDER)` as the route of an exchange, and ask
    /// for it with `(workers (placed (NAME ORDER)))`.
    pub fn add_distribution(&mut self, distribution: &Distribution) -> Result<()> {
        self.words.add(&distribution.name, Word::Distribution(distribution.clone()))
    }

    /// Switches a rule off.
    pub fn disable(&mut self, name: &str) -> Result<()> {
        let Some(position) = self.rules.iter().position(|(rule, _)| *rule.name == *name) else {
            let hint = did_you_mean(name, self.rules.iter().map(|(rule, _)| &*rule.name));
            return Err(Error::new(ErrorKind::Rule, format!("there is no rule `{name}`{hint}")));
        };
        self.rules[position].1 = false;
        Ok(())
    }

    /// Every rule, in the order in which they are tried.
    pub fn listing(&self) -> Vec<RuleListing<'_>> {
        let listed = self.rules.iter().map(|(rule, enabled)| RuleListing {
            name: &rule.name,
            kind: match rule.kind {
                RuleKind::Logical => "logical",
                RuleKind::Implementation => "implementation",
                RuleKind::Enforcer => "enforcer",
            },
            file: &rule.source.file,
            line: rule.source.line,
            comment: &rule.source.comment,
            text: &rule.source.text,
            enabled: *enabled,
        });
        listed.collect()
    }

    /// The enabled rules that pass the test.
    pub(crate) fn index(&self, is_wanted: impl Fn(&Rule) -> bool) -> RuleIndex {
        let is_on = |(rule, enabled): &&(Arc<Rule>, bool)| *enabled && is_wanted(rule);
        let built_in = self.rules.iter().take(self.built_in).filter(is_on).count();
        RuleIndex::new(
            self.rules.iter().filter(is_on).map(|(rule, _)| rule.clone()).collect(),
            built_in,
        )
    }

    fn add_form(
        &mut self,
        file: &str,
        text: &str,
        form: &reader::Form,
    ) -> Result<(), reader::Fault> {
        if self.rules.len() == MAX_RULES {
            return Err(form.fault(format!("there may be at most {MAX_RULES} rules")));
        }
        let source = Source {
            file: file.into(),
            line: reader::line_of(text, form.span.start),
            comment: reader::comment_before(text, form.span.start),
            text: text[form.span.clone()].into(),
        };
        let rule = compile::compile(form, source, &self.words)?;
        if let Some(first) = self.rules.iter().position(|(known, _)| known.name == rule.name) {
            let (name, Source { file, line, .. }) = (&rule.name, &self.rules[first].0.source);
            if first >= self.built_in || is_reserved("rule", name) {
                return Err(
                    form.fault(format!("rule `{name}` is already defined at {file}:{line}"))
                );
            }
            self.rules.remove(first);
            self.built_in -= 1;
        }
        self.rules.push((Arc::new(rule), true));
        Ok(())
    }
}
