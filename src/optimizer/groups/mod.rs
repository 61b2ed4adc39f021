//! The logical side of one search: groups of equivalent plans, and what is known of each.
//!
//! A group's logical properties are derived once, from the expression that it was made for. While
//! exploring, its members are the nodes of an e-class. They are extracted for the memo, which adds
//! a few groups of its own.
//!
//! This module knows nothing of placement or cost.

mod convert;
mod facts;
mod fingerprint;
mod hash_keys;
mod hooks;
mod hosted;
mod intern;
mod key_bounds;
pub(crate) mod naming;
mod node;
mod placements;
mod quantiles;
mod row_counts;
mod runtime_filters;
mod stored;
mod tables;
mod terms;
mod traits;

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

use bumpalo::Bump;
pub(crate) use facts::Facts;
pub(crate) use hooks::Hooks;
pub(crate) use intern::Handle;
pub(crate) use naming::{Naming, Reading};
pub(crate) use node::{GroupId, Node, Op, View};
pub(crate) use placements::Hash;
pub(crate) use row_counts::{Effect, RowCount, RowCounts};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub(crate) use stored::{Site, Stored};
pub(crate) use terms::*;
use traits::Traits;

use crate::cost::cardinality::Estimate;
use crate::plan::{ColumnId, ColumnSet, Columns, DataType, Operator};
use crate::rule::{OpKind, RuleId};

pub(crate) struct Space<'a> {
    pub arena: &'a Bump,
    /// The query's, and then those that rules derive.
    pub columns: Cow<'a, Columns>,
    derived: FxHashMap<(&'static str, [ColumnId; 2]), ColumnId>,
    pub terms: Terms<'a>,
    pub groups: Vec<Group<'a>>,
    /// The root of each shared subplan.
    pub shared: Vec<GroupId>,
    /// The rows of finished stages, if the search is for the rest of a plan.
    stored: &'a [Stored],
    pub row_counts: RowCounts<'a>,
    pub naming: Naming,
    pub hash_keys: hash_keys::HashKeys<'a>,
    pub filters: runtime_filters::Filters,
    pub hooks: Hooks<'a>,
    /// How many tasks a stage is taken to have. Its true width is fitted after the search.
    pub workers: u32,
    /// Whether that is only the most, and each is taken to be as wide as its rows call for.
    pub widths_vary: bool,
    /// Whether something other than cost picks the plan, so that even hopeless ones are of use.
    pub is_steered: bool,
    /// By group, the keys on a cycle of its joins.
    pub cycles: FxHashMap<GroupId, Keys>,
    /// Whether estimates know calendars.
    pub calendars: bool,
    /// Whether some group may stop early.
    pub has_early_stop: bool,
    /// Whether the host's algorithms make an order worth having where ours would not.
    pub prizes_order: bool,
}

pub(crate) struct Group<'a> {
    /// The member that it was made for. Its inputs never lead back to the group.
    pub origin: Member,
    /// Empty until exploration ends, and for a group that was merged into an older one.
    pub members: bumpalo::collections::Vec<'a, Member>,
    /// A bit per [`OpKind`] among the members.
    pub kinds: u32,
    /// The columns that every member can give.
    pub columns: ColumnSet,
    pub estimate: Estimate,
    /// The most rows of any step of its origin.
    pub peak_rows: f64,
    pub facts: Facts<'a>,
    pub traits: Traits,
    /// The columns that some parent reads or hands on.
    pub required: ColumnSet,
    /// Their bytes per row.
    pub width: f64,
    /// How many they are.
    pub values: f64,
    /// Its interesting columns: those on which a hash or an order could meet a need above.
    pub interesting: ColumnSet,
    /// Whether rows can stream through it from a scan to a limit that wants only some.
    pub may_stop_early: bool,
    /// The host's id for its rows.
    pub label: Option<u64>,
}

/// One way to compute a group: a group expression, in Cascades.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub node: Node,
    /// The logical rule that made it.
    pub rule: Option<RuleId>,
}

impl Member {
    /// A member that no rule made.
    pub fn given(node: Node) -> Self {
        Self { node, rule: None }
    }
}

