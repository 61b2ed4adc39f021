//! Between the operators of plans and the search's own.

use std::borrow::Cow;

use super::node::{Op, View};
use super::terms::{On, Range, Route, Terms};
use crate::plan::*;
use crate::rule::{OpKind, Phase};

impl<'a> Terms<'a> {
    /// Any operator but a union, which the search holds as a tree, and the building of a filter.
    pub fn op(&mut self, operator: Cow<'a, Operator>) -> Op {
        let whole =
            |terms: &mut Self, kind, operator| Op::new(kind, [terms.add_details(operator).0]);
        match &*operator {
            Operator::Scan(scan) => {
                let mode = scan.mode as u32;
                Op::new(OpKind::Scan, [mode, self.add_details(operator).0])
            }
            Operator::Filter(expr) => {
                let condition = match &operator {
                    Cow::Borrowed(Operator::Filter(expr)) => self.add_condition(Some(expr)),
                    _ => self.make_condition(Some(expr)),
                };
                Op::new(OpKind::Filter, [condition.0])
            }
            Operator::Aggregate(Aggregate { step, keys, calls, streaming }) => {
                let kind = if *streaming { OpKind::StreamingAggregate } else { OpKind::Aggregate };
                let calls = self.add_calls(calls.iter().cloned());
                Op::new(kind, [Phase::of(*step) as u32, self.keys.intern(keys).0, calls.0])
            }
            Operator::Join(join) => {
                let filter = match &operator {
                    Cow::Borrowed(Operator::Join(join)) => self.add_condition(join.filter.as_ref()),
                    _ => self.make_condition(join.filter.as_ref()),
                };
                let left = self.keys.collect(join.keys.iter().map(|pair| pair.0));
                let right = self.keys.collect(join.keys.iter().map(|pair| pair.1));
                let Join { nulls_equal, mark, .. } = *join;
                let on = self.joins.intern(On { keys: [left, right], filter, nulls_equal, mark });
                let algorithm = join.algorithm.clone().map_or(0, |it| self.add_algorithm(it));
                Op::new(OpKind::Join, [join.kind as u32, on.0, algorithm])
            }
            Operator::Sort(order) => Op::new(OpKind::Sort, [self.orders.intern(order).0]),
            Operator::TopN(limit) => self.limit(OpKind::TopN, limit),
            Operator::Limit(limit) => self.limit(OpKind::Limit, limit),
            Operator::Window(Window { partition, order, .. }) => {
                let (keys, order) = (self.keys.intern(partition), self.orders.intern(order));
                Op::new(OpKind::Window, [keys.0, order.0, self.add_details(operator).0])
            }
            Operator::PartitionTopN(PartitionTopN { partition, order, count, hashed }) => {
                let kind =
                    if *hashed { OpKind::HashedPartitionTopN } else { OpKind::PartitionTopN };
                let (keys, order) = (self.keys.intern(partition), self.orders.intern(order));
                let range = self.ranges.intern(Range { offset: 0, count: Some(*count) });
                Op::new(kind, [keys.0, order.0, range.0])
            }
            Operator::Output(output) => {
                let order = self.orders.intern(&output.order);
                Op::new(OpKind::Output, [order.0, self.add_details(operator).0])
            }
            Operator::Exchange(Exchange { scope, kind, .. }) => {
                let route = match kind {
                    ExchangeKind::Hash(hashing) => Route::Hash(self.hash(hashing)),
                    ExchangeKind::OwnShare(hashing) => Route::OwnShare(self.hash(hashing)),
                    ExchangeKind::RoundRobin => Route::RoundRobin,
                    ExchangeKind::Broadcast => Route::Broadcast,
                    ExchangeKind::Gather => Route::Gather,
                    ExchangeKind::Merge(order) => Route::Merge(self.orders.intern(order)),
                    ExchangeKind::Custom(custom) => Route::Hash(self.custom(custom)),
                    ExchangeKind::Concat(order) => Route::Concat(self.orders.intern(order)),
                    ExchangeKind::Range(it) => {
                        Route::Hash(self.by_ranges(&it.keys, Some(&it.bounds)))
                    }
                    ExchangeKind::Grid(grid) => Route::Hash(self.on_grid(grid)),
                    ExchangeKind::Collect(order) => Route::Collect(self.orders.intern(order)),
                    ExchangeKind::Relay => Route::Relay,
                };
                self.exchange(*scope, route)
            }
            Operator::SingleRow => Op::new(OpKind::SingleRow, []),
            Operator::RuntimeFilter(RuntimeFilter { keys, .. }) => {
                Op::new(OpKind::RuntimeFilter, [self.keys.intern(keys).0])
            }
            Operator::BuildFilter(_) => unreachable!("a filter is converted with its source"),
            Operator::Extension(extension) => match extension.needs.len() {
                0 => whole(self, OpKind::LeafExtension, operator),
                1 => whole(self, OpKind::Extension, operator),
                _ => whole(self, OpKind::BinaryExtension, operator),
            },
            Operator::SharedScan(_) => whole(self, OpKind::SharedScan, operator),
            Operator::Values(_) => whole(self, OpKind::Values, operator),
            Operator::Project(_) => whole(self, OpKind::Project, operator),
            Operator::Expand(_) => whole(self, OpKind::Expand, operator),
            Operator::Unnest(_) => whole(self, OpKind::Unnest, operator),
            Operator::Write(_) => whole(self, OpKind::Write, operator),
            Operator::Commit(_) => whole(self, OpKind::Commit, operator),
            Operator::Union(_) => unreachable!("a union is converted pair by pair"),
        }
    }

