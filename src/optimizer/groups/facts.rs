//! What is sure to hold for a group's rows: equivalences, constants, functional dependencies and
//! keys.
//!
//! NULL counts as a value here, as it does for placement. A fact stays true of a column that is no
//! longer given. Floats have none, since equal floats need not be the same.

use smallvec::SmallVec;

use super::node::{Node, View};
use super::{Condition, Details, Handle, Keys, Space, Stored, Whole};
use crate::plan::{ColumnId, ColumnSet, Comparison, Expr, JoinKind, Operator, Scan};
use crate::rule::Phase;

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts<'a> {
    /// Each column that equals one with a lower id, and the lowest such. Sorted.
    equal: SmallVec<[(ColumnId, ColumnId); 6]>,
    /// A constant depends on no columns.
    dependencies: SmallVec<[&'a Dependency<'a>; 8]>,
    /// Columns that together differ in every row, if any are known.
    identity: Option<ColumnSet>,
}

/// Rows that agree on `from` agree on `to`.
#[derive(Debug)]
struct Dependency<'a> {
    from: &'a [ColumnId],
    to: &'a [ColumnId],
}

impl<'a> Facts<'a> {
    /// The one column that stands for all that equal this one.
    #[inline]
    pub fn representative(&self, column: ColumnId) -> ColumnId {
        self.equal
            .binary_search_by_key(&column, |pair| pair.0)
            .map_or(column, |at| self.equal[at].1)
    }

    /// Adds every column that equals one in the set.
    pub fn add_equals(&self, set: &mut ColumnSet) {
        for &(column, lowest) in &self.equal {
            if set.contains(column) {
                set.insert(lowest);
            }
        }
        for &(column, lowest) in &self.equal {
            if set.contains(lowest) {
                set.insert(column);
            }
        }
    }

    /// The columns on which rows agree if they agree on `keys`.
    pub fn closure(&self, keys: impl IntoIterator<Item = ColumnId>) -> ColumnSet {
        let mut set: ColumnSet = keys.into_iter().collect();
        let mut unused = self.dependencies.clone();
        loop {
            self.add_equals(&mut set);
            let before = unused.len();
            unused.retain(|dependency| {
                let applies = dependency.from.iter().all(|column| set.contains(*column));
                if applies {
                    set.extend(dependency.to.iter().copied());
                }
                !applies
            });
            if unused.len() == before {
                return set;
            }
        }
    }

    /// Whether no two rows agree on all columns of a closure.
    pub fn is_unique(&self, closure: &ColumnSet) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.is_subset(closure))
    }

    /// Only which columns are equal.
    pub fn equalities(&self) -> Self {
        Self { equal: self.equal.clone(), ..Self::default() }
    }

    fn make_equal(&mut self, one: ColumnId, other: ColumnId) {
        let (one, other) = (self.representative(one), self.representative(other));
        let (lowest, column) = (one.min(other), one.max(other));
        if lowest != column {
            self.equal.iter_mut().filter(|pair| pair.1 == column).for_each(|pair| pair.1 = lowest);
            self.equal.insert(self.equal.partition_point(|pair| pair.0 < column), (column, lowest));
        }
    }

    fn of_one_row() -> Self {
        Self { identity: Some(ColumnSet::default()), ..Self::default() }
    }

    fn without_identity(self) -> Self {
        Self { identity: None, ..self }
    }
}

