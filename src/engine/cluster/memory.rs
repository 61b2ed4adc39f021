//! The memory limit of a worker.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, human_readable_size, resources_err};
use datafusion::execution::memory_pool::{
    MemoryLimit, MemoryPool, MemoryReservation, TrackConsumersPool,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;

use crate::engine::runtime::lock;
use crate::engine::runtime::query::BatchRows;

/// How many of the largest operators an error names.
const NAMED_OPERATORS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// An operator that holds less than this part of the limit gains nothing by spilling early.
const SMALL_PART: usize = 64;

/// A merge of spilled files would take all the memory that is free, and leave none to its reader.
const BYTES_PER_MERGED_FILE: usize = 256 << 20;
const FEWEST_MERGED_FILES: usize = 4;

const WIDE_ROW_BYTES: usize = 512;
const FEWEST_BATCH_ROWS: usize = 64;
const SENDER_ROWS: usize = 128 << 10;

/// Finishes `runtime` with a limit in bytes, if there is one.
pub(super) fn limited(runtime: RuntimeEnvBuilder, limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let Some(limit) = limit else { return runtime.build_arc() };
    let pool = TrackConsumersPool::new(Pool { limit, held: Mutex::default() }, NAMED_OPERATORS);
    let runtime = runtime.with_memory_pool(Arc::new(pool)).build_arc()?;
    runtime
        .disk_manager
        .set_max_spill_merge_fan_in((limit / BYTES_PER_MERGED_FILE).max(FEWEST_MERGED_FILES));
    Ok(runtime)
}

/// Scales the engine's fixed amounts down to a limit in bytes.
pub(super) fn fitted(mut config: SessionConfig, limit: usize) -> SessionConfig {
    // Each sort sets this much aside to merge what it spills. The default is 10 MB.
    let reserve = &mut config.options_mut().execution.sort_spill_reservation_bytes;
    *reserve = (*reserve).min(limit / 32);
    // Batches that a sort joins may grow, and by then it can no longer spill them.
    config.options_mut().execution.sort_in_place_threshold_bytes = 0;
    // An aggregate that reads its spill back holds one batch, and fails if it is refused.
    let rows =
        (limit / SMALL_PART / WIDE_ROW_BYTES).max(FEWEST_BATCH_ROWS).min(config.batch_size());
    config.with_batch_size(rows)
}

/// Keeps the memory of a shuffle in proportion to the cluster. Each sender fills a batch for each of
/// the cluster's `streams`, so only the batches of a task's own operators keep their size.
pub(super) fn spread(config: SessionConfig, streams: usize) -> SessionConfig {
    let own = config.batch_size();
    let sent = (SENDER_ROWS / streams.max(1)).max(FEWEST_BATCH_ROWS).min(own);
    if sent == own {
        config
    } else {
        config.with_extension(Arc::new(BatchRows(own))).with_batch_size(sent)
    }
}

/// Makes operators spill once they fill half of what the others leave.
///
/// Spilling takes memory too. The engine's greedy pool lets a sort take all, and then fails its
/// merge. Its fair pool divides by every stream of every exchange, and so refuses a first batch.
#[derive(Debug)]
struct Pool {
    limit: usize,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    spillable: usize,
    fixed: usize,
}

impl Held {
    fn kind_of(&mut self, reservation: &MemoryReservation) -> &mut usize {
        if reservation.consumer().can_spill() { &mut self.spillable } else { &mut self.fixed }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "worker"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        *lock(&self.held).kind_of(reservation) += bytes;
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        *lock(&self.held).kind_of(reservation) -= bytes;
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut held = lock(&self.held);
        // An exchange has a buffer for every stream of the cluster, and needs no memory to spill one.
        let is_exchange = reservation.consumer().name().starts_with("RepartitionExec");
        let may_spill = reservation.consumer().can_spill()
            && (is_exchange || reservation.size() > self.limit / SMALL_PART);
        let room = self.limit.saturating_sub(held.fixed) / if may_spill { 2 } else { 1 };
        if bytes > room.saturating_sub(held.spillable) {
            return resources_err!("{} more do not fit in {self}", human_readable_size(bytes));
        }
        *held.kind_of(reservation) += bytes;
        Ok(())
    }

    fn reserved(&self) -> usize {
        let held = lock(&self.held);
        held.spillable + held.fixed
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {}", human_readable_size(self.limit))
    }
}
