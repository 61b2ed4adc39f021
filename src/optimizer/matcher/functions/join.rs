//! Functions on joins.

use crate::optimizer::groups::{GroupId, Handle, On, Op, Space, View};
use crate::plan::{ColumnId, ColumnSet, JoinKind};

/// The kind that gives the same rows with the inputs swapped.
pub(super) fn mirror(kind: JoinKind) -> Option<JoinKind> {
    Some(match kind {
        JoinKind::Inner | JoinKind::Full => kind,
        JoinKind::Left => JoinKind::Right,
        JoinKind::Right => JoinKind::Left,
        JoinKind::Semi => JoinKind::RightSemi,
        JoinKind::RightSemi => JoinKind::Semi,
        JoinKind::Anti => JoinKind::RightAnti,
        JoinKind::RightAnti => JoinKind::Anti,
        JoinKind::Mark | JoinKind::NullAwareAnti | JoinKind::NullAwareMark => return None,
    })
}

impl<'a> Space<'a> {
    pub(super) fn swap(&mut self, on: Handle<On>) -> Handle<On> {
        let on = self.terms.joins[on];
        self.terms.joins.intern(On { keys: [on.keys[1], on.keys[0]], ..on })
    }

    /// The join to use with the inputs swapped. Any other operator stays as it is.
    pub fn mirror_join(&mut self, op: Op) -> Op {
        let View::Join(kind, on) = op.view() else { return op };
        mirror(kind).map_or(op, |kind| Op::new(op.kind, [kind as u32, self.swap(on).0]))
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