impl<'a> Space<'a> {
    pub(super) fn derive_facts(&self, node: Node) -> Facts<'a> {
        let input = |position: usize| self[node.inputs[position]].facts.clone();
        match node.op.view() {
            View::Filter(condition) => self.with_condition(input(0), condition),
            View::Aggregate { phase, keys, calls, .. } => {
                let keys = self.terms.keys.get(keys);
                // Without keys there is a row even for no input, of which no input fact holds.
                let mut facts = if keys.is_empty() { Facts::default() } else { input(0) };
                // Groups of one row each keep what told the rows apart, which may be fewer columns.
                let is_kept = facts.identity.is_some()
                    && facts.is_unique(&facts.closure(keys.iter().copied()));
                facts.identity.take_if(|_| !is_kept);
                if matches!(phase, Phase::Single | Phase::Final) {
                    self.depend(
                        &mut facts,
                        keys,
                        self.terms.calls_of(calls).map(|call| call.output),
                    );
                    facts.identity.get_or_insert_with(|| keys.iter().copied().collect());
                }
                facts
            }
            View::Join(kind, on) => {
                let on = self.terms.joins[on];
                let keys = on.keys.map(|keys| self.terms.keys.get(keys));
                let preserved = |side: usize| {
                    let padded = &self[node.inputs[1 - side]].facts;
                    let matched = keys[1 - side].iter().copied().filter(|key| self.is_exact(*key));
                    let is_one_to_one = padded.is_unique(&padded.closure(matched));
                    if is_one_to_one { input(side) } else { input(side).without_identity() }
                };
                match kind {
                    JoinKind::Inner => {
                        let facts = self.inner_join(input(0), &self[node.inputs[1]].facts, keys);
                        self.with_condition(facts, on.filter)
                    }
                    JoinKind::Left => preserved(0),
                    JoinKind::Right => preserved(1),
                    JoinKind::Full => Facts::default(),
                    _ => input(usize::from(!kind.gives_left())),
                }
            }
            View::Window(partition, _, details) => {
                self.with_row_numbers(input(0), partition, details)
            }
            View::Union(_) | View::BuildFilter(..) => Facts::default(),
            View::SingleRow => Facts::of_one_row(),
            View::Scan(_, details) => self.scan_facts(self.terms.scan(details)),
            View::Whole(details) => match self.terms.whole(details) {
                Whole::Values(values) if values.rows.len() <= 1 => Facts::of_one_row(),
                Whole::Project(computed) => self.with_projection(input(0), computed),
                Whole::Unnest => input(0).without_identity(),
                Whole::Extension(_) if self.terms.is_link(node.op) => input(0),
                Whole::Extension(it) if it.keeps_placement && !it.needs.is_empty() => {
                    input(0).without_identity()
                }
                // A placeholder row is NULL throughout.
                Whole::Expand(expand) if expand.present.is_none() => input(0).without_identity(),
                Whole::Values(_)
                | Whole::SharedScan(_)
                | Whole::Extension(_)
                | Whole::Expand(_)
                | Whole::Write(_)
                | Whole::Commit => Facts::default(),
            },
            View::Sort(_)
            | View::TopN(..)
            | View::Limit(..)
            | View::PartitionTopN(..)
            | View::Output(..)
            | View::RuntimeFilter(_)
            | View::Exchange(..) => input(0),
        }
    }

    fn stored_facts(&self, stored: &Stored, scan: &Scan) -> Facts<'a> {
        let own = |column: &ColumnId| stored.read_by(scan, *column);
        let all = |columns: &Vec<ColumnId>| columns.iter().map(own).collect::<Option<Vec<_>>>();
        let identity = stored.key.as_ref().and_then(all).map(ColumnSet::from_iter);
        let mut facts = Facts { identity, ..Facts::default() };
        for (one, other) in stored.equal.iter().filter_map(|[a, b]| own(a).zip(own(b))) {
            facts.make_equal(one, other);
        }
        for (from, to) in stored.dependencies.iter().filter_map(|[a, b]| Some((all(a)?, b))) {
            self.depend(&mut facts, &from, to.iter().filter_map(own));
        }
        facts
    }

    fn scan_facts(&self, scan: &Scan) -> Facts<'a> {
        if let Some(stored) = self.stored(scan) {
            return self.stored_facts(stored, scan);
        }
        let mut facts = Facts::default();
        let column_at = |at| scan.columns.iter().find(|(_, position)| position == at);
        let key = scan.table.primary_key.iter().map(|at| column_at(at).map(|(id, _)| *id));
        if let Some(key) = key.collect::<Option<Vec<_>>>().filter(|key| !key.is_empty()) {
            self.depend(&mut facts, &key, scan.columns.iter().map(|(id, _)| *id));
            facts.identity = Some(key.into_iter().collect());
        }
        for conjunct in scan.filter.iter().flat_map(Expr::conjuncts) {
            self.learn(&mut facts, conjunct);
        }
        facts
    }

    fn inner_join(
        &self,
        mut facts: Facts<'a>,
        right: &Facts<'a>,
        keys: [&[ColumnId]; 2],
    ) -> Facts<'a> {
        facts.equal.extend_from_slice(&right.equal);
        facts.equal.sort_unstable();
        facts.dependencies.extend_from_slice(&right.dependencies);
        match (&mut facts.identity, &right.identity) {
            (Some(identity), Some(other)) => identity.add_all(other),
            (identity, _) => *identity = None,
        }
        for (&left, &right) in keys[0].iter().zip(keys[1]).filter(|pair| self.is_exact(*pair.0)) {
            facts.make_equal(left, right);
        }
        facts
    }

    fn with_condition(&self, mut facts: Facts<'a>, condition: Condition) -> Facts<'a> {
        self.terms.conjuncts(condition).for_each(|part| self.learn(&mut facts, &part.value));
        facts
    }

    fn with_projection(&self, mut facts: Facts<'a>, computed: &[(ColumnId, Expr)]) -> Facts<'a> {
        for (column, expr) in computed.iter().filter(|(column, _)| self.is_exact(*column)) {
            match expr {
                Expr::Literal(_) => self.depend(&mut facts, &[], [*column]),
                Expr::Column(source) => facts.make_equal(*column, *source),
                _ => {}
            }
        }
        facts
    }

    /// A row's number and its partition tell it from all others.
    fn with_row_numbers(
        &self,
        mut facts: Facts<'a>,
        partition: Keys,
        details: Handle<Details>,
    ) -> Facts<'a> {
        let Operator::Window(window) = &*self.terms.details(details).value else { return facts };
        for call in window.calls.iter().filter(|call| &*call.function == "row_number") {
            let key = [self.terms.keys.get(partition), &[call.output]].concat();
            let identity =
                facts.identity.get_or_insert_with(|| key.iter().copied().collect()).clone();
            self.depend(&mut facts, &key, identity.iter());
        }
        facts
    }

    fn learn(&self, facts: &mut Facts<'a>, conjunct: &Expr) {
        let Expr::Compare(Comparison::Equal | Comparison::NotDistinct, left, right) = conjunct
        else {
            return;
        };
        let same_type = |column, other: &Expr| {
            self.is_exact(column)
                && self.columns[column].data_type == other.data_type(&self.columns)
        };
        let is_constant =
            |value: &Expr| matches!(value, Expr::Literal(_)) || value.parameter_number().is_some();
        match (&**left, &**right) {
            (Expr::Column(one), Expr::Column(other)) if same_type(*one, right) => {
                facts.make_equal(*one, *other);
            }
            (Expr::Column(column), value) | (value, Expr::Column(column))
                if is_constant(value) && same_type(*column, value) =>
            {
                self.depend(facts, &[], [*column]);
            }
            _ => {}
        }
    }

    fn depend(
        &self,
        facts: &mut Facts<'a>,
        from: &[ColumnId],
        to: impl IntoIterator<Item = ColumnId>,
    ) {
        let to = bumpalo::collections::Vec::from_iter_in(to, self.arena).into_bump_slice();
        let from = self.arena.alloc_slice_copy(from);
        facts.dependencies.push(self.arena.alloc(Dependency { from, to }));
    }

    /// Whether two values of this column that compare equal are the same.
    pub fn is_exact(&self, column: ColumnId) -> bool {
        self.columns[column].data_type.has_exact_equality()
    }
}
