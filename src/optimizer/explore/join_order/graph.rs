//! Takes a tree of joins apart, and joins any two of its parts again.
//!
//! A left, semi, anti or mark join handles each left row by itself. So it commutes with inner joins
//! and with its like, and its right side can be *attached* to any part that has the columns it reads.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::optimizer::explore::{Importer, egraph};
use crate::optimizer::groups::{Conjunct, GroupId, Handle, Node, On, Op, Space, View};
use crate::plan::{ColumnId, ColumnSet, Comparison, Expr, JoinKind, LogicalPlan, Operator};
use crate::rule::OpKind;

type Conjuncts = SmallVec<[Handle<Conjunct>; 4]>;

pub(crate) struct JoinGraph {
    /// Columns that are all equal in the result.
    classes: Vec<Class>,
    /// The other conditions that read more than one leaf.
    pub predicates: Vec<Handle<Conjunct>>,
    /// What is read above the joins, or by any condition but the classes.
    wanted: ColumnSet,
}

struct Class {
    /// One per leaf. A join uses the first that each side has, so that one column serves all joins.
    columns: Vec<ColumnId>,
}

/// Some of the leaves, joined, with every condition applied that reads only them.
#[derive(Clone)]
pub(crate) struct Part {
    pub group: GroupId,
    /// The classes that also have columns elsewhere, in order.
    open: SmallVec<[OpenClass; 4]>,
    /// Set for the right side of a join that is not inner, until it is attached.
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Copy)]
struct OpenClass {
    class: u32,
    /// The position of the first of its columns that the part has, and how many it has.
    first: u32,
    count: u32,
}

#[derive(Clone)]
pub(crate) struct Attachment {
    op: Op,
    /// What its condition reads of the left side.
    pub reads: ColumnSet,
    pub gives: ColumnSet,
}

/// Whether the node is the top of a tree of joins whose order is free.
pub(crate) fn is_reorderable(plan: &LogicalPlan, mut at: usize) -> bool {
    loop {
        match &plan.nodes[at].operator {
            Operator::Filter(condition) if !condition.is_volatile() => {
                at = plan.nodes[at].inputs[0]
            }
            Operator::Join(join) => {
                let is_fixed = join.kind == JoinKind::Full
                    || (join.kind == JoinKind::Inner && join.nulls_equal)
                    || join.filter.as_ref().is_some_and(Expr::is_volatile);
                return !is_fixed;
            }
            _ => return false,
        }
    }
}

/// A tree of joins, flattened.
#[derive(Default)]
struct Flat {
    /// Each with the join that attaches it, unless it is inner.
    leaves: Vec<(usize, Option<Op>)>,
    equalities: Vec<(ColumnId, ColumnId)>,
    predicates: Vec<Handle<Conjunct>>,
}

impl<'a> Importer<'a> {
    pub(crate) fn take_apart(
        &mut self,
        plan: &'a LogicalPlan,
        at: usize,
        above: &ColumnSet,
    ) -> (JoinGraph, Vec<Part>) {
        let Flat { leaves, equalities, mut predicates } = self.flatten(plan, at);
        let mut wanted = above.clone();
        let terms = &self.space().terms;
        predicates.iter().for_each(|part| wanted.add_all(&terms.conjunct(*part).reads));
        leaves.iter().filter_map(|leaf| leaf.1).for_each(|op| terms.add_reads(op, &mut wanted));
        let mut of_leaves = wanted.clone();
        of_leaves.extend(equalities.iter().flat_map(|&(one, other)| [one, other]));

        let mut parts = Vec::new();
        let mut inner = ColumnSet::default();
        for (at, op) in leaves {
            let group = self.import(plan, at, &of_leaves);
            let attachment = op.map(|op| Attachment::new(self.space(), op, group));
            if attachment.is_none() {
                inner.add_all(&self.space()[group].columns);
            }
            parts.push(Part { group, open: SmallVec::new(), attachment });
        }
        // Equality is not carried through a padded column, nor through floats.
        let is_transitive = |&(one, other): &(ColumnId, ColumnId)| {
            one != other
                && inner.contains(one)
                && inner.contains(other)
                && self.space().is_exact(one)
        };
        let (transitive, plain): (Vec<_>, Vec<_>) = equalities.into_iter().partition(is_transitive);
        for (one, other) in plain {
            wanted.extend([one, other]);
            predicates.push(self.space_mut().terms.make_conjunct(equal(one, other)));
        }
        let mut graph = JoinGraph { classes: Vec::new(), predicates, wanted };
        let mut own = self.form_classes(&mut graph, &transitive, &mut parts);
        for (part, own) in
            parts.iter_mut().zip(&mut own).filter(|(part, _)| part.attachment.is_none())
        {
            let (terms, columns) = (&self.space().terms, &self.space()[part.group].columns);
            own.extend(
                graph
                    .predicates
                    .extract_if(.., |part| terms.conjunct(*part).reads.is_subset(columns)),
            );
            if let Some(node) = filter(self.space_mut(), own, part.group) {
                part.group = self.add(node, &of_leaves);
            }
        }
        (graph, parts)
    }