impl Group<'_> {
    pub fn has(&self, kind: OpKind) -> bool {
        self.kinds & kind.bit() != 0
    }
}

impl<'a> Space<'a> {
    pub fn new(arena: &'a Bump, columns: &'a Columns, workers: u32) -> Self {
        Self {
            arena,
            columns: Cow::Borrowed(columns),
            derived: FxHashMap::default(),
            terms: Terms::new(arena, columns),
            groups: Vec::new(),
            shared: Vec::new(),
            stored: &[],
            row_counts: RowCounts::default(),
            naming: Naming::default(),
            hash_keys: hash_keys::HashKeys::default(),
            filters: Default::default(),
            hooks: Hooks::default(),
            workers,
            widths_vary: false,
            is_steered: false,
            cycles: FxHashMap::default(),
            calendars: true,
            has_early_stop: false,
            prizes_order: false,
        }
    }

    /// A column that the query does not have, named after the first that it comes `from`. It has
    /// the same id each time, or rules would make new plans for ever.
    pub fn derived_column(
        &mut self,
        role: &'static str,
        from: [ColumnId; 2],
        data_type: DataType,
    ) -> ColumnId {
        *self.derived.entry((role, from)).or_insert_with(|| {
            if self.columns.get(self.terms.filter_column).is_none() {
                // This holds the id, until the finished plan turns out to have a filter.
                self.columns.to_mut().add_computed("unused", DataType::Boolean);
            }
            let name = format!("{}_{role}", self.columns[from[0]].name);
            self.columns.to_mut().add_computed(&name, data_type)
        })
    }

    /// Makes a group with the properties of `member`. Its estimate covers the `wanted` columns.
    pub fn add_group(&mut self, member: Member, wanted: &ColumnSet) -> GroupId {
        let node = member.node;
        let mut columns = ColumnSet::default();
        for (position, input) in node.inputs().iter().enumerate() {
            if node.op.passes(position) {
                columns.add_all(&self[*input].columns);
            }
        }
        self.terms.add_gives(node.op, &mut columns);
        let mut required = columns.clone();
        required.keep_only(wanted);
        let group = Group {
            origin: member,
            members: bumpalo::collections::Vec::new_in(self.arena),
            kinds: node.op.kind.bit(),
            columns,
            estimate: self.estimate(node, &required),
            peak_rows: 0.0,
            facts: self.derive_facts(node),
            traits: self.derive_traits(node),
            required,
            width: 0.0,
            values: 0.0,
            interesting: ColumnSet::default(),
            may_stop_early: false,
            label: self.hooks.next_label.take(),
        };
        self.groups.push(group);
        let id = GroupId(self.groups.len() as u32 - 1);
        self.keep_within_keys(id);
        self.ask_estimator(id);
        self.apply_row_counts(id);
        self[id].peak_rows = self.peak_rows(id);
        id
    }

    /// Makes a group for a step on the way to `served`, once exploration is over.
    pub fn add_step(&mut self, served: GroupId, node: Node, wanted: &ColumnSet) -> GroupId {
        let group = self.add_group(Member::given(node), wanted);
        let mut interesting = self[served].interesting.clone();
        node.inputs().iter().for_each(|input| interesting.add_all(&self[*input].interesting));
        self[group].interesting = interesting;
        self[group].may_stop_early = self[served].may_stop_early;
        self[group].members.push(Member::given(node));
        self.update_width(group);
        group
    }

    pub fn estimate(&self, node: Node, wanted: &ColumnSet) -> Estimate {
        match node.op.view() {
            View::BuildFilter(kind, keys, source) => {
                return self.filter_words(kind, keys, source, self.workers);
            }
            View::RuntimeFilter(keys) => return self.filtered(keys, node.inputs, wanted),
            _ => {}
        }
        match &*self.terms.operator(node.op) {
            Operator::SharedScan(scan) => {
                self[self.shared[scan.source]].estimate.renamed(&scan.columns)
            }
            Operator::Scan(scan) if let Some(stored) = self.stored(scan) => {
                stored.estimate_of(scan, wanted)
            }
            Operator::Scan(scan) => Estimate::of_scan(scan, wanted, self.calendars),
            operator => {
                let inputs = node.inputs().iter().map(|input| &self[*input].estimate);
                let inputs: SmallVec<[&Estimate; 2]> = inputs.collect();
                Estimate::derive(operator, &inputs, wanted, &self.columns)
            }
        }
    }

