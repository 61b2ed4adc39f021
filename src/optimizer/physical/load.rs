//! How many rows a placed operator gives, and how many of them its busiest worker and stream have.
//!
//! Only a partial step's rows depend on placement. All others are their group's estimate.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Candidate, Have, Inputs, Placer, Streams, Workers};
use crate::catalog::Layout;
use crate::cost::DistinctCalls;
use crate::cost::cardinality::Estimate;
use crate::optimizer::groups::{Calls, GroupId, Hash, Keys, Op, Route, Space, View};
use crate::plan::{ColumnId, ColumnSet, JoinKind, Operator, Scope};
use crate::property::Axis;
use crate::rule::{OpKind, Phase};

/// Fewer rows take too little time for their skew to matter.
const FEWEST_SKEWED_ROWS: f64 = 10_000.0;
/// Skews are rounded to powers of this, so that plans that hardly differ in them compare.
const SKEW_STEP: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Load {
    /// The copies of a replicated row count once.
    pub rows: f64,
    /// The busiest worker's rows, and the busiest stream's, as multiples of an even share.
    pub worker_skew: f32,
    pub stream_skew: f32,
}

impl Load {
    pub(super) fn even(rows: f64) -> Self {
        Self { rows, worker_skew: 1.0, stream_skew: 1.0 }
    }

    pub fn is_even_across_workers(&self) -> bool {
        self.worker_skew == 1.0
    }

    pub fn is_even_across_streams(&self) -> bool {
        self.stream_skew == self.worker_skew
    }

    #[inline]
    pub fn is_no_worse_than(&self, other: &Self) -> bool {
        self.rows <= other.rows
            && self.worker_skew <= other.worker_skew
            && self.stream_skew <= other.stream_skew
    }
}

/// Answers that many candidates ask for.
#[derive(Default)]
pub(super) struct Statistics {
    skews: FxHashMap<(GroupId, Keys, u64), f32>,
    groups_in_parts: FxHashMap<(GroupId, Keys, u64), f64>,
    closures: FxHashMap<(GroupId, Keys), ColumnSet>,
    distinct: RefCell<FxHashMap<(GroupId, Keys), f64>>,
    distinct_calls: RefCell<FxHashMap<(GroupId, Keys, Calls), DistinctCalls>>,
}

impl Statistics {
    pub fn distinct(&self, space: &Space, group: GroupId, keys: Keys) -> f64 {
        let count = || space[group].estimate.distinct(space.terms.keys.get(keys));
        *self.distinct.borrow_mut().entry((group, keys)).or_insert_with(count)
    }

    /// A distinct call keeps each value of each group.
    pub fn distinct_calls(
        &self,
        space: &Space,
        input: GroupId,
        keys: Keys,
        calls: Calls,
    ) -> DistinctCalls {
        *self.distinct_calls.borrow_mut().entry((input, keys, calls)).or_insert_with(|| {
            let (estimate, keys) = (&space[input].estimate, space.terms.keys.get(keys));
            let mut all = DistinctCalls::default();
            for call in space.terms.calls_of(calls).filter(|call| call.distinct) {
                let mut columns = SmallVec::<[ColumnId; 8]>::from_slice(keys);
                call.args.iter().for_each(|arg| arg.for_each_column(&mut |it| columns.push(it)));
                let values = estimate.distinct(&columns) / estimate.rows;
                all.calls += 1.0;
                all.values += values;
                all.bytes += values * space.width(input, columns.drain(keys.len()..));
            }
            all
        })
    }

    pub fn closure(&mut self, space: &Space, group: GroupId, keys: Keys) -> &ColumnSet {
        let close = || space[group].facts.closure(space.terms.keys.get(keys).iter().copied());
        self.closures.entry((group, keys)).or_insert_with(close)
    }

