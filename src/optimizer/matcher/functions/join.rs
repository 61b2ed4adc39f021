//! Functions on joins.

use crate::optimizer::groups::{
    Branches, Condition, Details, GroupId, Handle, Keys, On, Op, Space, View,
};
use crate::plan::{ColumnId, ColumnSet, DataType, JoinKind, Operator};

impl<'a> Space<'a> {
    pub(super) fn swap(&mut self, on: Handle<On>) -> Handle<On> {
        let on = self.terms.joins[on];
        self.terms.joins.intern(On { keys: [on.keys[1], on.keys[0]], ..on })
    }

    /// The join to use with the inputs swapped. Any other operator stays as it is.
    pub fn mirror_join(&mut self, op: Op) -> Op {
        let View::Join(kind, on) = op.view() else { return op };
        kind.mirrored().map_or(op, |kind| Op::new(op.kind, [kind as u32, self.swap(on).0]))
    }

    /// The key pairs whose left key `part` gives, or else the others and the filter. There must be
    /// pairs of both kinds, which are exact and do not match on NULL.
    pub(super) fn on_part(
        &mut self,
        on: Handle<On>,
        part: GroupId,
        is_within: bool,
    ) -> Option<Handle<On>> {
        let on = Some(self.terms.joins[on]).filter(|on| !on.nulls_equal)?;
        let [all, right] = on.keys.map(|keys| self.terms.keys.get(keys));
        let pairs = all
            .iter()
            .zip(right)
            .filter(|(key, _)| self[part].columns.contains(**key) == is_within);
        let (left, right): (Vec<_>, Vec<_>) = pairs.unzip();
        ((1..all.len()).contains(&left.len()) && all.iter().all(|key| self.is_exact(*key)))
            .then_some(())?;
        let keys = [left, right].map(|keys| self.terms.keys.intern(&keys));
        let filter = if is_within { Handle::NONE } else { on.filter };
        Some(self.terms.joins.intern(On { keys, filter, ..on }))
    }

    /// A join's condition, and then a filter's, if that is not empty.
    pub(super) fn on_filtered(&mut self, on: Handle<On>, filter: Condition) -> Option<Handle<On>> {
        (!filter.is_empty()).then_some(())?;
        let added = On { keys: [Keys::NONE; 2], filter, ..self.terms.joins[on] };
        let added = self.terms.joins.intern(added);
        self.on_both(on, added)
    }

    /// The keys and filters of both, if they treat NULL alike and are not volatile.
    pub(super) fn on_both(&mut self, one: Handle<On>, other: Handle<On>) -> Option<Handle<On>> {
        let [one, other] = [one, other].map(|on| self.terms.joins[on]);
        let is_volatile = |on: On| self.terms.conjuncts(on.filter).any(|part| part.is_volatile);
        (one.nulls_equal == other.nulls_equal && !is_volatile(one) && !is_volatile(other))
            .then_some(())?;
        let (lists, conditions) = (&mut self.terms.keys, &mut self.terms.conditions);
        let keys = [0, 1]
            .map(|side| lists.intern(&[one, other].map(|on| lists.get(on.keys[side])).concat()));
        let filter = conditions.intern(&[one, other].map(|on| conditions.get(on.filter)).concat());
        Some(self.terms.joins.intern(On { keys, filter, ..one }))
    }

    /// A condition on a union's columns, put on those of one branch.
    pub(super) fn on_branch(
        &mut self,
        branches: Handle<Branches>,
        side: usize,
        on: Handle<On>,
    ) -> Handle<On> {
        let (Branches { columns, sources, .. }, on) =
            (self.terms.branches[branches], self.terms.joins[on]);
        let [columns, sources] = [columns, sources[side]].map(|list| self.terms.keys.get(list));
        let mut source =
            |column| columns.iter().position(|own| *own == column).map_or(column, |at| sources[at]);
        let left = self.terms.keys.get(on.keys[0]).iter().copied();
        let keys = [self.terms.keys.collect(left.map(source)), on.keys[1]];
        let mut filter = self.terms.condition_expr(on.filter);
        filter.iter_mut().for_each(|filter| filter.rename(&mut source));
        let filter = self.terms.make_condition(filter.as_ref());
        self.terms.joins.intern(On { keys, filter, ..on })
    }

