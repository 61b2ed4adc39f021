//! What the verifier derives for the output of a node, and the questions that it can answer.

use rustc_hash::FxHashMap;

use super::facts::{Closure, Facts, Var};
use super::grid::Axes;
use super::unfinished::{Owed, Unfinished};
use crate::plan::{AggregateCall, ColumnId, SortKey};
use crate::property::{
    Axis, Bounds, Distribution, Grid, HashFunction, Hashing, Have, StreamHave, WorkerHave,
};

/// The rows that a node gives.
#[derive(Clone, Debug)]
pub(super) struct Rows<'a> {
    pub facts: Facts,
    pub columns: FxHashMap<ColumnId, Var>,
    /// A row's identity, which determines every column. The copies of a replicated row share it.
    pub row: Var,
    pub reach: Reach,
    pub worker: Level,
    pub streams: Streams,
    pub stream: Level,
    /// The order within each stream.
    pub order: Vec<OrderKey>,
    /// Partial steps below that a step above must still complete.
    pub unfinished: Vec<Unfinished<'a>>,
    /// For a full join's paired keys, the left, the right, and the first that is not NULL.
    pub coalesced: Vec<[Var; 3]>,
}

/// Which workers hold the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// The node runs on one worker.
    Single,
    /// It runs on several, and each row is on one of them.
    Spread,
    /// It runs on several, and each has every row.
    Replicated,
}

/// How many streams each worker has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Streams {
    One,
    /// The configured number, which is more than one.
    Fixed,
    Multiple,
}

/// A row's worker, or its stream within the worker.
#[derive(Clone, Debug)]
pub(super) struct Level {
    pub place: Var,
    /// Each of these gives the place.
    pub hashes: Vec<Hash>,
    /// The distribution of the host's that gave the place, and its keys.
    pub custom: Option<(Distribution, Vec<OrderKey>)>,
    /// The grid whose cell the place is.
    pub grid: Option<Axes>,
}

/// What gives a place, from the keys of a [`Hash`].
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Function {
    Hash(HashFunction),
    /// With whether each key descends, and has NULLs first.
    Ranges(Vec<(bool, bool)>, Bounds),
}

