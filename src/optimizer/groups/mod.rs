//! The logical side of one search: groups of equivalent plans, and what is known of each.
//!
//! Exploration fills the groups, and the memo reads them and adds a few of its own. Both run rules
//! through `matcher`. A group's estimate and facts are derived once, from its first member.
//!
//! This module knows nothing of placement or cost.

mod convert;
mod facts;
mod hash_keys;
mod hooks;
mod intern;
mod node;
mod row_counts;
mod tables;
mod terms;

use std::ops::{Index, IndexMut};

use bumpalo::Bump;
pub(crate) use facts::Facts;
pub(crate) use hooks::Hooks;
pub(crate) use intern::Handle;
pub(crate) use node::{GroupId, Node, Op, View};
pub(crate) use row_counts::{RowCount, RowCounts};
use smallvec::SmallVec;
pub(crate) use terms::*;

use crate::catalog::Layout;
use crate::cost::cardinality::Estimate;
use crate::plan::{ColumnId, ColumnSet, Columns, Operator};
use crate::rule::{OpKind, Phase, RuleId};

pub(crate) struct Space<'a> {
    pub arena: &'a Bump,
    pub columns: &'a Columns,
    pub terms: Terms<'a>,
    pub groups: Vec<Group<'a>>,
    /// The root of each shared subplan.
    pub shared: Vec<GroupId>,
    pub row_counts: RowCounts<'a>,
    pub hash_keys: hash_keys::HashKeys<'a>,
    pub hooks: Hooks<'a>,
    pub workers: u32,
}

pub(crate) struct Group<'a> {
    pub members: Vec<Member>,
    /// A bit per [`OpKind`] among the members.
    pub kinds: u32,
    /// The columns that every member can give.
    pub columns: ColumnSet,
    pub estimate: Estimate,
    pub facts: Facts<'a>,
    pub traits: Traits,
    /// The columns that some parent reads or hands on.
    pub required: ColumnSet,
    /// Their bytes per row.
    pub width: f64,
    /// The columns on which a hash or an order could meet a need above.
    pub useful: ColumnSet,
    /// The host's id for its rows.
    pub label: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub node: Node,
    /// The logical rule that made it.
    pub rule: Option<RuleId>,
    /// The round of exploration that made it.
    pub round: u16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// Its rows are unmerged partial results, so their number depends on placement.
    pub is_partial: bool,
    /// Computing it twice gives the same rows.
    pub is_deterministic: bool,
    /// It reads only replicated tables.
    pub is_stored_everywhere: bool,
    /// Something in it gives an order without a sort.
    pub may_be_ordered: bool,
}

impl Member {
    /// A member that no rule made.
    pub fn given(node: Node) -> Self {
        Self { node, rule: None, round: 0 }
    }
}

impl Group<'_> {
    /// The member that it was made for.
    pub fn origin(&self) -> Node {
        self.members[0].node
    }

    pub fn add(&mut self, member: Member) {
        self.kinds |= 1 << member.node.op.kind as u32;
        self.members.push(member);
    }

    pub fn has(&self, kind: OpKind) -> bool {
        self.kinds & (1 << kind as u32) != 0
    }
}

impl<'a> Space<'a> {
    pub fn new(arena: &'a Bump, columns: &'a Columns, workers: u32) -> Self {
        Self {
            arena,
            columns,
            terms: Terms::new(arena),
            groups: Vec::new(),
            shared: Vec::new(),
            row_counts: RowCounts::default(),
            hash_keys: hash_keys::HashKeys::default(),
            hooks: Hooks::default(),
            workers,
        }
    }