    /// A projection that copies the keys, for a second reading of the rows that have them.
    pub(super) fn copies(&mut self, keys: Keys) -> Option<Handle<Details>> {
        let copies = self.copy_of_each(keys)?.into_iter().zip(self.terms.keys.get(keys));
        let copies = copies.map(|(copy, key)| (copy, (*key).into())).collect();
        Some(self.terms.make_details(Operator::Project(copies)))
    }

    /// The condition that each key is not distinct from its copy.
    pub(super) fn on_copies(&mut self, keys: Keys) -> Option<Handle<On>> {
        let copies = self.copy_of_each(keys)?;
        let keys = [keys, self.terms.keys.intern(&copies)];
        Some(self.terms.joins.intern(On {
            keys,
            filter: Handle::NONE,
            nulls_equal: true,
            mark: None,
        }))
    }

    /// A join may tell apart floats that a grouping does not, or be unable to hash a nested value.
    fn copy_of_each(&mut self, keys: Keys) -> Option<Vec<ColumnId>> {
        let keys = Some(self.terms.keys.get(keys)).filter(|keys| !keys.is_empty())?;
        let copy = |&key: &ColumnId| {
            let data_type = self.columns[key].data_type.clone();
            (self.is_exact(key) && !matches!(data_type, DataType::Other(_)))
                .then(|| self.derived_column("copy", [key; 2], data_type))
        };
        keys.iter().map(copy).collect()
    }

    /// The plans that have every value of some of `left`'s keys, and can be computed again:
    /// `left` itself, and the leaves of its joins that it has not padded.
    pub(super) fn key_sources(&self, left: GroupId, on: Handle<On>) -> &'a [u32] {
        let keys = self.terms.keys.get(self.terms.joins[on].keys[0]);
        let mut equal: ColumnSet = keys.iter().copied().collect();
        self[left].facts.add_equals(&mut equal);
        let mut sources = bumpalo::collections::Vec::new_in(self.arena);
        let mut pending = vec![left];
        while let Some(group) = pending.pop() {
            if !self[group].columns.intersects(&equal) {
                continue;
            }
            let origin = self[group].origin.node;
            let is_leaf = match origin.op.view() {
                View::Join(kind, _) => {
                    use JoinKind::*;
                    let unpadded = match kind {
                        Inner => 0..2,
                        Full => 0..0,
                        Right | RightSemi | RightAnti => 1..2,
                        _ => 0..1,
                    };
                    pending.extend(&origin.inputs[unpadded]);
                    false
                }
                _ => true,
            };
            if (is_leaf || group == left) && self[group].traits.is_deterministic {
                sources.push(group.0);
            }
        }
        sources.into_bump_slice()
    }

    /// Only the key pairs of `on` whose left key equals, in `left`, a column of `source`, with that
    /// column in its place.
    pub(super) fn keys_into(
        &mut self,
        on: Handle<On>,
        left: GroupId,
        source: GroupId,
    ) -> Option<Handle<On>> {
        let on = self.terms.joins[on];
        let [left_keys, right_keys] = on.keys.map(|keys| self.terms.keys.get(keys));
        let (facts, given) = (&self[left].facts, &self[source].required);
        let pair = |(&key, &right): (&ColumnId, &ColumnId)| {
            let is_equal = |id: &ColumnId| facts.representative(*id) == facts.representative(key);
            Some((given.iter().find(is_equal)?, right))
        };
        let (from, to): (Vec<_>, Vec<_>) =
            left_keys.iter().zip(right_keys).filter_map(pair).unzip();
        let keys = [from, to].map(|keys| self.terms.keys.intern(&keys));
        let on = On { keys, filter: Handle::NONE, mark: None, ..on };
        (!keys[0].is_empty()).then(|| self.terms.joins.intern(on))
    }
}
