//! The enabled rules, sorted by when they apply.

use std::ops::Index;
use std::sync::Arc;

use super::{Level, OpKind, Reach, Rule, RuleKind};

/// A rule's position among the enabled ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RuleId(pub u16);

impl RuleId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// When a logical rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    Rewrites,
    /// After all others, if it names a runtime filter.
    Filters,
}

#[derive(Clone, Debug)]
pub(crate) struct RuleIndex {
    rules: Vec<Arc<Rule>>,
    /// By pass, each with the bit of the operator on top of its pattern.
    logical: [Vec<(u32, RuleId)>; 2],
    indifferent: Vec<Vec<RuleId>>,
    by_level: [Vec<RuleId>; 3],
    pub reach: Reach,
    /// Whether some rule runs a join by an algorithm of the host's.
    pub has_algorithms: bool,
    /// How many are built in. Those come first.
    built_in: usize,
}

impl RuleIndex {
    pub(super) fn new(rules: Vec<Arc<Rule>>, built_in: usize) -> Self {
        let mut indifferent = vec![Vec::new(); OpKind::ALL.len()];
        let mut logical: [Vec<_>; 2] = Default::default();
        let mut by_level: [Vec<RuleId>; 3] = Default::default();
        for (position, rule) in rules.iter().enumerate() {
            let id = RuleId(position as u16);
            match (&rule.root, rule.need.level()) {
                (Some(root), _) if rule.kind == RuleKind::Logical => {
                    let pass = if rule.names_filters() { Pass::Filters } else { Pass::Rewrites };
                    logical[pass as usize].push((root.kind.bit(), id));
                }
                (Some(root), _) if rule.need.is_indifferent() => {
                    indifferent[root.kind as usize].push(id);
                }
                (_, Some(level)) => by_level[level as usize].push(id),
                (root, None) => {
                    // It hands on any need, so also the need for nothing.
                    root.iter().for_each(|root| indifferent[root.kind as usize].push(id));
                    by_level.iter_mut().for_each(|rules| rules.push(id));
                }
            }
        }
        let has_algorithms = rules.iter().any(|rule| rule.result.names_algorithm());
        Self {
            reach: Reach::of(&rules),
            has_algorithms,
            rules,
            logical,
            indifferent,
            by_level,
            built_in,
        }
    }

    pub fn count(&self) -> usize {
        self.rules.len()
    }

    pub fn is_built_in(&self, id: RuleId) -> bool {
        id.index() < self.built_in
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| &*rule.name)
    }

    pub fn named(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().map(|rule| &**rule).find(|rule| *rule.name == *name)
    }

    pub fn shared(&self, id: RuleId) -> Arc<Rule> {
        self.rules[id.index()].clone()
    }

    /// The logical rules whose pattern starts with one of these operators.
    pub fn logical(&self, pass: Pass, kinds: u32) -> impl Iterator<Item = RuleId> {
        self.logical[pass as usize]
            .iter()
            .filter(move |(kind, _)| kind & kinds != 0)
            .map(|(_, id)| *id)
    }

    /// The rules that implement this operator when nothing is needed of it.
    pub fn indifferent(&self, kind: OpKind) -> &[RuleId] {
        &self.indifferent[kind as usize]
    }

    /// The rules that may meet a need whose last level is this one.
    pub fn at_level(&self, level: Level) -> &[RuleId] {
        &self.by_level[level as usize]
    }
}

impl Index<RuleId> for RuleIndex {
    type Output = Rule;

    fn index(&self, id: RuleId) -> &Rule {
        &self.rules[id.index()]
    }
}
