//! Exchanges. A remote one has two halves: the end of the fragment that sends, and a leaf of the one
//! that receives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::{DataType as ArrowType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::physical_expr::expressions::{cast, lit};
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, NetworkBoundary, NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec,
    ProducerHead,
};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

use super::placement::{self, Receivers, Slots};
use super::rows::{Layout, Rows, convert};
use super::{Job, Lowering, hops, order};
use crate::engine::runtime::compact::for_wire;
use crate::engine::runtime::custom::{
    Exec, claiming_nothing, new_batch, per_batch, per_stream, stream_count,
};
use crate::engine::runtime::query::Query;
use crate::plan::{Exchange, ExchangeKind, Operator};
use crate::property::Hashing;

/// An extra key of every local hash. Without it, the rows that a remote hash on the same keys left
/// on a worker would fill only some of its streams.
const LOCAL_SALT: i32 = 0x5a17;

impl Lowering<'_> {
    pub(super) fn local_exchange(&self, input: Rows, kind: &ExchangeKind) -> Result<Rows> {
        let source = input.exec.clone();
        let exec: Exec = match kind {
            ExchangeKind::Hash(hashing) => {
                let mut keys = placement::keys(&input, &hashing.keys)?;
                keys.push(lit(LOCAL_SALT));
                Arc::new(RepartitionExec::try_new(
                    source,
                    Partitioning::Hash(keys, self.streams()),
                )?)
            }
            ExchangeKind::RoundRobin => {
                let in_turn = Partitioning::RoundRobinBatch(self.streams());
                Arc::new(RepartitionExec::try_new(source, in_turn)?)
            }
            ExchangeKind::OwnShare(hashing) => {
                let slots =
                    self.peers().by_hash(&input, &hashing.keys, hashing.function.buckets)?;
                return Ok(self.own_share(input, slots));
            }
            ExchangeKind::Gather => gather(source),
            ExchangeKind::Merge(order) => order::merge(source, order)?,
            other => return exec_err!("a {} exchange must be remote", other.name()),
        };
        Ok(input.through(exec))
    }

    /// The half of a remote exchange that sends. The worker adds what splits or copies the rows.
    pub(super) fn send(&self, rows: Rows, kind: &ExchangeKind) -> Result<Exec> {
        let sent = self.sent(rows, kind)?;
        let schema = wire_schema(&sent.schema());
        if schema == sent.schema() {
            return Ok(sent);
        }
        Ok(per_batch("Encode", sent, schema.clone(), move |batch| {
            let columns = batch.columns().iter().zip(schema.fields());
            columns.map(|(column, field)| convert(column, field.data_type())).collect()
        }))
    }

    fn sent(&self, rows: Rows, kind: &ExchangeKind) -> Result<Exec> {
        match kind {
            ExchangeKind::Collect(order) | ExchangeKind::Merge(order) if !order.is_empty() => {
                order::merge(rows.exec, order)
            }
            ExchangeKind::Gather | ExchangeKind::Collect(_) | ExchangeKind::Merge(_) => {
                Ok(gather(rows.exec))
            }
            ExchangeKind::Broadcast | ExchangeKind::Relay | ExchangeKind::Concat(_) => {
                Ok(gather(rows.exec))
            }
            ExchangeKind::OwnShare(_) => exec_err!("an own share must be local"),
            ExchangeKind::Custom(_) => only_a_host_runs(kind),
            ExchangeKind::Hash(hashing) if hashing.function.buckets.is_none() => Ok(rows.exec),
            ExchangeKind::Hash(Hashing { keys, function }) => {
                self.routed(&rows, vec![self.receivers()?.by_hash(&rows, keys, function.buckets)?])
            }
            ExchangeKind::Range(ranges) => {
                self.routed(&rows, vec![self.receivers()?.by_ranges(&rows, ranges)?])
            }
            ExchangeKind::Grid(grid) => self.routed(&rows, self.receivers()?.on_grid(&rows, grid)?),
            ExchangeKind::RoundRobin => {
                // Each sender starts at its own worker, so that even a few rows spread out.
                let (to, turn) = (self.receivers()?, AtomicUsize::new(self.task));
                let in_turn = move |batch: &RecordBatch| {
                    let first = turn.fetch_add(batch.num_rows(), Ordering::Relaxed);
                    let turns = first..first + batch.num_rows();
                    Ok(turns.map(|turn| to.slot(turn % to.tasks, turn / to.tasks)).collect())
                };
                self.routed(&rows, vec![Arc::new(in_turn)])
            }
        }
    }

    /// Gives the rows once for each placement, with the column that sends each to its slot.
    fn routed(&self, rows: &Rows, copies: Vec<Slots>) -> Result<Exec> {
        let Receivers { tasks, streams } = self.receivers()?;
        let (tickets, schema) =
            (Arc::new(placement::tickets(tasks * streams)?), with_ticket(&rows.layout));
        let properties = claiming_nothing(schema.clone(), stream_count(&rows.exec));
        Ok(per_stream("Route", rows.exec.clone(), properties, move |_, batches| {
            let (tickets, schema, copies) = (tickets.clone(), schema.clone(), copies.clone());
            let copied = batches.map_ok(move |batch| {
                let (tickets, schema) = (tickets.clone(), schema.clone());
                stream::iter(copies.clone()).map(move |slots| {
                    let column =
                        UInt32Array::from_iter_values(slots(&batch)?.iter().map(|it| tickets[*it]));
                    let columns = batch.columns().iter().cloned().chain([Arc::new(column) as _]);
                    new_batch(&schema, columns.collect(), batch.num_rows())
                })
            });
            copied.try_flatten().boxed()
        }))
    }

    /// The half of a remote exchange that receives.
    pub(super) fn receive(&self, node: usize, source: usize, kind: &ExchangeKind) -> Result<Rows> {
        let Some(stage) = self.stages.get(&source).cloned() else {
            return internal_err!("fragment {source} was not scheduled");
        };
        let receiver = match kind {
            ExchangeKind::Relay => {
                let schema = wire_schema(&self.layout(&self.root_of(source).columns)?.schema());
                hops::relay(&stage, (self.task, self.tasks()), schema)?
            }
            _ => self.receiver(source, kind)?.with_input_stage(stage)?,
        };
        let network = self.query.meter.wire(node, receiver);
        let (columns, counter) =
            (&self.root_of(source).columns, self.query.meter.rows_and_bytes(node));
        let rows = self.pick(
            self.rows(network, columns)?,
            columns,
            Some(counter.in_words(self.is_filter(columns))),
        )?;
        match kind {
            ExchangeKind::Merge(order) | ExchangeKind::Collect(order) if !order.is_empty() => {
                Ok(rows.clone().through(order::merge(rows.exec, order)?))
            }
            ExchangeKind::Gather | ExchangeKind::Collect(_) => {
                Ok(rows.clone().through(gather(rows.exec)))
            }
            ExchangeKind::Concat(_) => Ok(rows.clone().through(hops::concat(rows.exec))),
            _ => Ok(rows),
        }
    }

    /// The engine's operator that receives from `source`, yet to be told where that runs.
    fn receiver(&self, source: usize, kind: &ExchangeKind) -> Result<Box<dyn NetworkBoundary>> {
        let layout = self.layout(&self.root_of(source).columns)?;
        let senders = self.job.plan.fragments[source].tasks as usize;
        // The engine's constructors only learn the shape of the other half from these.
        let sender = |schema: SchemaRef| Arc::new(EmptyExec::new(wire_schema(&schema))) as Exec;
        let shuffle = |sender, keys| {
            let split = RepartitionExec::try_new(sender, Partitioning::Hash(keys, self.streams()))?;
            NetworkShuffleExec::try_new(Arc::new(split), senders)
        };
        Ok(match kind {
            ExchangeKind::OwnShare(_) => return exec_err!("an own share must be local"),
            ExchangeKind::Custom(_) => only_a_host_runs(kind)?,
            ExchangeKind::Hash(hashing) if hashing.function.buckets.is_none() => {
                let (own, exec) = (layout.schema(), sender(layout.schema()));
                let (schema, sent) = (exec.schema(), Rows { exec, layout });
                // A key must hash as it does where it has never crossed the network.
                let keys = placement::keys(&sent, &hashing.keys)?.into_iter();
                let keys = keys.map(|key| cast(key.clone(), &schema, key.data_type(&own)?));
                Box::new(shuffle(sent.exec.clone(), keys.collect::<Result<_>>()?)?)
            }
            ExchangeKind::Hash(_)
            | ExchangeKind::Range(_)
            | ExchangeKind::Grid(_)
            | ExchangeKind::RoundRobin => {
                let sent = Rows { exec: sender(with_ticket(&layout)), layout: layout.clone() };
                Box::new(shuffle(sent.exec.clone(), vec![sent.at(layout.fields.len())])?)
            }
            ExchangeKind::Relay => return internal_err!("a relay has a receiver of our own"),
            ExchangeKind::Collect(_) => Box::new(NetworkCoalesceExec::try_new(
                sender(layout.schema()),
                senders,
                self.tasks(),
            )?),
            ExchangeKind::Broadcast => {
                let copies = Arc::new(BroadcastExec::new(sender(layout.schema()), 1));
                Box::new(NetworkBroadcastExec::try_new(copies, senders)?)
            }
            ExchangeKind::Gather | ExchangeKind::Merge(_) | ExchangeKind::Concat(_) => {
                self.require_one_task("a remote gather or merge")?;
                Box::new(NetworkCoalesceExec::try_new(sender(layout.schema()), senders, 1)?)
            }
        })
    }

    /// The tasks that receive this fragment's rows.
    fn receivers(&self) -> Result<Receivers> {
        let reads_this = |operator: &Operator| matches!(operator, Operator::Exchange(moved) if moved.source == Some(self.fragment.id));
        let mut fragments = self.job.plan.fragments.iter();
        match fragments.find(|other| other.root.descendants().any(|n| reads_this(&n.operator))) {
            Some(receiver) => {
                Ok(Receivers { tasks: receiver.tasks as usize, streams: self.streams() })
            }
            None => internal_err!("nothing reads fragment {}", self.fragment.id),
        }
    }
}

