//! Choices that a user forces or bans, and the search's test of a plan against them.
//!
//! A choice is one or more acts, such as the joins of a tree. Each act has a bit, which a candidate
//! carries if its plan does that act anywhere.

mod parse;
mod reason;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::did_you_mean;
use crate::place::{Candidate, Placer};
use crate::plan::{Column, LogicalPlan, Operator, Scope, Step};
use crate::rule::RuleIndex;
use crate::space::{GroupId, Route, Space, View};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub text: String,
    pub is_pinned: bool,
    acts: Vec<Act>,
}

/// Aliases in lower case, sorted.
type Tables = Arc<[String]>;

#[derive(Clone, Debug, PartialEq)]
enum Act {
    Broadcast(Tables),
    Hash(Vec<String>),
    Split,
    Join([Tables; 2]),
    Rule(String),
}

#[derive(Default)]
pub(crate) struct Constraints<'a> {
    /// Each with the bits of its acts.
    choices: Vec<(&'a Choice, u32)>,
    rules: Option<&'a RuleIndex>,
    /// The bits that any candidate had.
    seen: u32,
    tables: FxHashMap<GroupId, Tables>,
}

impl Choice {
    /// Checks that everything that it names is in the query, or among the rules.
    pub fn check(&self, plan: &LogicalPlan, rules: &RuleIndex) -> Result<()> {
        let aliases: Vec<&str> = (plan.nodes.iter())
            .filter_map(|node| match &node.operator {
                Operator::Scan(scan) => Some(&*scan.alias),
                _ => None,
            })
            .collect();
        let columns = || plan.columns.iter().map(|(_, column)| column);
        let unknown_table = |name: &String| {
            let is_known = aliases.iter().any(|alias| alias.to_lowercase() == *name);
            (!is_known).then(|| {
                format!(
                    "the query has no table `{name}`{}",
                    did_you_mean(name, aliases.iter().copied())
                )
            })
        };
        let fault = self.acts.iter().find_map(|act| match act {
            Act::Broadcast(tables) => tables.iter().find_map(unknown_table),
            Act::Join(sides) => sides.iter().flat_map(|side| side.iter()).find_map(unknown_table),
            Act::Hash(names) => {
                let name =
                    names.iter().find(|name| !columns().any(|column| is_named(column, name)))?;
                let hint = did_you_mean(name, columns().map(|column| &*column.name));
                Some(format!("the query has no column `{name}`{hint}"))
            }
            Act::Rule(name) => (!rules.names().any(|known| known == name)).then(|| {
                format!("no rule `{name}` is enabled{}", did_you_mean(name, rules.names()))
            }),
            Act::Split => None,
        });
        fault.map_or(Ok(()), |fault| Err(self.fault(&fault)))
    }

    pub fn names_keys(&self) -> bool {
        matches!(self.acts[..], [Act::Hash(_)])
    }

    fn fault(&self, cause: &str) -> Error {
        Error::new(ErrorKind::Usage, format!("the choice `{}`: {cause}", self.text))
    }
}

impl<'a> Constraints<'a> {
    pub fn new(choices: &'a [Choice], rules: &'a RuleIndex) -> Result<Self> {
        let mut used = 0;
        let mut with_bits = |choice: &'a Choice| {
            used += choice.acts.len();
            if used > u32::BITS as usize {
                return Err(
                    choice.fault("pins and bans may name at most 32 joins and other steps in all")
                );
            }
            Ok((choice, (used - choice.acts.len()..used).map(|bit| 1 << bit).sum()))
        };
        let choices = choices.iter().map(&mut with_bits).collect::<Result<_>>()?;
        Ok(Self { choices, rules: Some(rules), ..Self::default() })
    }

    /// Marks the acts of a plan's top operator. Gives whether the plan breaks no ban.
    #[inline]
    pub fn admit(&mut self, placer: &Placer, placed: &mut Candidate) -> bool {
        if self.choices.is_empty() {
            return true;
        }
        if let View::Whole(details) = placed.op.view()
            && let Operator::SharedScan(scan) = &*placer.space.terms.details(details).value
        {
            placed.marks |= placer.shared[scan.source].marks;
        }
        for position in 0..self.choices.len() {
            let (choice, bits) = self.choices[position];
            for (act, bit) in choice.acts.iter().zip(bits.trailing_zeros()..) {
                placed.marks |=
                    u32::from(self.does(&placer.space, placed, act, choice.is_pinned)) << bit;
            }
        }
        self.seen |= placed.marks;
        self.choices.iter().all(|(choice, bits)| choice.is_pinned || placed.marks & bits != *bits)
    }

    /// Whether a whole plan with these marks makes every pinned choice.
    pub fn are_kept_by(&self, marks: u32) -> bool {
        self.choices.iter().all(|(choice, bits)| !choice.is_pinned || marks & bits == *bits)
    }

    fn does(&mut self, space: &Space, placed: &Candidate, act: &Act, is_pinned: bool) -> bool {
        let route = match placed.op.view() {
            View::Exchange(Scope::Remote, route) => Some(space.terms.routes[route]),
            _ => None,
        };
        match (act, placed.op.view(), route) {
            // A ban also covers a summary of the table, but a pin means the table itself.
            (Act::Broadcast(tables), _, Some(Route::Broadcast)) => {
                let is_summary = space[placed.group].members[0].rule.is_some();
                !(is_pinned && is_summary) && self.tables(space, placed.group) == *tables
            }
            (Act::Hash(names), _, Some(Route::Hash(hash))) => {
                let keys = space.terms.keys.get(hash.keys);
                let is_key =
                    |name: &String| keys.iter().any(|key| is_named(&space.columns[*key], name));
                keys.len() == names.len() && names.iter().all(is_key)
            }
            (Act::Split, View::Aggregate { phase, .. }, _) => phase.step() == Step::Partial,
            (Act::Join(sides), View::Join(..), _) => {
                let own =
                    placed.inputs.map(|input| input.map(|input| self.tables(space, input.group)));
                sides.iter().all(|side| own.iter().flatten().any(|own| own == side))
            }
            (Act::Rule(name), ..) => {
                let rewrites = [placed.origin.rewrite, space[placed.group].members[0].rule];
                let is_rewrite = |rules: &RuleIndex| {
                    rewrites.iter().flatten().any(|id| *rules[*id].name == **name)
                };
                placed.origin.rule == name || self.rules.is_some_and(is_rewrite)
            }
            _ => false,
        }
    }

    fn tables(&mut self, space: &Space, group: GroupId) -> Tables {
        let find = || {
            let mut tables: Vec<String> =
                space.tables(group).iter().map(|it| it.to_lowercase()).collect();
            tables.sort();
            tables.into()
        };
        self.tables.entry(group).or_insert_with(find).clone()
    }
}

fn is_named(column: &Column, name: &str) -> bool {
    let qualified =
        |qualifier: &Arc<str>| format!("{qualifier}.{}", column.name).to_lowercase() == name;
    column.name.to_lowercase() == name || column.qualifier.as_ref().is_some_and(qualified)
}