    fn flatten(&mut self, plan: &'a LogicalPlan, at: usize) -> Flat {
        let mut flat = Flat::default();
        let mut pending = vec![(at, None)];
        while let Some((at, attachment)) = pending.pop() {
            if attachment.is_some() || !is_reorderable(plan, at) {
                flat.leaves.push((at, attachment));
                continue;
            }
            let (operator, inputs) = (&plan.nodes[at].operator, &plan.nodes[at].inputs);
            let condition = match operator {
                Operator::Join(join) if join.kind != JoinKind::Inner => {
                    let op = self.space_mut().terms.op(Cow::Borrowed(operator));
                    let mirrored = join.kind.is_right();
                    let op = if mirrored { self.space_mut().mirror_join(op) } else { op };
                    pending.push((inputs[usize::from(!mirrored)], Some(op)));
                    pending.push((inputs[usize::from(mirrored)], None));
                    continue;
                }
                Operator::Join(join) => {
                    flat.equalities.extend(&join.keys);
                    join.filter.as_ref()
                }
                Operator::Filter(condition) => Some(condition),
                _ => None,
            };
            let higher = flat.predicates.len();
            pending.extend(inputs.iter().rev().map(|input| (*input, None)));
            for conjunct in condition.into_iter().flat_map(Expr::conjuncts) {
                match key_pair(self.space(), conjunct) {
                    Some(pair) => flat.equalities.push(pair),
                    None => flat
                        .predicates
                        .push(self.space_mut().terms.add_conjunct(Cow::Borrowed(conjunct))),
                }
            }
            // What stood lower may guard what stood higher, so it goes first.
            flat.predicates.rotate_left(higher);
        }
        flat
    }

    /// Fills in the graph's classes. Gives, for each leaf, the equalities among its own columns.
    fn form_classes(
        &mut self,
        graph: &mut JoinGraph,
        pairs: &[(ColumnId, ColumnId)],
        parts: &mut [Part],
    ) -> Vec<Conjuncts> {
        let mut own = vec![Conjuncts::new(); parts.len()];
        let mut leaf_of = rustc_hash::FxHashMap::default();
        for (leaf, part) in parts.iter().enumerate().filter(|(_, part)| part.attachment.is_none()) {
            leaf_of.extend(self.space()[part.group].required.iter().map(|column| (column, leaf)));
        }
        for mut equals in equal_sets(pairs) {
            equals.sort_by_key(|column| (!graph.wanted.contains(*column), *column));
            let mut members: Vec<(ColumnId, usize)> = Vec::new();
            for column in equals {
                let leaf = leaf_of[&column];
                match members.iter().find(|(_, known)| *known == leaf) {
                    Some((first, _)) => {
                        own[leaf].push(self.space_mut().terms.make_conjunct(equal(*first, column)))
                    }
                    None => members.push((column, leaf)),
                }
            }
            if members.len() > 1 {
                let class = graph.classes.len() as u32;
                for (first, (_, leaf)) in members.iter().enumerate() {
                    parts[*leaf].open.push(OpenClass { class, first: first as u32, count: 1 });
                }
                graph
                    .classes
                    .push(Class { columns: members.into_iter().map(|member| member.0).collect() });
            }
        }
        own
    }