    pub fn exchange(&mut self, scope: Scope, route: Route) -> Op {
        Op::new(OpKind::Exchange, [scope as u32, self.routes.intern(route).0])
    }

    pub fn operator(&self, op: Op) -> Cow<'_, Operator> {
        let limit = |phase: Phase, order, range| {
            let Range { offset, count } = self.ranges[range];
            Limit { step: phase.step(), order: self.orders.get(order).to_vec(), offset, count }
        };
        Cow::Owned(match op.view() {
            View::Scan(mode, details) => match &*self.details(details).value {
                Operator::Scan(scan) if scan.mode != mode => {
                    Operator::Scan(Scan { mode, ..scan.clone() })
                }
                scan => return Cow::Borrowed(scan),
            },
            View::Whole(details) => return Cow::Borrowed(&self.details(details).value),
            View::Window(keys, order, details) => {
                let mut operator = Operator::clone(&self.details(details).value);
                if let Operator::Window(window) = &mut operator {
                    window.partition = self.keys.get(keys).to_vec();
                    window.order = self.orders.get(order).to_vec();
                }
                operator
            }
            View::Output(_, details) => return Cow::Borrowed(&self.details(details).value),
            View::Filter(condition) => {
                Operator::Filter(self.condition_expr(condition).unwrap_or(true.into()))
            }
            View::Aggregate { phase, keys, calls, streaming } => Operator::Aggregate(Aggregate {
                step: phase.step(),
                keys: self.keys.get(keys).to_vec(),
                calls: self.calls_of(calls).cloned().collect(),
                streaming,
            }),
            View::Join(kind, on) => {
                let On { keys, filter, nulls_equal, mark } = self.joins[on];
                let [left, right] = keys.map(|keys| self.keys.get(keys).iter().copied());
                let (keys, filter) = (left.zip(right).collect(), self.condition_expr(filter));
                let algorithm = self.algorithm_of(op).cloned();
                Operator::Join(Join {
                    nulls_equal,
                    filter,
                    mark,
                    algorithm,
                    ..Join::new(kind, keys)
                })
            }
            View::Sort(order) => Operator::Sort(self.orders.get(order).to_vec()),
            View::TopN(phase, order, range) => Operator::TopN(limit(phase, order, range)),
            View::Limit(phase, order, range) => Operator::Limit(limit(phase, order, range)),
            View::PartitionTopN(keys, order, range) => Operator::PartitionTopN(PartitionTopN {
                partition: self.keys.get(keys).to_vec(),
                order: self.orders.get(order).to_vec(),
                count: self.ranges[range].count.unwrap_or(u64::MAX),
                hashed: op.kind == OpKind::HashedPartitionTopN,
            }),
            View::Union(branches) => {
                let branches = self.branches[branches];
                let sources = branches.sources.map(|keys| self.keys.get(keys).to_vec());
                Operator::Union(Union::new(
                    self.keys.get(branches.columns).to_vec(),
                    sources.into(),
                ))
            }
            View::SingleRow => Operator::SingleRow,
            View::BuildFilter(kind, keys, _) => Operator::BuildFilter(BuildFilter {
                kind,
                keys: self.keys.get(keys).to_vec(),
                output: self.filter_column,
            }),
            View::RuntimeFilter(keys) => Operator::RuntimeFilter(RuntimeFilter {
                keys: self.keys.get(keys).to_vec(),
                filter: self.filter_column,
                may_stop: false,
            }),
            View::Exchange(scope, route) => {
                let kind = match self.routes[route] {
                    Route::OwnShare(hash) => ExchangeKind::OwnShare(
                        self.hashing(hash).expect("a share is of a function"),
                    ),
                    Route::Gather => ExchangeKind::Gather,
                    Route::Broadcast => ExchangeKind::Broadcast,
                    Route::RoundRobin => ExchangeKind::RoundRobin,
                    Route::Hash(hash) => {
                        self.exchange_to(hash).expect("no need names a key's place")
                    }
                    Route::Collect(order) => ExchangeKind::Collect(self.orders.get(order).to_vec()),
                    Route::Relay => ExchangeKind::Relay,
                    Route::Concat(order) => ExchangeKind::Concat(self.orders.get(order).to_vec()),
                    Route::Merge(order) => ExchangeKind::Merge(self.orders.get(order).to_vec()),
                };
                Operator::Exchange(Exchange { scope, kind, source: None })
            }
        })
    }

    /// Adds the columns that `op` reads from its inputs.
    pub fn add_reads(&self, op: Op, reads: &mut ColumnSet) {
        let keys = |keys| self.keys.get(keys).iter().copied();
        let sorted = |order| self.orders.get(order).iter().map(|key| key.column);
        match op.view() {
            View::Scan(..) | View::SingleRow | View::BuildFilter(..) => {}
            View::RuntimeFilter(tested) => reads.extend(keys(tested).chain([self.filter_column])),
            View::Filter(condition) => {
                self.conjuncts(condition).for_each(|part| reads.add_all(&part.reads));
            }
            View::Aggregate { phase, keys: grouped, calls, .. } => {
                reads.extend(keys(grouped));
                for call in self.calls_of(calls) {
                    if call.reads_state(phase.step()) {
                        reads.insert(call.state);
                    } else {
                        call.for_each_column(&mut |column| _ = reads.insert(column));
                    }
                }
            }
            View::Join(_, on) => self.add_join_reads(self.joins[on], reads),
            View::Sort(order) | View::TopN(_, order, _) | View::Limit(_, order, _) => {
                reads.extend(sorted(order));
            }
            View::Window(partition, order, details) => {
                reads.extend(keys(partition).chain(sorted(order)));
                reads.add_all(&self.details(details).reads);
            }
            View::PartitionTopN(partition, order, _) => {
                reads.extend(keys(partition).chain(sorted(order)));
            }
            View::Union(branches) => {
                reads.extend(self.branches[branches].sources.into_iter().flat_map(keys));
            }
            View::Output(order, details) => {
                reads.extend(sorted(order));
                reads.add_all(&self.details(details).reads);
            }
            View::Exchange(_, route) => match self.routes[route] {
                Route::Hash(hash) | Route::OwnShare(hash) => reads.extend(keys(hash.keys)),
                Route::Merge(order) | Route::Concat(order) | Route::Collect(order) => {
                    reads.extend(sorted(order));
                }
                Route::Gather | Route::Broadcast | Route::RoundRobin | Route::Relay => {}
            },
            View::Whole(details) => reads.add_all(&self.details(details).reads),
        }
    }

    /// The columns on which the two inputs of `op` can be co-partitioned, pair by pair.
    #[inline]
    pub fn paired_keys(&self, op: Op) -> Option<[super::Keys; 2]> {
        match op.view() {
            View::Join(_, on) => Some(self.joins[on].keys),
            View::Union(branches) => Some(self.branches[branches].sources),
            _ => None,
        }
    }

    pub fn add_join_reads(&self, on: On, reads: &mut ColumnSet) {
        reads.extend(on.keys.into_iter().flat_map(|keys| self.keys.get(keys)).copied());
        self.conjuncts(on.filter).for_each(|part| reads.add_all(&part.reads));
    }

    /// Adds the columns that `op` gives, beside those that pass through it.
    pub fn add_gives(&self, op: Op, gives: &mut ColumnSet) {
        let details = match op.view() {
            View::Aggregate { phase, keys, calls, .. } => {
                let is_finished = matches!(phase, Phase::Single | Phase::Final);
                let result =
                    |call: &AggregateCall| if is_finished { call.output } else { call.state };
                gives.extend(self.keys.get(keys).iter().copied());
                return gives.extend(self.calls_of(calls).map(result));
            }
            View::Join(_, on) => return gives.extend(self.joins[on].mark),
            View::Union(branches) => {
                return gives
                    .extend(self.keys.get(self.branches[branches].columns).iter().copied());
            }
            View::Scan(_, details) | View::Window(.., details) | View::Whole(details) => details,
            View::Output(_, details) => return gives.add_all(&self.details(details).reads),
            View::Filter(_) | View::Sort(_) | View::TopN(..) | View::Limit(..) => return,
            View::PartitionTopN(..) | View::SingleRow | View::Exchange(..) => return,
            View::BuildFilter(..) => return gives.extend([self.filter_column]),
            View::RuntimeFilter(_) => return,
        };
        self.details(details).value.for_each_defined(&mut |column| _ = gives.insert(column));
    }

    fn limit(&mut self, kind: OpKind, limit: &Limit) -> Op {
        let range = self.ranges.intern(Range { offset: limit.offset, count: limit.count });
        Op::new(kind, [Phase::of(limit.step) as u32, self.orders.intern(&limit.order).0, range.0])
    }

    pub fn make_condition(&mut self, expr: Option<&Expr>) -> super::Condition {
        let parts = expr.map_or(&[][..], Expr::conjuncts).iter();
        let parts: Vec<_> = parts.map(|part| self.make_conjunct(part.clone())).collect();
        self.conditions.intern(&parts)
    }
}
