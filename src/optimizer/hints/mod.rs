//! Choices that a user forces or bans, and the search's test of a plan against them.
//!
//! A choice is one or more acts, such as the joins of a tree. Each act has a bit, which a candidate
//! carries if its plan does that act anywhere.

mod parse;
mod reason;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::did_you_mean;
use crate::optimizer::groups::{GroupId, Route, Space, View};
use crate::optimizer::physical::{Candidate, Placer};
use crate::plan::{Column, LogicalPlan, Operator, Scope, Step};
use crate::rule::RuleIndex;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub text: String,
    pub is_pinned: bool,
    acts: Vec<Act>,
}

/// Aliases or names of tables, in lower case.
type Tables = Arc<[String]>;

/// The alias and the table's name of each scan in a group, in lower case.
type Scans = Arc<[[String; 2]]>;

#[derive(Clone, Debug, PartialEq)]
enum Act {
    /// Of anything, if it names no table.
    Broadcast(Tables),
    /// On any keys, if it names none.
    Hash(Vec<String>),
    Split,
    /// A runtime filter on anything, if it names no table.
    Filter(Tables),
    Join([Tables; 2]),
    Rule(String),
    /// Of the stages that scan these tables, or of all that are free, if it names none.
    Width(u32, Tables),
}

#[derive(Default)]
pub(crate) struct Constraints<'a> {
    /// Each with the bits of its acts.
    choices: Vec<(&'a Choice, u32)>,
    rules: Option<&'a RuleIndex>,
    /// The bits that any candidate had.
    seen: u32,
    scans: FxHashMap<GroupId, Scans>,
}

impl Choice {
    /// Checks that everything that it names is in the query, or among the rules.
    pub fn check(&self, plan: &LogicalPlan, rules: &RuleIndex) -> Result<()> {
        if let [Act::Rule(name)] = &self.acts[..]
            && !rules.names().any(|known| known == name)
        {
            let hint = did_you_mean(name, rules.names());
            return Err(self.fault(&format!("no rule `{name}` is enabled{hint}")));
        }
        self.stranger(plan).map_or(Ok(()), |cause| Err(self.fault(&cause)))
    }

    /// A sentence about the first table or column that it names and the query lacks.
    pub fn stranger(&self, plan: &LogicalPlan) -> Option<String> {
        let tables: Vec<&str> =
            plan.scans().into_iter().flat_map(|it| [&*it.alias, &*it.table.name]).collect();
        let columns = || plan.columns.iter().map(|(_, column)| column);
        let unknown_table = |name: &String| {
            (!tables.iter().any(|table| table.to_lowercase() == *name)).then(|| {
                let hint = did_you_mean(name, tables.iter().copied());
                format!("the query has no table `{name}`{hint}")
            })
        };
        self.acts.iter().find_map(|act| match act {
            Act::Broadcast(tables) | Act::Filter(tables) | Act::Width(_, tables) => {
                tables.iter().find_map(unknown_table)
            }
            Act::Join(sides) => sides.iter().flat_map(|side| side.iter()).find_map(unknown_table),
            Act::Hash(names) => {
                let name =
                    names.iter().find(|name| !columns().any(|column| is_named(column, name)))?;
                let hint = did_you_mean(name, columns().map(|column| &*column.name));
                Some(format!("the query has no column `{name}`{hint}"))
            }
            Act::Split | Act::Rule(_) => None,
        })
    }

    /// Has the search try the keys of a pinned hash, although no operator has a use for just those.
    pub fn offer_keys(&self, space: &mut Space) {
        if let ([Act::Hash(names)], true) = (&self.acts[..], self.is_pinned) {
            let columns = space.columns.iter();
            let keys = columns.filter(|(_, it)| names.iter().any(|name| is_named(it, name)));
            space.hash_keys.add_key_set(keys.map(|(id, _)| id));
        }
    }

    pub fn pins_rule(&self) -> bool {
        self.is_pinned && matches!(self.acts[..], [Act::Rule(_)])
    }

    /// The width that it pins, and the tables whose stages it means.
    pub fn width(&self) -> Option<(u32, &[String])> {
        if let [Act::Width(tasks, tables)] = &self.acts[..] { Some((*tasks, tables)) } else { None }
    }

    pub fn fault(&self, cause: &str) -> Error {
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
            // A ban also covers a summary or a filter, but a pin means the table itself.
            (Act::Broadcast(tables), _, Some(Route::Broadcast)) => {
                let unfiltered = space.unfiltered(placed.group).last().unwrap_or(placed.group);
                let is_summary = space[unfiltered].origin.rule.is_some();
                match tables.is_empty() {
                    true => !(is_pinned && space.built_filter(placed.group).is_some()),
                    false => !(is_pinned && is_summary) && self.reads(space, placed.group, tables),
                }
            }
            (Act::Filter(tables), View::RuntimeFilter(_), _) => {
                tables.is_empty() || self.reads(space, placed.group, tables)
            }
            (Act::Hash(names), _, Some(Route::Hash(hash)))
                if !hash.is_ranged() && !hash.is_grid() =>
            {
                let keys = space.terms.keys.get(hash.keys);
                let is_key =
                    |name: &String| keys.iter().any(|key| is_named(&space.columns[*key], name));
                (names.is_empty() || keys.len() == names.len()) && names.iter().all(is_key)
            }
            // It is given after the search.
            (Act::Width(..), ..) => true,
            (Act::Split, View::Aggregate { phase, .. }, _) => phase.step() == Step::Partial,
            (Act::Join(sides), View::Join(..), _) => {
                let [Some(left), Some(right)] = placed.inputs else { return false };
                [[left, right], [right, left]].iter().any(|[one, other]| {
                    self.reads(space, one.group, &sides[0])
                        && self.reads(space, other.group, &sides[1])
                })
            }
            (Act::Rule(name), ..) => {
                let rewrites = [placed.origin.rewrite, space[placed.group].origin.rule];
                let is_rewrite = |rules: &RuleIndex| {
                    rewrites.iter().flatten().any(|id| *rules[*id].name == **name)
                };
                placed.origin.rule == name || self.rules.is_some_and(is_rewrite)
            }
            _ => false,
        }
    }

    /// Whether a group reads just these tables, each named by its alias or by its own name.
    fn reads(&mut self, space: &Space, group: GroupId, tables: &[String]) -> bool {
        let describe = |alias: &Arc<str>| {
            let scan = space.scans().find(|scan| scan.alias == *alias);
            [alias.to_lowercase(), scan.map(|it| it.table.name.to_lowercase()).unwrap_or_default()]
        };
        let find = || space.tables(group).iter().map(describe).collect();
        let scans = self.scans.entry(group).or_insert_with(find);
        if scans.len() != tables.len() {
            return false;
        }
        let (mut scans, mut tables) = (Vec::from_iter(scans.iter()), Vec::from_iter(tables));
        for kind_of_name in 0..2 {
            tables.retain(|table| {
                let position = scans.iter().position(|scan| scan[kind_of_name] == **table);
                position.map(|position| scans.swap_remove(position)).is_none()
            });
        }
        tables.is_empty()
    }
}

fn is_named(column: &Column, name: &str) -> bool {
    let qualified =
        |qualifier: &Arc<str>| format!("{qualifier}.{}", column.name).to_lowercase() == name;
    column.name.to_lowercase() == name || column.qualifier.as_ref().is_some_and(qualified)
}
