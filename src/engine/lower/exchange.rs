//! Exchanges. A remote one has two halves: the end of the fragment that sends, and a leaf of the one
//! that receives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::{DataType as ArrowType, Field, Schema, SchemaRef};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, NetworkBoundary, NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec,
};

use super::placement::{self, Placement};
use super::rows::{Layout, Rows};
use super::{Lowering, order};
use crate::engine::runtime::custom::{Exec, per_batch, stream_count};
use crate::engine::runtime::measure::Counter;
use crate::plan::{ExchangeKind, Operator};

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
            ExchangeKind::Gather => gather(source),
            ExchangeKind::Merge(order) => order::merge(source, order)?,
            other => return exec_err!("a {} exchange must be remote", other.name()),
        };
        Ok(input.through(exec))
    }

    /// The half of a remote exchange that sends. The worker adds what splits or copies the rows.
    pub(super) fn send(&self, rows: Rows, kind: &ExchangeKind) -> Result<Exec> {
        match kind {
            ExchangeKind::Gather | ExchangeKind::Broadcast => Ok(gather(rows.exec)),
            ExchangeKind::Merge(order) => order::merge(rows.exec, order),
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
        let (layout, senders) = (self.layout(&self.root_of(source).columns)?, stage.task_count());
        // The engine's constructors only learn the shape of the other half from these.
        let sender = |schema| Arc::new(EmptyExec::new(schema)) as Exec;
        let shuffle = |sender, keys| {
            let split = RepartitionExec::try_new(sender, Partitioning::Hash(keys, self.streams()))?;
            NetworkShuffleExec::try_new(Arc::new(split), senders)?.with_input_stage(stage.clone())
        };
        let network = match kind {
            ExchangeKind::Custom(_) | ExchangeKind::Concat(_) => only_a_host_runs(kind)?,
            ExchangeKind::Hash(hashing) if hashing.function.buckets.is_none() => {
                let sent = Rows { exec: sender(layout.schema()), layout: layout.clone() };
                shuffle(sent.exec.clone(), placement::keys(&sent, &hashing.keys)?)?
            }
            ExchangeKind::Hash(_) | ExchangeKind::RoundRobin => {
                let sent = Rows { exec: sender(with_ticket(&layout)), layout: layout.clone() };
                shuffle(sent.exec.clone(), vec![sent.at(layout.fields.len())])?
            }
            ExchangeKind::Broadcast => {
                let copies = Arc::new(BroadcastExec::new(sender(layout.schema()), 1));
                NetworkBroadcastExec::try_new(copies, senders)?.with_input_stage(stage)?
            }
            ExchangeKind::Gather | ExchangeKind::Merge(_) => {
                self.require_one_task("a remote gather or merge")?;
                let streams = NetworkCoalesceExec::try_new(sender(layout.schema()), senders, 1)?;
                streams.with_input_stage(stage)?
            }
        };
        let counter = Counter::of_rows_and_bytes(&self.query.metrics, node);
        let columns = layout.columns.clone();
        let rows = self.pick(Rows { exec: network, layout }, &columns, Some(counter))?;
        match kind {
            ExchangeKind::Gather | ExchangeKind::Merge(_) => self.local_exchange(rows, kind),
            _ => Ok(rows),
        }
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

fn only_a_host_runs(kind: &ExchangeKind) -> Result<Exec> {
    exec_err!("a {} exchange belongs to another engine, and cannot run here", kind.name())
}
