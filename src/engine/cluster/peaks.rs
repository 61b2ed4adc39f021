//! The most memory that each node of a query holds on one worker.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::metrics::Count;
use rustc_hash::FxHashMap;

use crate::engine::runtime::account::Account;
use crate::engine::runtime::lock;
use crate::engine::runtime::measure::Meter;

/// The same runtime, which tells `meter` what is reserved in it.
pub(super) fn watched(runtime: &RuntimeEnv, meter: &Meter) -> Arc<RuntimeEnv> {
    let mut runtime = runtime.clone();
    let (pool, new_peak) = (runtime.memory_pool, Box::new(meter.peaks()));
    runtime.memory_pool = Arc::new(Peaks { pool, new_peak, ledger: Mutex::default() });
    Arc::new(runtime)
}

struct Peaks {
    pool: Arc<dyn MemoryPool>,
    new_peak: Box<dyn Fn(usize) -> Count + Send + Sync>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// By consumer, the node that its thread worked for when it registered.
    nodes: FxHashMap<usize, usize>,
    /// By node, the bytes that it holds, and the most that it has held.
    bytes: FxHashMap<usize, (usize, Count)>,
}

impl Peaks {
    fn change(&self, reservation: &MemoryReservation, by: isize) {
        let mut ledger = lock(&self.ledger);
        if let Some(&node) = ledger.nodes.get(&reservation.consumer().id()) {
            let (held, peak) =
                ledger.bytes.entry(node).or_insert_with(|| (0, (self.new_peak)(node)));
            *held = held.saturating_add_signed(by);
            peak.add(held.saturating_sub(peak.value()));
        }
    }
}

impl MemoryPool for Peaks {
    fn name(&self) -> &str {
        self.pool.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        lock(&self.ledger).nodes.extend(Account::current().map(|it| (consumer.id(), it.node)));
        self.pool.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        lock(&self.ledger).nodes.remove(&consumer.id());
        self.pool.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool.grow(reservation, bytes);
        self.change(reservation, bytes as isize);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool.shrink(reservation, bytes);
        self.change(reservation, -(bytes as isize));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.pool.try_grow(reservation, bytes).map(|()| self.change(reservation, bytes as isize))
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.memory_limit()
    }
}

impl fmt::Debug for Peaks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.pool, f)
    }
}

impl fmt::Display for Peaks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.pool, f)
    }
}