    /// The busiest of `places` under a hash on `keys`, as a multiple of an even share.
    fn skew(&mut self, space: &Space, group: GroupId, keys: Keys, places: f64) -> f32 {
        *self.skews.entry((group, keys, places as u64)).or_insert_with(|| {
            let (estimate, keys) = (&space[group].estimate, space.terms.keys.get(keys));
            // More keys never spread rows worse than one of them, so no subset needs trying.
            let lists = || keys.chunks(1).filter(|_| keys.len() > 1).chain([keys]);
            let heaviest = lists().map(|it| estimate.top_share(it)).fold(1.0, f64::min);
            let values = lists().map(|it| estimate.distinct(it)).fold(1.0, f64::max);
            // The fullest of n bins, with m balls in each on average, has about m + sqrt(2 m ln n).
            let by_chance = (2.0 * places.ln() * places / values).sqrt();
            let skew = (heaviest * (places - 1.0)).max(by_chance.min(places.ln())) + 1.0;
            rounded(skew).min(places) as f32
        })
    }
}

fn rounded(skew: f64) -> f64 {
    if skew * skew < SKEW_STEP { 1.0 } else { SKEW_STEP.powf(skew.log(SKEW_STEP).round()) }
}

impl Placer<'_> {
    #[inline]
    pub(super) fn derive_load(
        &mut self,
        op: Op,
        group: GroupId,
        inputs: Inputs,
        have: Have,
        tasks: u32,
    ) -> Load {
        let rows = match inputs {
            [None, _]
                if tasks != self.space.workers
                    && let View::BuildFilter(kind, keys, source) = op.view() =>
            {
                self.space.filter_words(kind, keys, source, tasks).rows
            }
            [Some(input), _] if op.kind.is_enforcer() => input.load.rows,
            [Some(input), second] if self.space[group].traits.is_partial => {
                self.partial_rows(op, group, input, second)
            }
            _ => self.space[group].estimate.rows,
        };
        if rows < FEWEST_SKEWED_ROWS {
            return Load::even(rows);
        }
        let load = match (inputs, op.view()) {
            ([None, _], _) => self.stored_load(op, group, have, tasks.into()),
            ([Some(input), _], View::Exchange(scope, route)) => {
                self.moved_load(scope, self.space.terms.routes[route], input, tasks.into())
            }
            ([Some(left), right], View::Join(kind, _)) => {
                joined_load(kind, left, right.unwrap_or(left))
            }
            ([Some(left), right], View::Union(_)) => {
                united_load(left.load, right.unwrap_or(left).load)
            }
            ([Some(input), _], View::Aggregate { keys, .. }) => {
                self.grouped_load(group, keys, input)
            }
            (
                [Some(input), _],
                View::Scan(..)
                | View::Filter(_)
                | View::Sort(_)
                | View::TopN(..)
                | View::Limit(..)
                | View::Window(..)
                | View::PartitionTopN(..)
                | View::SingleRow
                | View::BuildFilter(..)
                | View::RuntimeFilter(_)
                | View::Output(..)
                | View::Whole(_),
            ) => input.load,
        };
        let stream_skew =
            if have.streams == Streams::One { load.worker_skew } else { load.stream_skew };
        Load { rows, stream_skew, ..load }
    }

    pub(super) fn stream_count(&self, have: Have) -> f64 {
        if have.streams == Streams::One { 1.0 } else { f64::from(self.cluster.streams) }
    }

    fn moved_load(&mut self, scope: Scope, route: Route, input: &Candidate, workers: f64) -> Load {
        let streams = f64::from(self.cluster.streams);
        let Self { space, statistics, .. } = self;
        let mut skew = |hash: Hash, places| statistics.skew(space, input.group, hash.keys, places);
        let own = input.load.worker_skew;
        let (worker_skew, stream_skew) = match (scope, route) {
            (Scope::Remote, Route::Hash(hash)) if hash.is_ranged() => {
                let skew = range_skew(space, input.group, hash, workers);
                (skew, skew)
            }
            (Scope::Remote, Route::Hash(hash)) if let Some(grid) = space.terms.grid(hash) => {
                let mut skew = (workers / f64::from(grid.cells())).max(1.0) as f32;
                for Axis { share, key } in grid.axes {
                    let keys = space.terms.keys.collect(key);
                    skew *= key
                        .map_or(1.0, |_| statistics.skew(space, input.group, keys, share.into()));
                }
                (skew, skew)
            }
            (Scope::Remote, Route::Hash(hash)) | (_, Route::OwnShare(hash)) => {
                let skew = skew(hash, workers).max(bucket_skew(space.terms.buckets(hash), workers));
                (skew, skew)
            }
            (Scope::Remote, _) => (1.0, 1.0),
            (Scope::Local, Route::Hash(hash)) => {
                let (facts, lists) = (&space[input.group].facts, &space.terms.keys);
                let local = lists.get(hash.keys);
                let is_hashed = |key| local.iter().any(|own| facts.representative(*own) == key);
                let above = input.have.workers.hash().map(|above| lists.get(above.keys));
                let others = above.into_iter().flatten().copied().filter(|key| !is_hashed(*key));
                let both: SmallVec<[ColumnId; 8]> = local.iter().copied().chain(others).collect();
                let by_workers_and_streams = match above {
                    None => own * skew(hash, streams),
                    Some(_) if both.len() == local.len() => own.max(skew(hash, workers * streams)),
                    // Two hashes spread rows no better than one on all their keys.
                    Some(_) => {
                        let apart = own * skew(hash, streams);
                        let both = space.terms.keys.intern(&both);
                        apart.max(statistics.skew(space, input.group, both, workers * streams))
                    }
                };
                (own, by_workers_and_streams)
            }
            (Scope::Local, _) => (own, own),
        };
        Load { rows: input.load.rows, worker_skew, stream_skew }
    }

    /// Grouping turns a heavy combination of `keys` into one row. A value that is heavy in one key
    /// of several still has many groups, and they stay where its rows were.
    fn grouped_load(&self, group: GroupId, keys: Keys, input: &Candidate) -> Load {
        if input.load.stream_skew == 1.0 && input.load.worker_skew == 1.0 {
            return input.load;
        }
        let (before, after) = (&self.space[input.group].estimate, &self.space[group].estimate);
        let keys = self.space.terms.keys.get(keys);
        let heaviest =
            |rows: &Estimate| keys.iter().map(|key| rows.top_share(&[*key])).fold(0.0, f64::max);
        let left = if keys.len() < 2 { 0.0 } else { (heaviest(after) / heaviest(before)).min(1.0) };
        let eased = |skew: f32| (rounded(1.0 + f64::from(skew - 1.0) * left) as f32).min(skew);
        let Load { rows, worker_skew, stream_skew } = input.load;
        Load { rows, worker_skew: eased(worker_skew), stream_skew: eased(stream_skew) }
    }

    fn stored_load(&mut self, op: Op, group: GroupId, have: Have, workers: f64) -> Load {
        let keys = have.workers.hash().filter(|_| op.kind == OpKind::Scan).map(|hash| hash.keys);
        let key_skew =
            keys.map_or(1.0, |keys| self.statistics.skew(&self.space, group, keys, workers));
        match &*self.space.terms.operator(op) {
            Operator::SharedScan(scan) => self.shared[scan.source].load,
            Operator::Scan(scan) => {
                let mut load = Load::even(self.space[group].estimate.rows);
                if let Some(stored) = self.space.stored(scan) {
                    [load.worker_skew, load.stream_skew] = stored.skews;
                }
                let buckets = match &scan.table.layout {
                    Layout::Hash(_, function) => function.buckets,
                    Layout::Range(_, bounds) => Some(bounds.len() as u32 + 1),
                    _ => return load,
                };
                load.worker_skew = bucket_skew(buckets, workers).max(key_skew);
                load.stream_skew = load.worker_skew;
                load
            }
            _ => Load::even(1.0),
        }
    }

    fn partial_rows(
        &mut self,
        op: Op,
        group: GroupId,
        input: &Candidate,
        second: Option<&Candidate>,
    ) -> f64 {
        let merged = self.space[group].estimate.rows;
        let inflation = |input: &Candidate| input.load.rows / self.space[input.group].estimate.rows;
        let rows = match op.view() {
            View::Aggregate { keys, .. } if keys.is_empty() => return self.parts(input, None),
            View::Aggregate { keys, .. } => {
                let parts = self.parts(input, Some(keys));
                self.groups_in_parts(input, keys, parts, merged)
            }
            View::TopN(..) | View::Limit(..) => merged * self.parts(input, None),
            View::PartitionTopN(keys, ..) => merged * self.parts(input, Some(keys)),
            View::Union(_) => return input.load.rows + second.map_or(0.0, |other| other.load.rows),
            _ => {
                let inputs = [Some(input), second].into_iter().enumerate();
                let passing = inputs.filter_map(|(side, input)| input.filter(|_| op.passes(side)));
                return merged * passing.map(inflation).product::<f64>();
            }
        };
        rows.min(input.load.rows)
    }

    /// Over how many streams the rows that agree on `keys` may lie.
    fn parts(&mut self, input: &Candidate, keys: Option<Keys>) -> f64 {
        let have = input.have;
        let workers = if have.workers.is_spread() { input.tasks.into() } else { 1.0 };
        let streams = self.stream_count(have);
        let Some(keys) = keys.filter(|_| have != have.without_columns()) else {
            return workers * streams;
        };
        let closure = self.statistics.closure(&self.space, input.group, keys);
        let parts = |hash: Option<Hash>, places| {
            let keys = hash.map(|hash| self.space.terms.keys.get(hash.keys));
            if keys.is_some_and(|keys| keys.iter().all(|key| closure.contains(*key))) {
                1.0
            } else {
                places
            }
        };
        parts(have.workers.hash(), workers) * parts(have.streams.hash(), streams)
    }

    fn groups_in_parts(&mut self, input: &Candidate, keys: Keys, parts: f64, groups: f64) -> f64 {
        if parts == 1.0 {
            return groups;
        }
        // A part has the same groups whether or not its rows were grouped before.
        let space = &self.space;
        let mut base = input.group;
        while let origin = space[base].origin.node
            && origin.op.kind == OpKind::Aggregate
            && !matches!(
                origin.op.view(),
                View::Aggregate { phase: Phase::Single | Phase::Final, .. }
            )
        {
            base = origin.inputs[0];
        }
        let estimate = || space[base].estimate.groups_in_parts(space.terms.keys.get(keys), parts);
        let rows = *self
            .statistics
            .groups_in_parts
            .entry((base, keys, parts as u64))
            .or_insert_with(estimate);
        if !space[base].traits.is_partial {
            return rows.max(groups);
        }
        // The estimate of a partial group leaves out the states that are still to be merged.
        let per_group = input.load.rows / groups;
        rows.max(groups * per_group.min(parts))
    }
}

