//! Adds up what the operators of all workers have counted.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use datafusion::physical_plan::metrics::{MetricValue, MetricsSet};

use super::RunReport;
use crate::engine::runtime::measure::{
    BYTES, CPU_NANOS, ENDS, PEAK_BYTES, PROCESS_NANOS, ROWS, STREAMS, WIRE_BYTES,
};
use crate::plan::{DistributedPlan, Measurement, Operator, PlanNode, Scope};

/// The counts of all workers.
#[derive(Default)]
pub(super) struct Counts {
    /// By node and worker.
    rows: HashMap<(usize, usize), u64>,
    /// By node, the streams that were not read to their end.
    open: HashMap<usize, i64>,
    /// By node. Only remote exchanges have any.
    bytes: HashMap<usize, u64>,
    /// The same for the bytes that crossed a network, if there is one.
    wire_bytes: Option<HashMap<usize, u64>>,
    /// By node.
    cpu: HashMap<usize, Duration>,
    /// By node, the most on any worker.
    peak_bytes: HashMap<usize, u64>,
    /// Of workers in other processes.
    cpu_elsewhere: Duration,
}

/// The start of a run, on the wall's clock and on that of this process.
#[derive(Clone, Copy)]
pub(super) struct Stopwatch(Instant, ProcessTime);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Instant::now(), ProcessTime::now())
    }
}

impl Counts {
    pub fn new(has_network: bool) -> Self {
        Self { wire_bytes: has_network.then(HashMap::new), ..Self::default() }
    }

    pub fn add(&mut self, worker: usize, metrics: &MetricsSet) {
        for metric in metrics.iter() {
            let (MetricValue::Count { name, count }, Some(node)) =
                (metric.value(), metric.partition())
            else {
                continue;
            };
            let nanos = Duration::from_nanos(count.value() as u64);
            match name.as_ref() {
                ROWS => *self.rows.entry((node, worker)).or_default() += count.value() as u64,
                STREAMS => *self.open.entry(node).or_default() += count.value() as i64,
                ENDS => *self.open.entry(node).or_default() -= count.value() as i64,
                BYTES => *self.bytes.entry(node).or_default() += count.value() as u64,
                WIRE_BYTES if let Some(bytes) = &mut self.wire_bytes => {
                    *bytes.entry(node).or_default() += count.value() as u64
                }
                CPU_NANOS => *self.cpu.entry(node).or_default() += nanos,
                PEAK_BYTES => {
                    let peak = self.peak_bytes.entry(node).or_default();
                    *peak = (count.value() as u64).max(*peak);
                }
                PROCESS_NANOS if self.wire_bytes.is_some() => self.cpu_elsewhere += nanos,
                _ => {}
            }
        }
    }

    pub fn report(&self, Stopwatch(wall, process): Stopwatch) -> RunReport {
        let times = [wall.elapsed(), process.elapsed() + self.cpu_elsewhere];
        let [execute_ms, cpu_ms] = times.map(|time| time.as_secs_f64() * 1e3);
        let moved = self.rows.iter().filter(|((node, _), _)| self.bytes.contains_key(node));
        let rows_moved = moved.map(|(_, rows)| rows).sum();
        let wire_bytes = self.wire_bytes.as_ref().map(|bytes| bytes.values().sum());
        let exhausted = self.open.iter().filter(|(_, open)| **open <= 0).map(|(node, _)| *node);
        let (bytes_moved, exhausted) = (self.bytes.values().sum(), exhausted.collect());
        RunReport { rows_moved, bytes_moved, wire_bytes, execute_ms, cpu_ms, exhausted }
    }

    /// Sets `measured` on every node.
    pub fn record(&self, plan: &mut DistributedPlan) {
        for fragment in &mut plan.fragments {
            let workers =
                (0..fragment.tasks).map(|task| fragment.worker_of(task, plan.cluster) as usize);
            let workers = Vec::from_iter(workers);
            let mut pending = vec![&mut fragment.root];
            while let Some(node) = pending.pop() {
                node.measured = Some(self.measurement(node, &workers));
                pending.extend(&mut node.inputs);
            }
        }
    }

    fn measurement(&self, node: &PlanNode, workers: &[usize]) -> Measurement {
        let rows_of = |worker: &usize| self.rows.get(&(node.id, *worker)).copied().unwrap_or(0);
        let mut measured = Measurement {
            rows: workers.iter().map(rows_of).sum(),
            cpu: Some(self.cpu.get(&node.id).copied().unwrap_or_default()),
            peak_memory_bytes: Some(self.peak_bytes.get(&node.id).copied().unwrap_or(0)),
            ..Measurement::default()
        };
        if matches!(&node.operator, Operator::Exchange(moved) if moved.scope == Scope::Remote) {
            let own = |bytes: &HashMap<usize, u64>| bytes.get(&node.id).copied().unwrap_or(0);
            measured.bytes = Some(own(&self.bytes));
            measured.wire_bytes = self.wire_bytes.as_ref().map(own);
            measured.rows_per_task = workers.iter().map(rows_of).collect();
        }
        measured
    }
}