    /// Joins two parts. The result goes into `known`, if their leaves already have a group.
    pub(crate) fn join(
        &mut self,
        graph: &JoinGraph,
        one: &Part,
        other: &Part,
        known: Option<&Part>,
        label: Option<u64>,
    ) -> Option<Part> {
        let (node, after) = graph.node(self.space_mut(), one, other);
        if let (Some(known), true) = (known, after.is_empty()) {
            egraph::add_to(&mut self.egraph, known.group, node);
            return None;
        }
        let open = graph.open_classes(one, other);
        let mut wanted = graph.wanted.clone();
        wanted.extend(open.iter().map(|open| graph.column(open)));
        let mut group = self.add_labelled(node, &wanted, label.filter(|_| after.is_empty()));
        if let Some(node) = filter(self.space_mut(), &after, group) {
            if let Some(known) = known {
                egraph::add_to(&mut self.egraph, known.group, node);
                return None;
            }
            group = self.add_labelled(node, &wanted, label);
        }
        Some(Part { group, open, attachment: None })
    }
}

impl JoinGraph {
    /// The join of two parts, and the conditions that must follow it.
    pub fn node(&self, space: &mut Space, one: &Part, other: &Part) -> (Node, Conjuncts) {
        let is_larger = space[one.group].estimate.rows >= space[other.group].estimate.rows;
        let is_left = one.attachment.is_none() && (other.attachment.is_some() || is_larger);
        let (left, right) = if is_left { (one, other) } else { (other, one) };
        let mut conditions: Conjuncts = self.newly_applicable(space, left, right).collect();
        let inputs = [left.group, right.group];
        if let Some(attachment) = &right.attachment {
            return (Node::new(attachment.op, &inputs), conditions);
        }
        let mut keys: [SmallVec<[ColumnId; 4]>; 2] = Default::default();
        for (in_left, in_right) in left.shared_classes(right) {
            keys[0].push(self.column(in_left));
            keys[1].push(self.column(in_right));
        }
        conditions.retain(|part| {
            let Some((one, other)) = key_pair(space, &space.terms.conjunct(*part).value) else {
                return true;
            };
            let side = usize::from(!space[left.group].columns.contains(one));
            keys[side].push(one);
            keys[1 - side].push(other);
            false
        });
        let terms = &mut space.terms;
        let keys = [terms.keys.intern(&keys[0]), terms.keys.intern(&keys[1])];
        let on = On {
            keys,
            filter: terms.conditions.intern(&conditions),
            nulls_equal: false,
            mark: None,
        };
        let op = Op::new(OpKind::Join, [JoinKind::Inner as u32, terms.joins.intern(on).0]);
        (Node::new(op, &inputs), Conjuncts::new())
    }

    /// Whether the parts can be joined, and by more than a cross product.
    pub fn connects(&self, space: &Space, one: &Part, other: &Part) -> bool {
        match (&one.attachment, &other.attachment) {
            (Some(_), Some(_)) => false,
            (Some(attachment), None) => attachment.reads.is_subset(&space[other.group].columns),
            (None, Some(attachment)) => attachment.reads.is_subset(&space[one.group].columns),
            (None, None) => {
                one.shares_class(other) || self.newly_applicable(space, one, other).next().is_some()
            }
        }
    }