/// A value is never split, and bounds that rest on little are taken to be a step off.
fn range_skew(space: &Space, group: GroupId, ranges: Hash, workers: f64) -> f32 {
    let keys = space.terms.keys.get(ranges.keys);
    let are_measured = space.quantiles(group, keys[0]).is_some_and(|it| it.are_measured());
    let heaviest = space[group].estimate.top_share(keys) * workers;
    let skew = rounded(heaviest.max(if are_measured { 1.0 } else { SKEW_STEP })).min(workers);
    bucket_skew(space.terms.buckets(ranges), workers).max(skew as f32)
}

/// With few buckets, some workers have one more than others.
fn bucket_skew(buckets: Option<u32>, workers: f64) -> f32 {
    let even = buckets.map_or(1.0, |buckets| f64::from(buckets.max(1)) / workers);
    rounded(even.ceil() / even).min(workers) as f32
}

#[inline]
fn joined_load(kind: JoinKind, left: &Candidate, right: &Candidate) -> Load {
    if left.have.workers == Workers::Replicated {
        let skew = right.load.worker_skew;
        return Load { stream_skew: skew, ..right.load };
    }
    if !kind.gives_right() {
        return left.load;
    }
    // A key that is heavy on either side is heavy in the result.
    let worker_skew = left.load.worker_skew.max(right.load.worker_skew);
    Load {
        worker_skew,
        stream_skew: left.load.stream_skew.max(right.load.stream_skew),
        ..left.load
    }
}

fn united_load(left: Load, right: Load) -> Load {
    let rows = left.rows + right.rows;
    let mean = |skew: fn(&Load) -> f32| {
        let weighted = |load: &Load| load.rows * f64::from(skew(load));
        rounded((weighted(&left) + weighted(&right)) / rows) as f32
    };
    Load {
        rows,
        worker_skew: mean(|load| load.worker_skew),
        stream_skew: mean(|load| load.stream_skew),
    }
}