/// Each fragment that sends rows, with what its readers ask its workers to put on top of it.
pub(crate) fn producer_heads(job: &Job) -> Result<Vec<(usize, ProducerHead)>> {
    let query = Query::new(Handle::current(), job.session.runtime_env().clone());
    let asked = job.held.as_deref().filter(|held| !held.is_empty()).unwrap_or(&[0]);
    let mut heads = Vec::from_iter(asked.iter().map(|id| (*id, ProducerHead::None)));
    for fragment in job.stages().into_iter().filter(|it| !job.has_run(it)) {
        for node in fragment.root.descendants() {
            if let Operator::Exchange(Exchange { source: Some(source), kind, .. }) = &node.operator
            {
                let (senders, tasks) =
                    (job.plan.fragments[*source].tasks as usize, fragment.tasks as usize);
                let head = match kind {
                    ExchangeKind::Relay => hops::relay_head(senders, tasks),
                    _ => Lowering::new(job, fragment, &query)
                        .receiver(*source, kind)?
                        .producer_head(tasks)?,
                };
                heads.push((*source, head));
            }
        }
    }
    Ok(heads)
}

fn wire_schema(schema: &Schema) -> SchemaRef {
    let field = |own: &FieldRef| Field::clone(own).with_data_type(for_wire(own.data_type()));
    Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
}

pub(super) fn gather(input: Exec) -> Exec {
    if stream_count(&input) == 1 { input } else { Arc::new(CoalescePartitionsExec::new(input)) }
}

fn with_ticket(layout: &Layout) -> SchemaRef {
    let ticket = Field::new("ticket", ArrowType::UInt32, false);
    Arc::new(Schema::new([&layout.fields[..], &[ticket]].concat()))
}

fn only_a_host_runs<T>(kind: &ExchangeKind) -> Result<T> {
    exec_err!("a {} exchange belongs to another engine, and cannot run here", kind.name())
}