    /// The columns that the inputs of `op` must give, for it to give `wanted`.
    pub fn wanted_below(&self, op: Op, wanted: &ColumnSet) -> ColumnSet {
        if let View::Union(branches) = op.view() {
            let Branches { columns, sources, .. } = self.terms.branches[branches];
            let [columns, left, right] =
                [columns, sources[0], sources[1]].map(|list| self.terms.keys.get(list));
            let read = (0..columns.len()).filter(|at| wanted.contains(columns[*at]));
            return read.flat_map(|at| [left[at], right[at]]).collect();
        }
        let passes = (0..op.kind.inputs()).any(|input| op.passes(input));
        let mut below = if passes { wanted.clone() } else { ColumnSet::default() };
        self.terms.add_reads(op, &mut below);
        below
    }

    /// An empty filter on `group`, as one input of `parent`. Readings of other columns are other
    /// operators, so that each has a group with its own width.
    pub fn reading(
        &mut self,
        group: GroupId,
        (parent, input): (Op, usize),
        wanted: &ColumnSet,
    ) -> Op {
        let mut read = if parent.passes(input) { wanted.clone() } else { ColumnSet::default() };
        self.terms.add_reads(parent, &mut read);
        read.keep_only(&self[group].columns);
        Op::new(OpKind::Filter, [Condition::NONE.0, self.terms.keys.collect(read.iter()).0])
    }

    /// The bytes that these columns of a group take per row.
    pub fn width(&self, group: GroupId, columns: impl IntoIterator<Item = ColumnId>) -> f64 {
        let estimate = &self[group].estimate;
        let width = |column| match column == self.terms.filter_column {
            true => DataType::Filter.default_width(),
            false => estimate.width(column, &self.columns),
        };
        columns.into_iter().map(width).sum()
    }

    /// How many rows so many workers compute until a limit on each of so many streams has its own.
    pub fn rows_read_for(&self, range: Handle<Range>, workers: u32, streams: f64) -> Option<f64> {
        /// Every stream has begun on a batch by then.
        const ROWS_UNDER_WAY_IN_A_WORKER: f64 = 32_768.0;
        let Range { offset, count } = self.terms.ranges[range];
        let wanted = count?.saturating_add(offset) as f64 * streams;
        Some(wanted + ROWS_UNDER_WAY_IN_A_WORKER * f64::from(workers))
    }

    pub fn update_width(&mut self, group: GroupId) {
        self[group].width = self.width(group, self[group].required.iter());
        self[group].values = self[group].required.iter().count() as f64;
    }

    /// The groups under `roots`. Each comes before its inputs, unless they form a cycle.
    pub fn parents_first(&self, roots: &[GroupId]) -> Vec<GroupId> {
        let mut is_seen = vec![false; self.groups.len()];
        let mut order = Vec::with_capacity(self.groups.len());
        // Each with how many of its members' inputs have been looked at.
        let mut path: Vec<(GroupId, usize)> = roots.iter().map(|root| (*root, 0)).collect();
        while let Some((group, next)) = path.last_mut() {
            let Some(member) = self[*group].members.get(*next / 2) else {
                order.push(*group);
                path.pop();
                continue;
            };
            let input = member.node.inputs().get(*next % 2);
            *next += 1;
            if let Some(&input) =
                input.filter(|input| !std::mem::replace(&mut is_seen[input.0 as usize], true))
            {
                path.push((input, 0));
            }
        }
        order.reverse();
        order
    }
}

impl<'a> Index<GroupId> for Space<'a> {
    type Output = Group<'a>;

    fn index(&self, id: GroupId) -> &Group<'a> {
        &self.groups[id.0 as usize]
    }
}

impl<'a> IndexMut<GroupId> for Space<'a> {
    fn index_mut(&mut self, id: GroupId) -> &mut Group<'a> {
        &mut self.groups[id.0 as usize]
    }
}
