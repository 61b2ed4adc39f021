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
use tokio::runtime::Handle;

use super::placement::{self, Placement};
use super::rows::{Layout, Rows, convert};
use super::{Job, Lowering, order};
use crate::engine::runtime::compact::for_wire;
use crate::engine::runtime::custom::{Exec, per_batch, stream_count};
use crate::engine::runtime::query::Query;
use crate::plan::{Exchange, ExchangeKind, Operator};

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
                return self.own_buckets(input, &hashing.keys, hashing.function.buckets);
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
            ExchangeKind::Gather | ExchangeKind::Broadcast => Ok(gather(rows.exec)),
            ExchangeKind::Merge(order) => order::merge(rows.exec, order),
            ExchangeKind::OwnShare(_) => exec_err!("an own share must be local"),
            ExchangeKind::Custom(_) | ExchangeKind::Concat(_) => only_a_host_runs(kind),
            ExchangeKind::Hash(hashing) if hashing.function.buckets.is_none() => Ok(rows.exec),
            ExchangeKind::Hash(hashing) => {
                let (tasks, streams) = (self.receivers()?, self.streams());
                let keys = placement::keys(&rows, &hashing.keys)?;
                let by = Placement { keys, buckets: hashing.function.buckets, tasks, streams };
                routed(rows, tasks * streams, move |batch| Ok(by.slots(batch)?.collect()))
            }
            ExchangeKind::RoundRobin => {
                let (tasks, streams) = (self.receivers()?, self.streams());
                // Each sender starts at its own worker, so that even a few rows spread out.
                let turn = AtomicUsize::new(self.task);
                routed(rows, tasks * streams, move |batch| {
                    let first = turn.fetch_add(batch.num_rows(), Ordering::Relaxed);
                    let slot = |turn| turn % tasks * streams + turn / tasks % streams;
                    Ok((first..first + batch.num_rows()).map(slot).collect())
                })
            }
        }
    }

    /// The half of a remote exchange that receives.
    pub(super) fn receive(&self, node: usize, source: usize, kind: &ExchangeKind) -> Result<Rows> {
        let Some(stage) = self.stages.get(&source).cloned() else {
            return internal_err!("fragment {source} was not scheduled");
        };
        let network =
            self.query.meter.wire(node, self.receiver(source, kind)?.with_input_stage(stage)?);
        let (columns, counter) =
            (&self.root_of(source).columns, self.query.meter.rows_and_bytes(node));
        let rows = self.pick(
            self.rows(network, columns)?,
            columns,
            Some(counter.in_words(self.is_filter(columns))),
        )?;
        match kind {
            ExchangeKind::Gather | ExchangeKind::Merge(_) => self.local_exchange(rows, kind),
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
            ExchangeKind::Custom(_) | ExchangeKind::Concat(_) => only_a_host_runs(kind)?,
            ExchangeKind::Hash(hashing) if hashing.function.buckets.is_none() => {
                let (own, exec) = (layout.schema(), sender(layout.schema()));
                let (schema, sent) = (exec.schema(), Rows { exec, layout });
                // A key must hash as it does where it has never crossed the network.
                let keys = placement::keys(&sent, &hashing.keys)?.into_iter();
                let keys = keys.map(|key| cast(key.clone(), &schema, key.data_type(&own)?));
                Box::new(shuffle(sent.exec.clone(), keys.collect::<Result<_>>()?)?)
            }
            ExchangeKind::Hash(_) | ExchangeKind::RoundRobin => {
                let sent = Rows { exec: sender(with_ticket(&layout)), layout: layout.clone() };
                Box::new(shuffle(sent.exec.clone(), vec![sent.at(layout.fields.len())])?)
            }
            ExchangeKind::Broadcast => {
                let copies = Arc::new(BroadcastExec::new(sender(layout.schema()), 1));
                Box::new(NetworkBroadcastExec::try_new(copies, senders)?)
            }
            ExchangeKind::Gather | ExchangeKind::Merge(_) => {
                self.require_one_task("a remote gather or merge")?;
                Box::new(NetworkCoalesceExec::try_new(sender(layout.schema()), senders, 1)?)
            }
        })
    }

    /// How many tasks receive this fragment's rows.
    fn receivers(&self) -> Result<usize> {
        let reads_this = |operator: &Operator| matches!(operator, Operator::Exchange(moved) if moved.source == Some(self.fragment.id));
        let mut fragments = self.job.plan.fragments.iter();
        match fragments.find(|other| other.root.descendants().any(|n| reads_this(&n.operator))) {
            Some(receiver) => Ok(receiver.tasks as usize),
            None => internal_err!("nothing reads fragment {}", self.fragment.id),
        }
    }
}

/// Each fragment that sends rows, with what its readers ask its workers to put on top of it.
pub(crate) fn producer_heads(job: &Job) -> Result<Vec<(usize, ProducerHead)>> {
    let query = Query::new(Handle::current(), job.session.runtime_env().clone());
    let mut heads = vec![(0, ProducerHead::None)];
    for fragment in &job.plan.fragments {
        for node in fragment.root.descendants() {
            if let Operator::Exchange(Exchange { source: Some(source), kind, .. }) = &node.operator
            {
                let receiver = Lowering::new(job, fragment, &query).receiver(*source, kind)?;
                heads.push((*source, receiver.producer_head(fragment.tasks as usize)?));
            }
        }
    }
    Ok(heads)
}

fn wire_schema(schema: &Schema) -> SchemaRef {
    let field = |own: &FieldRef| Field::clone(own).with_data_type(for_wire(own.data_type()));
    Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
}

fn gather(input: Exec) -> Exec {
    if stream_count(&input) == 1 { input } else { Arc::new(CoalescePartitionsExec::new(input)) }
}

/// Adds the column that sends each row to the slot that `choose` gives it.
fn routed(
    rows: Rows,
    slots: usize,
    choose: impl Fn(&RecordBatch) -> Result<Vec<usize>> + Send + Sync + 'static,
) -> Result<Exec> {
    let tickets = placement::tickets(slots)?;
    Ok(per_batch("Route", rows.exec, with_ticket(&rows.layout), move |batch| {
        let column = UInt32Array::from_iter_values(choose(batch)?.into_iter().map(|s| tickets[s]));
        Ok(batch.columns().iter().cloned().chain([Arc::new(column) as _]).collect())
    }))
}

fn with_ticket(layout: &Layout) -> SchemaRef {
    let ticket = Field::new("ticket", ArrowType::UInt32, false);
    Arc::new(Schema::new([&layout.fields[..], &[ticket]].concat()))
}

fn only_a_host_runs<T>(kind: &ExchangeKind) -> Result<T> {
    exec_err!("a {} exchange belongs to another engine, and cannot run here", kind.name())
}
