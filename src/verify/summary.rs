//! Keeps what is known of a shared subplan small.
//!
//! Each reader takes a copy of the facts, hidden values included. In a chain of subplans that each
//! read the one before twice, those would double at every link.

use super::facts::Var;
use super::rows::{Hash, Level, OrderKey, Rows};
use crate::plan::{DistributedPlan, Operator, PlanNode};

/// Rows with more variables than this are summed up, if several operators read them.
const MOST_SHARED_VARIABLES: usize = 512;

impl Rows<'_> {
    /// These rows of a fragment, as its readers get them.
    pub fn for_readers(self, plan: &DistributedPlan, fragment: usize) -> Self {
        let reads = |node: &PlanNode| node.source() == Some(fragment);
        // A filter's builder hands no fact on.
        let builds = |node: &&PlanNode| {
            matches!(node.operator, Operator::BuildFilter(_)) && reads(&node.inputs[0])
        };
        let is_copied = || {
            plan.nodes().filter(|it| reads(it)).count() > 1 + plan.nodes().filter(builds).count()
        };
        let is_plain = self.unfinished.is_empty() && self.worker.grid.is_none();
        let is_large = self.facts.len() > MOST_SHARED_VARIABLES && is_plain;
        if is_large && plan.fragments[fragment].output.is_none() && is_copied() {
            self.summed_up()
        } else {
            self
        }
    }

    /// Only what the columns show: which are equal, their hashes and order, and a few keys.
    fn summed_up(self) -> Self {
        let mut columns = Vec::from_iter(&self.columns);
        columns.sort_by_key(|(column, _)| **column);
        let (mut rows, mut shown) = (Self::new(self.reach, self.streams), Vec::<[Var; 2]>::new());
        for (column, old) in columns {
            let known = shown.iter().find(|[own, _]| self.facts.same(*own, *old)).map(|it| it[1]);
            let new = known.unwrap_or_else(|| rows.hidden_value());
            shown.extend(known.is_none().then_some([*old, new]));
            rows.columns.insert(*column, new);
        }
        let renamed =
            |old: Var| shown.iter().find(|[own, _]| self.facts.same(*own, old)).map(|it| it[1]);
        let hashes = |level: &Level| {
            let renamed = |hash: &Hash| {
                let keys = hash.keys.iter().map(|key| renamed(*key)).collect::<Option<Vec<_>>>()?;
                Some((hash.function.clone(), keys))
            };
            Vec::from_iter(level.exact(&self.facts).filter_map(renamed))
        };
        for (old, new) in [(&self.worker, &mut rows.worker), (&self.stream, &mut rows.stream)] {
            hashes(old)
                .into_iter()
                .for_each(|(function, keys)| new.hash(&mut rows.facts, &function, keys));
        }
        let key = |key: &OrderKey| Some(OrderKey { var: renamed(key.var)?, ..*key });
        rows.order = self.order.iter().map_while(key).collect();
        rows.worker.custom = self.worker.custom.as_ref().and_then(|(distribution, keys)| {
            Some((distribution.clone(), keys.iter().map(key).collect::<Option<_>>()?))
        });

        let worker = [self.worker.place, rows.worker.place];
        let in_worker = [&shown[..], &[worker]].concat();
        for (target, from) in [
            ([self.row, rows.row], &shown),
            (worker, &shown),
            ([self.stream.place, rows.stream.place], &in_worker),
        ] {
            for key in self.keys_of(target[0], from) {
                rows.facts.determine(key.iter().map(|pair| pair[1]), [target[1]]);
            }
        }
        rows
    }

    /// Each old variable that determines `target` alone, or else one least set that does.
    fn keys_of(&self, target: Var, from: &[[Var; 2]]) -> Vec<Vec<[Var; 2]>> {
        let decides =
            |key: &[[Var; 2]]| self.facts.closure(key.iter().map(|it| it[0])).contains(target);
        if !decides(from) {
            return Vec::new();
        }
        let mut keys = Vec::from_iter(from.chunks(1).filter(|it| decides(it)).map(<[_]>::to_vec));
        if keys.is_empty() {
            let mut key = from.to_vec();
            for at in (0..key.len()).rev() {
                let left_out = key.remove(at);
                if !decides(&key) {
                    key.insert(at, left_out);
                }
            }
            keys.push(key);
        }
        keys
    }
}