    /// Makes a group of one member. Its estimate covers the `wanted` columns.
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
        let mut group = Group {
            members: Vec::new(),
            kinds: 0,
            columns,
            estimate: self.estimate(node, &required),
            facts: self.derive_facts(node),
            traits: self.derive_traits(node),
            required,
            width: 0.0,
            useful: ColumnSet::default(),
            label: None,
        };
        group.add(member);
        self.groups.push(group);
        let id = GroupId(self.groups.len() as u32 - 1);
        self.ask_estimator(id);
        self.apply_row_counts(id);
        id
    }

    /// Makes a group for a step on the way to `served`, once exploration is over.
    pub fn add_step(&mut self, served: GroupId, node: Node, wanted: &ColumnSet) -> GroupId {
        let group = self.add_group(Member::given(node), wanted);
        let mut useful = self[served].useful.clone();
        node.inputs().iter().for_each(|input| useful.add_all(&self[*input].useful));
        self[group].useful = useful;
        self.update_width(group);
        group
    }

    pub fn estimate(&self, node: Node, wanted: &ColumnSet) -> Estimate {
        match &*self.terms.operator(node.op) {
            Operator::SharedScan(scan) => {
                self[self.shared[scan.source]].estimate.renamed(&scan.columns)
            }
            operator => {
                let inputs = node.inputs().iter().map(|input| &self[*input].estimate);
                let inputs: SmallVec<[&Estimate; 2]> = inputs.collect();
                Estimate::derive(operator, &inputs, wanted, self.columns)
            }
        }
    }

    /// The columns that the inputs of `op` must give, for it to give `wanted`.
    pub fn wanted_below(&self, op: Op, wanted: &ColumnSet) -> ColumnSet {
        let passes = (0..op.kind.inputs()).any(|input| op.passes(input));
        let mut below = if passes { wanted.clone() } else { ColumnSet::default() };
        self.terms.add_reads(op, &mut below);
        below
    }

    /// The bytes that these columns of a group take per row.
    pub fn width(&self, group: GroupId, columns: impl IntoIterator<Item = ColumnId>) -> f64 {
        let estimate = &self[group].estimate;
        columns.into_iter().map(|column| estimate.width(column, self.columns)).sum()
    }

    pub fn update_width(&mut self, group: GroupId) {
        self[group].width = self.width(group, self[group].required.iter());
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

    fn derive_traits(&self, node: Node) -> Traits {
        let inputs = || node.inputs().iter().map(|input| self[*input].traits);
        let mut traits = Traits {
            is_partial: inputs().any(|input| input.is_partial),
            is_deterministic: inputs().all(|input| input.is_deterministic),
            is_stored_everywhere: inputs().all(|input| input.is_stored_everywhere),
            may_be_ordered: inputs().any(|input| input.may_be_ordered),
        };
        let is_unfinished = |phase| !matches!(phase, Phase::Single | Phase::Final);
        let is_stable = |condition| !self.terms.conjuncts(condition).any(|part| part.is_volatile);
        let is_repeatable = match node.op.view() {
            View::Filter(condition) => is_stable(condition),
            View::Join(_, on) => is_stable(self.terms.joins[on].filter),
            View::Aggregate { phase, calls, .. } => {
                traits.is_partial = is_unfinished(phase);
                // The order of the rows shows in a sum of floats, and in functions that we do not know.
                self.terms.calls_of(calls).all(|call| {
                    matches!(&*call.function, "count" | "sum" | "avg" | "min" | "max")
                        && self.is_exact(call.output)
                })
            }
            View::TopN(phase, ..) | View::Limit(phase, ..) => {
                traits.is_partial = is_unfinished(phase);
                traits.may_be_ordered |= node.op.kind == OpKind::TopN;
                false
            }
            View::PartitionTopN(..) => {
                traits.is_partial = true;
                false
            }
            View::Window(..) => {
                traits.may_be_ordered = true;
                false
            }
            View::Scan(_, details) | View::Whole(details) => {
                let details = self.terms.details(details);
                if let Operator::Scan(scan) = &*details.value {
                    traits.is_stored_everywhere = scan.table.layout == Layout::Replicated;
                    traits.may_be_ordered = !scan.table.sorted_by.is_empty();
                } else if let Operator::Extension(extension) = &*details.value {
                    traits.may_be_ordered |= !extension.sorts_by.is_empty();
                } else if node.inputs().is_empty() {
                    traits.is_stored_everywhere = false;
                }
                !details.is_volatile && !matches!(*details.value, Operator::Extension(_))
            }
            _ => true,
        };
        traits.is_deterministic &= is_repeatable && !traits.is_partial;
        traits.is_stored_everywhere &= traits.is_deterministic;
        traits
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
