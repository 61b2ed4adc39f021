//! Runs a distributed plan on simulated workers and streams.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::row::{Cell, Row, compare};
use super::scalar::cell;
use super::stream::union_branch;
use super::{Outcome, Run};
use crate::catalog::{Layout, StoredOrder};
use crate::plan::*;
use crate::property::{Axis, HashFunction, Ranges};

/// The rows of each stream of one worker.
type Streams = Vec<Vec<Row>>;
/// The streams of each worker that runs a fragment.
type Workers = Vec<Streams>;

pub(crate) type Replanner<'a> =
    &'a mut dyn FnMut(&DistributedPlan, usize, u64) -> Outcome<Option<DistributedPlan>>;

struct Stage<'a> {
    cluster: Cluster,
    tasks: usize,
    /// Whether the plan's version lets it have any width.
    is_free: bool,
    /// What each fragment that has run gave.
    finished: &'a BTreeMap<usize, Workers>,
}

impl Run<'_> {
    /// Runs one fragment after another. Each time, `next` gets its id and rows, and may give a new plan.
    pub fn distributed(&mut self, plan: &DistributedPlan, next: Replanner) -> Outcome<Vec<Row>> {
        let (mut plan, mut finished) = (Cow::Borrowed(plan), BTreeMap::new());
        loop {
            let mut pending = plan.fragments.iter().filter(|it| !finished.contains_key(&it.id));
            let fragment = pending.next_back().ok_or("the plan has no root")?;
            let (id, tasks) = (fragment.id, fragment.tasks as usize);
            let (cluster, is_free) = (plan.cluster, plan.stated_version >= 2);
            let stage = Stage { cluster, tasks, is_free, finished: &finished };
            let workers = self.node(&stage, &fragment.root)?;
            if id == 0 {
                // The user reads from the first worker.
                return Ok(workers[0].concat());
            }
            let rows = workers.iter().flatten().map(Vec::len).sum::<usize>();
            finished.insert(id, workers);
            if let Some(new) = next(&plan, id, rows as u64)? {
                finished.retain(|id, _| new.fragment(*id).is_some());
                plan = Cow::Owned(new);
            }
        }
    }

    fn node(&mut self, stage: &Stage, node: &PlanNode) -> Outcome<Workers> {
        let inputs = node.inputs.iter().map(|input| self.node(stage, input));
        let mut inputs: Vec<Workers> = inputs.collect::<Outcome<_>>()?;
        let mut workers = match &node.operator {
            Operator::Scan(scan) => self.read_table(stage, scan)?,
            Operator::Values(values) => vec![vec![self.values(values)?]],
            Operator::SharedScan(scan) => {
                let mut stored = stage.finished[&scan.source].clone();
                let rows = stored.iter_mut().flatten().flatten();
                rows.for_each(|row| *row = row.renamed(scan.columns.iter().copied()));
                stored
            }
            Operator::Exchange(Exchange { kind, source: Some(source), .. }) => {
                self.send(stage, kind, &stage.finished[source])
            }
            Operator::Exchange(Exchange { kind: ExchangeKind::OwnShare(hashing), .. }) => {
                let (mut copies, workers) = (inputs.remove(0), stage.tasks);
                for (worker, streams) in copies.iter_mut().enumerate() {
                    let is_own = |row: &Row| {
                        let keys = row.cells(hashing.keys.iter().copied());
                        place(Scope::Remote, &hashing.function, &keys, workers) == worker
                    };
                    streams.iter_mut().for_each(|rows| rows.retain(is_own));
                }
                copies
            }
            operator => {
                let worker = |_| {
                    let own = inputs.iter_mut().map(|input| input.remove(0)).collect();
                    self.in_worker(stage.cluster, operator, own)
                };
                (0..stage.tasks).map(worker).collect::<Outcome<_>>()?
            }
        };
        // Rows on a worker that does not run the fragment are lost.
        workers.resize(stage.tasks, vec![Vec::new()]);
        if !matches!(node.operator, Operator::Output(_)) {
            workers.iter_mut().flatten().flatten().for_each(|row| row.keep(&node.columns));
        }
        Ok(workers)
    }

    fn read_table(&mut self, stage: &Stage, scan: &Scan) -> Outcome<Workers> {
        // From version 2, the tasks share out all of a table that has no layout.
        let is_free = stage.is_free && scan.table.layout.keys().is_empty();
        let (table, workers) =
            (&scan.table, if is_free { stage.tasks } else { stage.cluster.workers as usize });
        let mut stored = vec![Vec::new(); workers];
        for row in &self.data[&table.name] {
            let holders = match (&table.layout, scan.mode) {
                (Layout::Replicated, ScanMode::Stored) => Vec::from_iter(0..workers),
                (Layout::Single, _) | (_, ScanMode::OneCopy) => vec![0],
                (Layout::Hash(keys, function), _) => {
                    let keys = Vec::from_iter(keys.iter().map(|key| row[*key].clone()));
                    vec![place(Scope::Remote, function, &keys, workers)]
                }
                (Layout::Range(keys, bounds), _) => {
                    let columns = (0..keys.len() as u32).map(ColumnId);
                    let row = Row::default()
                        .with(columns.clone().zip(keys.iter().map(|key| row[*key].clone())));
                    let keys = columns.map(SortKey::ascending).collect();
                    vec![task_of(&Ranges { keys, bounds: bounds.clone() }, &row, workers)]
                }
                _ => vec![self.random.usize(..workers)],
            };
            holders.into_iter().for_each(|worker| stored[worker].push(row.clone()));
        }
        let read = |rows| {
            let streams = self.deal(rows, stage.cluster.streams as usize).into_iter();
            let stream = |mut rows: Vec<Vec<Cell>>| {
                for &StoredOrder { column, descending, nulls_first } in table.sorted_by.iter().rev()
                {
                    rows.sort_by(|a, b| compare(&a[column], &b[column], descending, nulls_first));
                }
                self.scan(scan, &rows)
            };
            streams.map(stream).collect()
        };
        stored.into_iter().take(stage.tasks).map(read).collect()
    }

    fn in_worker(
        &mut self,
        cluster: Cluster,
        operator: &Operator,
        mut inputs: Vec<Streams>,
    ) -> Outcome<Streams> {
        Ok(match operator {
            Operator::Exchange(Exchange { kind, .. }) => {
                self.route(Scope::Local, kind, inputs.remove(0), cluster.streams as usize)
            }
            // A part is a row for each key, and holds a few others too.
            Operator::BuildFilter(BuildFilter { keys, output, .. }) => {
                let part = |row: &Row| [(*output, fingerprint(&row.cells(keys.iter().copied())))];
                vec![inputs[0].concat().iter().map(|row| Row::default().with(part(row))).collect()]
            }
            Operator::RuntimeFilter(RuntimeFilter { keys, filter, may_stop }) => {
                let (parts, mut streams) = (inputs[1][0].clone(), inputs.remove(0));
                for rows in &mut streams {
                    rows.retain(|row| {
                        let own = fingerprint(&row.cells(keys.iter().copied()));
                        parts.iter().any(|part| *part.get(*filter) == own)
                            || (*may_stop && self.random.u8(..8) == 0)
                    });
                }
                streams
            }
            Operator::Join(join) => match (&inputs[0][..], &inputs[1][..]) {
                (probes, [build]) => self.join(join, probes, build)?,
                (probes, builds) if probes.len() == builds.len() => {
                    let pairs = probes.chunks(1).zip(builds);
                    let joined = pairs.map(|(probe, build)| self.join(join, probe, build));
                    joined.collect::<Outcome<Vec<_>>>()?.concat()
                }
                _ => return Err("a join's streams do not pair".into()),
            },
            Operator::Union(union) => {
                let branches = inputs.iter().enumerate().flat_map(|(branch, streams)| {
                    streams.iter().map(move |rows| union_branch(union, branch, rows))
                });
                branches.collect()
            }
            Operator::Extension(extension) => {
                let second = inputs.get(1).map_or(0, |streams| streams[0].len());
                let streams = inputs[0].iter().map(|rows| self.extension(extension, rows, second));
                let streams = Vec::from_iter(streams);
                match extension.keeps_placement {
                    true => streams,
                    false => self.deal(streams.concat(), streams.len()),
                }
            }
            _ => {
                let streams = inputs.remove(0).into_iter();
                streams.map(|rows| self.apply(operator, rows)).collect::<Outcome<_>>()?
            }
        })
    }

    /// A remote exchange.
    fn send(&mut self, stage: &Stage, kind: &ExchangeKind, senders: &Workers) -> Workers {
        let Stage { cluster, tasks, .. } = *stage;
        let received = match kind {
            ExchangeKind::Relay => {
                (0..tasks).map(|_| senders[self.random.usize(..senders.len())].concat()).collect()
            }
            ExchangeKind::Collect(order) => {
                let groups = self.deal(senders.clone(), tasks).into_iter();
                groups.map(|senders| self.merge(senders.concat(), order)).collect()
            }
            _ => {
                let places = if stage.is_free { tasks } else { cluster.workers as usize };
                self.route(Scope::Remote, kind, senders.concat(), places)
            }
        };
        let into_streams = |rows| match kind {
            ExchangeKind::Hash(_)
            | ExchangeKind::Range(_)
            | ExchangeKind::Grid(_)
            | ExchangeKind::RoundRobin => self.deal(rows, cluster.streams as usize),
            _ => vec![rows],
        };
        received.into_iter().map(into_streams).collect()
    }

    /// The rows that each place gets, of up to `places`.
    fn route(
        &mut self,
        scope: Scope,
        kind: &ExchangeKind,
        from: Streams,
        places: usize,
    ) -> Streams {
        let mut rows = from.concat();
        self.random.shuffle(&mut rows);
        match kind {
            ExchangeKind::Gather => vec![rows],
            ExchangeKind::Concat(_) => vec![from.concat()],
            ExchangeKind::Custom(_) => unreachable!("only a host runs it"),
            ExchangeKind::Collect(_) | ExchangeKind::Relay => unreachable!("they go by sender"),
            ExchangeKind::OwnShare(_) => unreachable!("no row moves"),
            ExchangeKind::Merge(order) => vec![self.merge(from, order)],
            ExchangeKind::RoundRobin => self.deal(rows, places),
            ExchangeKind::Broadcast => {
                (0..places).flat_map(|_| self.deal(rows.clone(), 1)).collect()
            }
            ExchangeKind::Hash(hashing) => sent_to(rows, places, |row| {
                vec![place(
                    scope,
                    &hashing.function,
                    &row.cells(hashing.keys.iter().copied()),
                    places,
                )]
            }),
            ExchangeKind::Range(ranges) => {
                sent_to(rows, places, |row| vec![task_of(ranges, row, places)])
            }
            ExchangeKind::Grid(grid) => sent_to(rows, places, |row| {
                let position = |at: usize| {
                    let function =
                        HashFunction { name: Some(at.to_string().into()), buckets: None };
                    let Axis { share, key } = grid.axes[at];
                    place(scope, &function, &row.cells(key), share as usize) as u32
                };
                grid.cells_at(position).into_iter().map(|cell| cell as usize).collect()
            }),
        }
    }

    fn merge(&mut self, mut streams: Streams, order: &[SortKey]) -> Vec<Row> {
        self.random.shuffle(&mut streams);
        let next = || {
            let waiting = streams.iter_mut().filter(|rows| !rows.is_empty());
            Some(waiting.min_by(|a, b| a[0].compare(&b[0], order))?.remove(0))
        };
        std::iter::from_fn(next).collect()
    }

    /// Gives each item to any of the places, in any order.
    fn deal<T: Clone>(&mut self, mut items: Vec<T>, places: usize) -> Vec<Vec<T>> {
        let mut dealt = vec![Vec::new(); places];
        self.random.shuffle(&mut items);
        items.into_iter().for_each(|item| dealt[self.random.usize(..places)].push(item));
        dealt
    }
}

fn sent_to(rows: Vec<Row>, places: usize, places_of: impl Fn(&Row) -> Vec<usize>) -> Streams {
    let mut sent = vec![Vec::new(); places];
    for row in rows {
        places_of(&row)
            .into_iter()
            .filter(|at| *at < places)
            .for_each(|at| sent[at].push(row.clone()));
    }
    sent
}

fn task_of(ranges: &Ranges, row: &Row, tasks: usize) -> usize {
    let is_passed = |bound: &&Vec<Literal>| {
        let cells = ranges.keys.iter().zip(*bound).map(|(key, value)| (key.column, cell(value)));
        Row::default().with(cells).compare(row, &ranges.keys).is_le()
    };
    ranges.task_of(ranges.bounds.iter().filter(is_passed).count(), tasks)
}

/// Different functions, and the two scopes, have nothing to do with each other.
fn place(scope: Scope, function: &HashFunction, keys: &[Cell], places: usize) -> usize {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((scope, function, keys));
    (function.buckets.map_or(hash, |buckets| hash % u64::from(buckets)) % places as u64) as usize
}

fn fingerprint(keys: &[Cell]) -> Cell {
    Cell::count(BuildHasherDefault::<DefaultHasher>::new().hash_one(keys) as usize % 32)
}