#[derive(Clone, Debug)]
pub(super) struct Hash {
    pub function: Function,
    pub keys: Vec<Var>,
    /// It says nothing of the rows in which an outer join has made one of these NULL.
    pub unless_null: Vec<Var>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OrderKey {
    pub var: Var,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Level {
    pub fn unknown(facts: &mut Facts) -> Self {
        Self { place: facts.fresh(), hashes: Vec::new(), custom: None, grid: None }
    }

    pub fn hash(&mut self, facts: &mut Facts, function: &Function, keys: Vec<Var>) {
        facts.determine(keys.clone(), [self.place]);
        self.hashes.push(Hash { function: function.clone(), keys, unless_null: Vec::new() });
    }

    fn is_given_by(&self, known: &Closure, facts: &Facts) -> bool {
        known.contains(self.place)
            || self.exact(facts).any(|hash| hash.keys.iter().all(|key| known.contains(*key)))
    }

    /// The hashes that hold for every row.
    pub fn exact<'s>(&'s self, facts: &'s Facts) -> impl Iterator<Item = &'s Hash> {
        self.hashes.iter().filter(|hash| hash.unless_null.iter().all(|var| facts.is_not_null(*var)))
    }
}

impl Hash {
    fn ranged_order(&self) -> Option<Vec<OrderKey>> {
        let Function::Ranges(directions, _) = &self.function else { return None };
        let key = |(&var, &(descending, nulls_first))| OrderKey { var, descending, nulls_first };
        Some(self.keys.iter().zip(directions).map(key).collect())
    }

    pub fn is(&self, function: &Function, keys: &[Var], facts: &Facts) -> bool {
        self.function == *function
            && self.keys.len() == keys.len()
            && self.keys.iter().zip(keys).all(|(own, other)| facts.same(*own, *other))
    }
}

impl<'a> Rows<'a> {
    /// Rows without columns, of which nothing is known but how many places hold them.
    pub fn new(reach: Reach, streams: Streams) -> Self {
        let mut facts = Facts::default();
        let row = facts.fresh_identity();
        let (worker, stream) = (Level::unknown(&mut facts), Level::unknown(&mut facts));
        let mut rows = Self {
            facts,
            columns: FxHashMap::default(),
            row,
            reach,
            worker,
            streams,
            stream,
            order: Vec::new(),
            unfinished: Vec::new(),
            coalesced: Vec::new(),
        };
        rows.tie_places();
        rows
    }

    /// Adds a column about which nothing is known.
    pub fn add_column(&mut self, column: ColumnId) -> Var {
        let var = self.hidden_value();
        self.columns.insert(column, var);
        var
    }

    /// A value that each row has, whether or not a column shows it.
    pub fn hidden_value(&mut self) -> Var {
        let var = self.facts.fresh();
        self.facts.determine([self.row], [var]);
        var
    }

    /// Lets each row become any number of rows, which keep its values and its place.
    pub fn multiply(&mut self) {
        let row = self.facts.fresh_identity();
        self.facts.determine([row], [std::mem::replace(&mut self.row, row)]);
    }

    /// Records that no two rows agree on `key`.
    pub fn set_unique(&mut self, key: impl IntoIterator<Item = Var>) {
        self.facts.determine(key, [self.row]);
    }

    /// Moves the rows to unknown workers.
    pub fn move_to_workers(&mut self, reach: Reach, streams: Streams) {
        (self.reach, self.worker) = (reach, Level::unknown(&mut self.facts));
        self.move_to_streams(streams);
    }

    /// Moves the rows to unknown streams of their workers.
    pub fn move_to_streams(&mut self, streams: Streams) {
        (self.streams, self.stream) = (streams, Level::unknown(&mut self.facts));
        self.order.clear();
        self.tie_places();
    }

    /// Records that a row is in one place.
    pub fn tie_places(&mut self) {
        let (row, worker, stream) = (self.row, self.worker.place, self.stream.place);
        match self.reach {
            Reach::Single => self.facts.determine([], [worker]),
            Reach::Spread => self.facts.determine([row], [worker]),
            Reach::Replicated => {}
        }
        match self.streams {
            Streams::One => self.facts.determine([], [stream]),
            _ => self.facts.determine([row, worker], [stream]),
        }
    }

    /// Whether rows that agree on `keys` share a worker, and are on no other.
    pub fn workers_cluster(&self, keys: &[Var]) -> bool {
        match self.reach {
            Reach::Single => true,
            Reach::Spread => {
                self.worker.is_given_by(&self.facts.closure(keys.iter().copied()), &self.facts)
            }
            Reach::Replicated => false,
        }
    }

    /// Whether this distribution has placed the rows, by exactly these keys.
    pub fn is_placed_by(&self, distribution: &Distribution, keys: &[OrderKey]) -> bool {
        let is_same = |(own, other): (&OrderKey, &OrderKey)| {
            self.facts.same(own.var, other.var)
                && (own.descending, own.nulls_first) == (other.descending, other.nulls_first)
        };
        self.worker.custom.as_ref().is_some_and(|(placed_by, own)| {
            placed_by == distribution
                && own.len() == keys.len()
                && own.iter().zip(keys).all(is_same)
        })
    }

    /// Whether, in this order, no row comes after one of a later worker.
    pub fn workers_are_in_order(&self, order: &[OrderKey]) -> bool {
        let custom = self.worker.custom.iter().filter(|(distribution, _)| distribution.is_ordered);
        let ranges = self.worker.exact(&self.facts).filter_map(Hash::ranged_order);
        let mut orders = custom.map(|(_, keys)| keys.clone()).chain(ranges);
        self.reach == Reach::Single
            || orders.any(|keys| self.implies_order(order, &keys, self.facts.closure([])))
    }

    /// Whether a worker's rows that agree on `keys` share a stream.
    pub fn streams_cluster(&self, keys: &[Var]) -> bool {
        let in_worker = keys.iter().copied().chain([self.worker.place]);
        self.streams == Streams::One
            || self.stream.is_given_by(&self.facts.closure(in_worker), &self.facts)
    }

    /// Whether no two rows agree on `keys`.
    pub fn has_no_ties(&self, keys: impl IntoIterator<Item = Var>) -> bool {
        self.facts.closure(keys).contains(self.row)
    }

    /// Whether, in each stream, rows that agree on `grouped` are adjacent and have the order `sorted`.
    pub fn is_arranged(&self, grouped: &[Var], sorted: &[OrderKey]) -> bool {
        if grouped.is_empty() && sorted.is_empty() {
            return true;
        }
        let in_stream = [self.worker.place, self.stream.place];
        let in_group = self.facts.closure(in_stream.into_iter().chain(grouped.iter().copied()));
        // A group is adjacent if it is exactly the rows that tie on the start of the order.
        let is_grouped = grouped.is_empty() || in_group.contains(self.row) || {
            let start =
                self.order.iter().map(|key| key.var).take_while(|var| in_group.contains(*var));
            let tied = self.facts.closure(in_stream.into_iter().chain(start));
            grouped.iter().all(|var| tied.contains(*var))
        };
        is_grouped && self.implies_order(&self.order, sorted, in_group)
    }

    /// Whether rows that agree on `tied` and have the order `have` also have the order `need`.
    pub fn implies_order(&self, have: &[OrderKey], need: &[OrderKey], mut tied: Closure) -> bool {
        let mut have = have.iter();
        need.iter().all(|wanted| {
            if tied.contains(wanted.var) {
                return true;
            }
            let is_met = have.find(|key| !tied.contains(key.var)).is_some_and(|key| {
                self.facts.same(key.var, wanted.var)
                    && key.descending == wanted.descending
                    && (key.nulls_first == wanted.nulls_first || self.facts.is_not_null(key.var))
            });
            tied.add([wanted.var]);
            is_met
        })
    }

    /// The call whose state a variable holds.
    pub fn state(&self, var: Var) -> Option<&'a AggregateCall> {
        self.unfinished.iter().find_map(|step| match &step.owed {
            Owed::Merge { states, .. } => {
                states.iter().find(|(own, _)| *own == var).map(|(_, call)| *call)
            }
            _ => None,
        })
    }

    /// The same columns and states in the same streams, with nothing known of their values.
    pub fn forgotten(mut self) -> Self {
        let mut rows = Self::new(self.reach, self.streams);
        let mut renamed = FxHashMap::default();
        for (column, var) in self.columns {
            let new = *renamed.entry(var).or_insert_with(|| rows.hidden_value());
            rows.columns.insert(column, new);
        }
        for var in self.unfinished.iter_mut().flat_map(|step| step.vars_mut()) {
            *var = *renamed.entry(*var).or_insert_with(|| rows.hidden_value());
        }
        Self { unfinished: self.unfinished, ..rows }
    }

    /// What the rows have, as far as their columns can say it.
    pub fn have(&self) -> Have {
        let column = |var: Var| {
            let showing = self.columns.iter().filter(|(_, own)| self.facts.same(**own, var));
            showing.map(|(column, own)| (*own != var, *column)).min().map(|(_, column)| column)
        };
        let hashing = |level: &Level| {
            level.exact(&self.facts).find_map(|hash| {
                let keys = hash.keys.iter().map(|key| column(*key)).collect::<Option<_>>()?;
                let Function::Hash(function) = hash.function.clone() else { return None };
                Some(Hashing { keys, function })
            })
        };
        let sort_key = |&OrderKey { var, descending, nulls_first }| {
            Some(SortKey { column: column(var)?, descending, nulls_first })
        };
        let custom = || {
            let (distribution, keys) = self.worker.custom.as_ref()?;
            Some(WorkerHave::Custom(
                distribution.on(keys.iter().map(sort_key).collect::<Option<_>>()?),
            ))
        };
        let ranged = || {
            let order = self.worker.exact(&self.facts).find_map(Hash::ranged_order)?;
            let key = |OrderKey { var, descending, nulls_first }| {
                Some(SortKey { column: column(var)?, descending, nulls_first })
            };
            Some(WorkerHave::Ranged(order.into_iter().map(key).collect::<Option<_>>()?))
        };
        let axis = |&(share, key): &(u32, Option<Var>)| match key {
            Some(key) => Some(Axis { share, key: Some(column(key)?) }),
            None => Some(Axis { share, key: None }),
        };
        let grid = self.worker.grid.as_ref().and_then(|axes| axes.iter().map(axis).collect());
        let workers = match self.reach {
            _ if let Some(axes) = grid => WorkerHave::Grid(Grid { axes }),
            Reach::Single => WorkerHave::Single,
            Reach::Spread => hashing(&self.worker)
                .map(WorkerHave::Hashed)
                .or_else(custom)
                .or_else(ranged)
                .unwrap_or(WorkerHave::Unknown),
            Reach::Replicated => WorkerHave::Replicated,
        };
        let streams = match self.streams {
            Streams::One => StreamHave::One,
            Streams::Fixed => hashing(&self.stream).map_or(StreamHave::Fixed, StreamHave::Hashed),
            Streams::Multiple => StreamHave::Multiple,
        };
        Have { workers, streams, sorted: self.order.iter().map_while(sort_key).collect() }
    }

    /// Renumbers every variable, after other facts have absorbed these rows'.
    pub fn shift(&mut self, offset: usize) {
        let levels = [&mut self.worker, &mut self.stream].into_iter().flat_map(|level| {
            let hashes = level.hashes.iter_mut();
            hashes
                .flat_map(|hash| hash.keys.iter_mut().chain(&mut hash.unless_null))
                .chain(level.custom.iter_mut().flat_map(|(_, keys)| keys).map(|key| &mut key.var))
                .chain(level.grid.iter_mut().flatten().flat_map(|(_, key)| key))
                .chain([&mut level.place])
        });
        (levels.chain(self.columns.values_mut()))
            .chain([&mut self.row])
            .chain(self.order.iter_mut().map(|key| &mut key.var))
            .chain(self.unfinished.iter_mut().flat_map(Unfinished::vars_mut))
            .chain(self.coalesced.iter_mut().flatten())
            .for_each(|var| *var = var.shifted(offset));
    }
}
