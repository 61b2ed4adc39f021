//! Describes a placed operator to the cost model.

use super::{Candidate, Placer, Workers};
use crate::cost::cardinality::table_rows;
use crate::cost::{DistinctCalls, Flow, Movement, Size, Task, Work};
use crate::host::Capability;
use crate::optimizer::groups::{Condition, Details, GroupId, Handle, Keys, On, Route, View, Whole};
use crate::plan::{ColumnId, FilterKind, JoinKind, Operator, Scope};
use crate::rule::OpKind;

/// Parquet's writers give up on a dictionary at about this size.
const DICTIONARY_BYTES: f64 = 1e6;

impl Placer<'_> {
    #[inline]
    pub fn work(&self, placed: &Candidate) -> Work {
        let terms = &self.space.terms;
        let flow = |input: Option<&Candidate>| input.map_or_else(Flow::default, |it| self.flow(it));
        let (mut input, output) = (flow(placed.inputs[0]), self.flow(placed));
        let (mut functions, mut peers, mut distinct) = (0.0, 0.0, DistinctCalls::default());
        let mut count = |size: Size| {
            functions = size.functions;
            size.operations
        };
        let size = |condition: Condition| terms.conjuncts(condition).map(|part| part.size).sum();
        let (task, operations) = match placed.op.view() {
            View::Join(_, on) if let Some(own) = terms.algorithm_of(placed.op) => {
                let nanos = [own.nanos_per_probe_row, own.nanos_per_build_row];
                let task = Task::DeclaredJoin { nanos, holds_build: own.holds_build };
                (task, count(size(terms.joins[on].filter)))
            }
            View::Join(kind, on) => {
                let on = &terms.joins[on];
                let task = match on.keys[0].is_empty() {
                    true => Task::LoopJoin,
                    false => Task::HashJoin {
                        matching: self.share_of_probe(kind, on, placed),
                        pairs: self.tested_pairs(on, placed),
                        slow_keys: self.slow_keys(on.keys[0]),
                    },
                };
                (task, count(size(on.filter)))
            }
            View::BuildFilter(kind, keys, source) => {
                input = self.spread_flow(source, placed.tasks.into());
                (Task::BuildFilter, self.hashing(kind, keys))
            }
            View::RuntimeFilter(_) => {
                let filter = placed.inputs[1].and_then(|it| self.space.built_filter(it.group));
                filter.map_or((Task::Pass, 0.0), |(kind, held, source)| {
                    let keys = self.statistics.distinct(&self.space, source, held);
                    let hashed_bytes = match kind {
                        FilterKind::Bitmap => 0.0,
                        FilterKind::Bloom => keys * kind.bits_per_key() as f64 / 8.0,
                    };
                    (Task::RuntimeFilter { keys, hashed_bytes }, self.hashing(kind, held))
                })
            }
            // As for any hash, fewer keys are no cheaper, or every subset would have to be tried.
            View::Exchange(_, route) if let Route::OwnShare(_) = terms.routes[route] => {
                (Task::Filter, 3.0)
            }
            View::Exchange(scope, route) => {
                peers = match terms.routes[route] {
                    Route::Collect(_) => (input.workers / output.workers).ceil(),
                    Route::Relay => (output.workers / input.workers).ceil(),
                    _ => input.workers.max(output.workers),
                };
                let movement = match terms.routes[route] {
                    Route::Hash(_) => Movement::Hash,
                    Route::Merge(order) | Route::Collect(order) if !order.is_empty() => {
                        Movement::Merge
                    }
                    _ => Movement::Plain,
                };
                (
                    if scope == Scope::Remote {
                        Task::Remote(movement)
                    } else {
                        Task::Local(movement)
                    },
                    0.0,
                )
            }
            View::Aggregate { keys, calls, streaming, .. } => {
                let mut weight = 0.0;
                for call in terms.calls_of(calls) {
                    weight += if call.distinct { DistinctCalls::WEIGHT } else { 1.0 };
                }
                if let Some(input) = placed.inputs[0].filter(|_| weight >= DistinctCalls::WEIGHT) {
                    distinct =
                        self.statistics.distinct_calls(&self.space, input.group, keys, calls);
                    distinct.is_held = !streaming && distinct.calls > 0.0;
                }
                let task = match placed.inputs[0] {
                    Some(input) if !streaming && !keys.is_empty() => {
                        let key_bytes =
                            self.space.width(input.group, terms.keys.get(keys).iter().copied());
                        Task::HashAggregate { key_bytes, slow_keys: self.slow_keys(keys) }
                    }
                    _ => Task::Fold,
                };
                (task, weight)
            }
            View::Scan(..) if self.space.stored_by(placed.op).is_some() => (Task::Pass, 0.0),
            View::Scan(_, details) => {
                input = self.rows_read(placed, details, output);
                (
                    Task::Scan { plain_bytes: self.plain_bytes(placed.group, details) },
                    count(terms.details(details).size),
                )
            }
            View::Filter(_) if placed.op.is_identity() => (Task::Pass, 0.0),
            View::Filter(condition) => (Task::Filter, count(size(condition))),
            View::Sort(_) => (Task::Sort, 0.0),
            View::TopN(..) => (Task::TopN, 0.0),
            View::PartitionTopN(keys, order, _)
                if placed.op.kind == OpKind::HashedPartitionTopN =>
            {
                // Each row's keys are encoded and looked up when it comes, and if kept, once more.
                const OPERATIONS: f64 = 30.0;
                let sorted = terms.orders.get(order).iter().map(|key| key.column);
                let keys = terms.keys.get(keys).iter().copied().chain(sorted);
                let (slow_keys, key_bytes) =
                    (keys.clone().count() as f64, self.space.width(placed.group, keys));
                (Task::HashAggregate { key_bytes, slow_keys }, OPERATIONS)
            }
            // It ranks every row.
            View::PartitionTopN(..) => (Task::Window, 1.0),
            View::Window(.., details) => match &*terms.details(details).value {
                Operator::Window(window) => (Task::Window, window.calls.len() as f64),
                other => unreachable!("a window's details are a `{}`", other.name()),
            },
            View::Whole(details) => match terms.whole(details) {
                Whole::Project(_) => (Task::Project, count(terms.details(details).size)),
                Whole::Expand(_) | Whole::Unnest => (Task::Multiply, 0.0),
                Whole::Write(_) => (Task::Write, 0.0),
                Whole::Extension(custom) => {
                    match custom.needs.len() {
                        0 => input = output,
                        1 | 2 => {}
                        // The lowest link has paid for the first input.
                        _ => (input.busiest_stream_rows, input.copies) = (0.0, 0.0),
                    }
                    (Task::Declared(custom.nanos_per_row), 0.0)
                }
                Whole::SharedScan(_) | Whole::Values(_) | Whole::Commit => (Task::Pass, 0.0),
            },
            View::Limit(..) | View::Union(_) | View::SingleRow | View::Output(..) => {
                (Task::Pass, 0.0)
            }
        };
        Work {
            task,
            input,
            build: flow(placed.inputs[1]),
            output,
            operations,
            functions,
            distinct,
            peers,
        }
    }

    #[inline]
    fn slow_keys(&self, keys: Keys) -> f64 {
        match self.space.terms.keys.get(keys) {
            [key] if FilterKind::is_counted(&self.space.columns[*key].data_type) => 0.0,
            keys => keys.len() as f64,
        }
    }

    fn plain_bytes(&self, group: GroupId, details: Handle<Details>) -> f64 {
        let scan = self.space.terms.scan(details);
        let plain = scan.columns.iter().filter_map(|&(id, position)| {
            let values = scan.table.columns[position].statistics.distinct;
            let width = self.space.width(group, [id]);
            values.is_none_or(|values| values * width > DICTIONARY_BYTES).then_some(width)
        });
        plain.sum()
    }

    /// For each probe row, the build rows with its keys, if a further condition must test them.
    #[inline]
    fn tested_pairs(&self, on: &On, placed: &Candidate) -> f64 {
        let (false, [Some(probe), Some(build)]) = (on.filter.is_empty(), placed.inputs) else {
            return 0.0;
        };
        let values =
            |side: &Candidate, keys| self.statistics.distinct(&self.space, side.group, keys);
        build.load.rows / values(probe, on.keys[0]).max(values(build, on.keys[1]))
    }

    /// The share of a join's probe rows that a bitmap would keep, if the join can have one.
    #[inline]
    fn share_of_probe(&self, kind: JoinKind, on: &On, placed: &Candidate) -> Option<f64> {
        let [Some(probe), Some(build)] = placed.inputs else { return None };
        if self.lacks.contains(Capability::ProbeFilters) || !kind.ignores_unmatched(0) {
            return None;
        }
        let mut keys = self.space.terms.keys.get(on.keys[0]).iter();
        let is_counted =
            |key: &ColumnId| FilterKind::is_counted(&self.space.columns[*key].data_type);
        keys.any(is_counted).then(|| match kind.gives_left() {
            true => placed.load.rows / probe.load.rows,
            false => {
                build.load.rows / self.statistics.distinct(&self.space, probe.group, on.keys[0])
            }
        })
    }

    /// The operations that it takes to find a row's bit in a filter.
    fn hashing(&self, kind: FilterKind, keys: Keys) -> f64 {
        const OPERATIONS_PER_HASHED_KEY: f64 = 2.0;
        let hashed =
            if kind == FilterKind::Bloom { self.space.terms.keys.get(keys).len() } else { 0 };
        OPERATIONS_PER_HASHED_KEY * hashed as f64
    }

    /// A filter's source, which is placed apart from it, and so is taken to lie evenly.
    fn spread_flow(&self, group: GroupId, workers: f64) -> Flow {
        let (rows, width) = (self.space[group].estimate.rows, self.space[group].width);
        let streams = f64::from(self.cluster.streams);
        Flow {
            rows,
            width,
            columns: self.space[group].values,
            workers,
            streams,
            busiest_worker_rows: rows / workers,
            busiest_stream_rows: rows / workers / streams,
            is_replicated: false,
            copies: 1.0,
        }
    }

    /// The rows that a plan gives, with each copy counted, and the bytes of these columns in them.
    pub fn volume(&self, placed: &Candidate, columns: &[ColumnId]) -> (f64, f64) {
        let rows = self.flow(placed).all_rows();
        (rows, rows * self.space.width(placed.group, columns.iter().copied()))
    }

    #[inline]
    fn flow(&self, placed: &Candidate) -> Flow {
        let (have, load) = (placed.have, placed.load);
        let (workers, streams) = (f64::from(placed.tasks), self.stream_count(have));
        let (copies, per_worker) = match have.workers {
            Workers::Replicated => (workers, load.rows),
            Workers::Copied(grid) => {
                let copies = f64::from(self.space.terms.copies(grid));
                (copies, load.rows * copies / workers)
            }
            _ => (1.0, load.rows / workers),
        };
        Flow {
            rows: load.rows,
            width: self.space[placed.group].width,
            columns: self.space[placed.group].values,
            workers,
            streams,
            busiest_worker_rows: per_worker * f64::from(load.worker_skew),
            busiest_stream_rows: per_worker * f64::from(load.stream_skew) / streams,
            is_replicated: have.workers == Workers::Replicated,
            copies,
        }
    }

    fn rows_read(&self, placed: &Candidate, details: Handle<Details>, output: Flow) -> Flow {
        let scan = self.space.terms.scan(details);
        let rows = table_rows(&scan.table).max(output.rows);
        let factor = rows / output.rows;
        Flow {
            rows,
            width: self.space.width(placed.group, scan.columns.iter().map(|(id, _)| *id)).max(1.0),
            columns: scan.columns.len() as f64,
            busiest_worker_rows: output.busiest_worker_rows * factor,
            busiest_stream_rows: output.busiest_stream_rows * factor,
            ..output
        }
    }
}
