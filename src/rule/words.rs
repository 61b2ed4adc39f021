//! The words that a host adds to the rule language.

use super::Type;
use crate::host::{RuleType, RuleValue, Supplied};
use crate::property::{Distribution, HashFunction};
use crate::{Error, ErrorKind, Result};

type Body = dyn Fn(&[RuleValue]) -> Option<RuleValue<'static>> + Send + Sync;

#[derive(Clone, Debug)]
pub(crate) enum Word {
    Function(HostFunction),
    /// `(NAME ORDER)` is a route for an exchange.
    Distribution(Distribution),
    /// So is `(NAME KEYS)`.
    Hash(HashFunction),
}

#[derive(Clone, Debug)]
pub(crate) struct HostFunction {
    pub name: String,
    pub parameters: Vec<RuleType>,
    pub result: RuleType,
    pub body: Supplied<Body>,
}

impl Word {
    /// The types of its parameters and of its result.
    pub fn signature(&self) -> (Vec<Type>, Type) {
        let own = |of_host: &RuleType| match of_host {
            RuleType::Plan => Type::Plan,
            RuleType::Keys => Type::Keys,
            RuleType::Order => Type::Order,
            RuleType::Condition => Type::Condition,
            RuleType::On => Type::On,
            RuleType::Kind => Type::Kind,
            RuleType::Algorithm => Type::Algorithm,
            RuleType::Number => Type::Number,
            RuleType::Truth => Type::Truth,
        };
        match self {
            Self::Function(it) => (it.parameters.iter().map(own).collect(), own(&it.result)),
            Self::Distribution(_) => (vec![Type::Order], Type::Route),
            Self::Hash(_) => (vec![Type::Keys], Type::Route),
        }
    }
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
        } else if word.signature().0.len() > 4 {
            "is of a function with over 4 parameters"
        } else if word.signature().1 == Type::Plan {
            "is of a function that gives a plan, which only a rule's result can"
        } else if matches!(&word, Word::Hash(function) if function.buckets == Some(0)) {
            "is of a hash without buckets"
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
