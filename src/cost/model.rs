//! The built-in cost formulas.

use super::work::Span;
use super::{CostWeights, DistinctCalls, Flow, Movement, Size, Task, Work};
use crate::plan::Cost;

const BYTES_PER_GIB: f64 = (1u64 << 30) as f64;
const BYTES_PER_MIB: f64 = (1u64 << 20) as f64;
/// What a hash table takes for each entry, beside its values.
const ENTRY_BYTES: f64 = 16.0;
/// How much larger the last level of cache is. A filter's test is a single load, and only misses there count.
const LAST_LEVEL: f64 = 16.0;
const MICROS_PER_NANO: f64 = 1e-3;

impl CostWeights {
    #[inline]
    pub(crate) fn price(&self, work: &Work) -> Cost {
        let nanos =
            |span| self.cpu_nanos(work, span) - self.probe_filter_saving(work, span).max(0.0);
        let shared =
            if self.shared_cores > 0.0 { nanos(Span::All) / self.shared_cores } else { 0.0 };
        let mut cost = Cost {
            cpu: nanos(Span::Busiest).max(shared) * MICROS_PER_NANO,
            memory: self.memory_nanos(work) * MICROS_PER_NANO,
            ..Cost::default()
        };
        let Work { input, output, .. } = work;
        match work.task {
            Task::Remote(_) => {
                let copies = work.copies_sent();
                let rows = (input.busiest_worker_rows * copies).max(output.busiest_worker_rows);
                let bits = 8.0 * rows * input.width.max(1.0);
                cost.network = bits / self.network_gbit_per_second * MICROS_PER_NANO;
                cost.fixed = self.stage_price(input.workers, work.peers);
            }
            Task::Local(_) | Task::BuildFilter => cost.fixed = self.local_exchange_us,
            _ => {}
        }
        cost
    }

    /// The price of starting a stage of so many tasks, and an exchange with so many peers for each.
    #[inline]
    pub(crate) fn stage_price(&self, tasks: f64, peers: f64) -> f64 {
        self.stage_us + self.task_us * tasks + self.connection_us * peers
    }

    /// For each price, what it is multiplied by in the nanoseconds of CPU time that an operator takes
    /// over the whole cluster. Those that play no part are left out.
    pub(crate) fn amounts(&self, work: &Work, filters_probe: bool) -> Vec<(&'static str, f64)> {
        // A fixed price is a time for which all the operator's workers are busy.
        let workers = work.input.workers.max(work.output.workers);
        let busy = if self.shared_cores > 0.0 { workers.min(self.shared_cores) } else { workers };
        // A host's operator states its own price.
        if let Task::Declared(_) | Task::DeclaredJoin { .. } = work.task {
            return Vec::new();
        }
        let amount = |only| {
            let mut unit = self.clone();
            unit.prices_mut().for_each(|(name, price)| *price = f64::from(name == only));
            let saved = if filters_probe { unit.probe_filter_saving(work, Span::All) } else { 0.0 };
            unit.cpu_nanos(work, Span::All) - saved
                + unit.price(work).fixed * busy / MICROS_PER_NANO
        };
        let mut weights = self.clone();
        weights.prices_mut().map(|(name, _)| (name, amount(name))).filter(|it| it.1 > 0.0).collect()
    }

    /// An operator's CPU time over the whole cluster, as a multiple of the time that it takes.
    #[cfg(feature = "cli")]
    pub(crate) fn parallelism(&self, work: &Work) -> f64 {
        let all =
            self.cpu_nanos(work, Span::All) - self.probe_filter_saving(work, Span::All).max(0.0);
        let busiest = self.price(work).cpu;
        if busiest > 0.0 { (all * MICROS_PER_NANO / busiest).max(1.0) } else { 1.0 }
    }

    /// Whether a join is cheaper with a bitmap before its hash table.
    pub(crate) fn filters_probe(&self, work: &Work) -> bool {
        self.probe_filter_saving(work, Span::Busiest) > 0.0
    }

    /// The nanoseconds that a bitmap before a join's hash table would save.
    #[inline]
    fn probe_filter_saving(&self, Work { task, input, build, .. }: &Work, span: Span) -> f64 {
        let Task::HashJoin { matching: Some(matching), slow_keys, .. } = *task else { return 0.0 };
        let probe = self.probe_row(slow_keys, self.miss_share(build));
        let kept = matching.min(1.0) * (probe + self.copy_row(input));
        span.streams(input) * (probe - self.filter_test_ns - kept)
            - span.streams(build) * self.filter_key_ns
            - self.local_exchange_us / MICROS_PER_NANO
    }

    #[inline]
    fn copy_row(&self, flow: &Flow) -> f64 {
        self.copy_value_ns * flow.columns + self.copy_byte_ns * flow.width
    }

    /// The share of lookups that miss the cache, in a hash table of one stream's rows.
    #[inline]
    fn miss_share(&self, held: &Flow) -> f64 {
        let bytes = held.busiest_stream_rows * (held.width + ENTRY_BYTES);
        bytes / (bytes + self.cache_mib * BYTES_PER_MIB)
    }

    #[inline]
    fn probe_row(&self, slow_keys: f64, misses: f64) -> f64 {
        self.probe_row_ns + self.join_key_ns * slow_keys + self.probe_miss_ns * misses
    }