    fn newly_applicable<'s>(
        &'s self,
        space: &'s Space,
        left: &'s Part,
        right: &'s Part,
    ) -> impl Iterator<Item = Handle<Conjunct>> + 's {
        let mut both = ColumnSet::default();
        if !self.predicates.is_empty() {
            both.add_all(left.gives(space));
            both.add_all(right.gives(space));
        }
        self.predicates.iter().copied().filter(move |part| {
            let reads = &space.terms.conjunct(*part).reads;
            let is_applied =
                |part: &Part| part.attachment.is_none() && reads.is_subset(part.gives(space));
            reads.is_subset(&both) && !is_applied(left) && !is_applied(right)
        })
    }

    fn open_classes(&self, one: &Part, other: &Part) -> SmallVec<[OpenClass; 4]> {
        let mut open: SmallVec<[OpenClass; 4]> =
            one.open.iter().chain(&other.open).copied().collect();
        open.sort_unstable_by_key(|open| (open.class, open.first));
        open.dedup_by(|later, kept| {
            let is_same = later.class == kept.class;
            kept.count += if is_same { later.count } else { 0 };
            is_same
        });
        open.retain(|open| open.count as usize != self.classes[open.class as usize].columns.len());
        open
    }

    fn column(&self, open: &OpenClass) -> ColumnId {
        self.classes[open.class as usize].columns[open.first as usize]
    }
}

impl Part {
    /// The columns that it contributes to a join.
    pub fn gives<'s>(&'s self, space: &'s Space) -> &'s ColumnSet {
        self.attachment.as_ref().map_or(&space[self.group].columns, |attachment| &attachment.gives)
    }

    pub fn shares_class(&self, other: &Self) -> bool {
        self.shared_classes(other).next().is_some()
    }

    fn shared_classes<'s>(
        &'s self,
        other: &'s Self,
    ) -> impl Iterator<Item = (&'s OpenClass, &'s OpenClass)> {
        let mut others = other.open.iter().peekable();
        self.open.iter().filter_map(move |own| {
            while others.next_if(|open| open.class < own.class).is_some() {}
            Some((own, others.next_if(|open| open.class == own.class)?))
        })
    }
}

impl Attachment {
    fn new(space: &Space, op: Op, right: GroupId) -> Self {
        let (mut all_reads, mut gives) = (ColumnSet::default(), ColumnSet::default());
        space.terms.add_reads(op, &mut all_reads);
        space.terms.add_gives(op, &mut gives);
        let columns = &space[right].columns;
        if matches!(op.view(), View::Join(JoinKind::Left, _)) {
            gives.add_all(columns);
        }
        Self {
            op,
            reads: all_reads.iter().filter(|read| !columns.contains(*read)).collect(),
            gives,
        }
    }
}

fn filter(space: &mut Space, conditions: &[Handle<Conjunct>], input: GroupId) -> Option<Node> {
    let condition = (!conditions.is_empty()).then(|| space.terms.conditions.intern(conditions))?;
    Some(Node::new(Op::new(OpKind::Filter, [condition.0]), &[input]))
}

fn equal(one: ColumnId, other: ColumnId) -> Expr {
    Expr::Column(one).compare(Comparison::Equal, other)
}

/// The columns of an equality that a join could have as keys.
fn key_pair(space: &Space, conjunct: &Expr) -> Option<(ColumnId, ColumnId)> {
    let Expr::Compare(Comparison::Equal, one, other) = conjunct else { return None };
    let (&Expr::Column(one), &Expr::Column(other)) = (&**one, &**other) else { return None };
    (space.columns[one].data_type == space.columns[other].data_type).then_some((one, other))
}

/// The sets of columns that the pairs make equal.
fn equal_sets(pairs: &[(ColumnId, ColumnId)]) -> Vec<Vec<ColumnId>> {
    let mut set_of = rustc_hash::FxHashMap::default();
    let mut sets: Vec<Vec<ColumnId>> = Vec::new();
    for pair in pairs {
        let [one, other] = [pair.0, pair.1].map(|column| {
            *set_of.entry(column).or_insert_with(|| {
                sets.push(vec![column]);
                sets.len() - 1
            })
        });
        if one != other {
            let moved = std::mem::take(&mut sets[one.max(other)]);
            set_of.extend(moved.iter().map(|column| (*column, one.min(other))));
            sets[one.min(other)].extend(moved);
        }
    }
    sets.retain(|set| !set.is_empty());
    sets
}