    #[inline]
    fn cpu_nanos(&self, work: &Work, span: Span) -> f64 {
        let Work { task, input, build, output, operations, functions, distinct, peers } = work;
        let (rows_in, rows_out) = (span.streams(input), span.streams(output));
        let evaluate = self.operation_ns * (operations - functions * Size::FUNCTION)
            + self.function_ns * functions;
        let copy_out = rows_out * self.copy_row(output);
        let moving = |movement, merged_streams: f64| match movement {
            Movement::Hash => rows_in * (self.partition_row_ns + self.copy_row(input)),
            Movement::Merge => {
                rows_out * self.compare_ns * (2.0 * merged_streams).log2() + copy_out
            }
            Movement::Plain => 0.0,
        };
        // Each distinct call looks every row up in a table of its own, and adds each new value.
        let calls = || {
            let plain = operations - distinct.calls * DistinctCalls::WEIGHT;
            let adding = self.build_row_ns * distinct.values + self.copy_byte_ns * distinct.bytes;
            rows_in * (self.call_ns * plain + self.distinct_row_ns * distinct.calls + adding)
        };
        match *task {
            Task::Scan { plain_bytes } => {
                let decode = self.scan_value_ns * input.columns
                    + self.scan_byte_ns * input.width
                    + self.scan_plain_byte_ns * plain_bytes;
                rows_in * (decode + evaluate)
            }
            Task::Pass => 0.0,
            Task::Filter => rows_in * evaluate + copy_out,
            Task::Project => rows_in * evaluate,
            Task::Multiply => rows_out * self.operation_ns + copy_out,
            Task::HashAggregate { key_bytes, slow_keys } => {
                let find = self.probe_row_ns
                    + self.copy_byte_ns * key_bytes
                    + self.group_key_ns * slow_keys
                    + self.group_miss_ns * self.miss_share(output);
                rows_in * find + calls() + rows_out * self.group_ns + copy_out
            }
            Task::Fold => rows_in * self.operation_ns + calls() + copy_out,
            Task::BuildFilter => {
                rows_in * self.copy_row(input)
                    + span.workers(input) * (self.filter_key_ns + evaluate)
            }
            Task::RuntimeFilter { keys, hashed_bytes } => {
                let cache = LAST_LEVEL * self.cache_mib * BYTES_PER_MIB;
                let misses = hashed_bytes / (hashed_bytes + cache);
                let add = self.filter_key_ns + self.build_miss_ns * misses;
                let test = self.filter_test_ns + self.probe_miss_ns * misses;
                span.repeats(input) * keys * add + rows_in * (test + evaluate) + copy_out
            }
            Task::HashJoin { slow_keys, pairs, .. } => {
                let misses = self.miss_share(build);
                let insert = self.build_row_ns
                    + self.join_key_ns * slow_keys
                    + self.build_miss_ns * misses
                    + self.copy_row(build);
                let probe = self.probe_row(slow_keys, misses) + self.pair_row_ns * pairs;
                let matches = rows_out * (self.match_row_ns + evaluate) + copy_out;
                span.streams(build) * insert + rows_in * probe + matches
            }
            Task::LoopJoin => {
                let pairs = rows_in * build.busiest_stream_rows;
                let collect = span.streams(build) * self.copy_row(build);
                pairs * (self.operation_ns + evaluate) + collect + copy_out
            }
            Task::Sort => {
                rows_in * self.compare_ns * (input.busiest_stream_rows + 1.0).log2() + copy_out
            }
            Task::TopN => {
                // Of rows in no order, about this many are among the first so far when they come.
                let kept = (rows_out * (1.0 + (rows_in / rows_out).max(1.0).ln())).min(rows_in);
                let sift = self.compare_ns * kept * (output.busiest_stream_rows + 1.0).log2();
                self.operation_ns * rows_in + sift + copy_out
            }
            Task::Window => rows_in * self.window_call_ns * operations,
            Task::Write => self.write_byte_ns * rows_in * input.width,
            Task::DeclaredJoin { nanos: [per_probe, per_build], .. } => {
                let matches = rows_out * (self.match_row_ns + evaluate) + copy_out;
                rows_in * per_probe + span.streams(build) * per_build + matches
            }
            Task::Declared(nanos) => (rows_in + span.streams(build)) * nanos,
            Task::Remote(movement) => {
                let copies = work.copies_sent();
                let coding = self.encode_byte_ns * (rows_in * copies + rows_out) * input.width;
                coding + moving(movement, peers * input.streams)
            }
            Task::Local(movement) => moving(movement, input.streams),
        }
    }

    #[inline]
    fn memory_nanos(&self, work: &Work) -> f64 {
        let held = match work.task {
            Task::HashJoin { .. } | Task::LoopJoin | Task::RuntimeFilter { .. } => &work.build,
            Task::DeclaredJoin { holds_build: true, .. } => &work.build,
            Task::BuildFilter => &work.input,
            Task::HashAggregate { .. } | Task::Sort | Task::TopN => &work.output,
            Task::Fold if work.distinct.is_held => &work.output,
            _ => return 0.0,
        };
        let (mut bytes, mut in_stream) = (held.busiest_worker_bytes(), held.busiest_stream_bytes());
        if work.distinct.is_held {
            bytes += work.distinct.bytes * work.input.busiest_worker_rows;
            in_stream += work.distinct.bytes * work.input.busiest_stream_rows;
        }
        let capacity = self.memory_gib * BYTES_PER_GIB;
        let overflow = match bytes > capacity {
            false => 0.0,
            true if held.is_replicated => self.oversize_broadcast_byte_ns * bytes,
            true => self.spill_byte_ns * (bytes - capacity),
        };
        self.hold_byte_ns * in_stream + overflow
    }
}
