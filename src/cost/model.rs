//! The built-in cost formulas.

use super::{CostWeights, DistinctCalls, Movement, Size, Task, Work};
use crate::plan::Cost;

const BYTES_PER_GIB: f64 = (1u64 << 30) as f64;
const MICROS_PER_NANO: f64 = 1e-3;

impl CostWeights {
    #[inline]
    pub(crate) fn price(&self, work: &Work) -> Cost {
        let mut cost = Cost {
            cpu: self.cpu_nanos(work) * MICROS_PER_NANO,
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
            Task::HashJoin { .. } => {
                cost.cpu -= self.probe_filter_saving(work).max(0.0) * MICROS_PER_NANO;
            }
            _ => {}
        }
        cost
    }

    /// The price of starting a stage of so many tasks, and an exchange with so many peers for each.
    #[inline]
    pub(crate) fn stage_price(&self, tasks: f64, peers: f64) -> f64 {
        self.stage_us + self.task_us * tasks + self.connection_us * peers
    }

    /// The nanoseconds that a bitmap before a join's hash table would save.
    #[inline]
    pub(crate) fn probe_filter_saving(&self, Work { task, input, build, .. }: &Work) -> f64 {
        let Task::HashJoin { matching: Some(matching) } = *task else { return 0.0 };
        let kept = matching.min(1.0) * (self.probe_row_ns + self.copy_byte_ns * input.width);
        input.busiest_stream_rows * (self.probe_row_ns - self.filter_test_ns - kept)
            - build.busiest_stream_rows * self.filter_key_ns
            - self.local_exchange_us / MICROS_PER_NANO
    }

    #[inline]
    fn cpu_nanos(&self, work: &Work) -> f64 {
        let Work { task, input, build, output, operations, functions, distinct, peers } = work;
        let (rows_in, rows_out) = (input.busiest_stream_rows, output.busiest_stream_rows);
        let evaluate = self.operation_ns * (operations - functions * Size::FUNCTION)
            + self.function_ns * functions;
        let copy_out = self.copy_byte_ns * output.busiest_stream_bytes();
        let moving = |movement, merged_streams: f64| match movement {
            Movement::Hash => rows_in * (self.partition_row_ns + self.copy_byte_ns * input.width),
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
            Task::Scan => rows_in * (self.scan_byte_ns * input.width + evaluate),
            Task::Pass => 0.0,
            Task::Filter => rows_in * evaluate + copy_out,
            Task::Project => rows_in * evaluate,
            Task::Multiply => rows_out * self.operation_ns + copy_out,
            Task::HashAggregate { key_bytes } => {
                let find = self.probe_row_ns + self.copy_byte_ns * key_bytes;
                rows_in * find + calls() + rows_out * self.group_ns + copy_out
            }
            Task::Fold => rows_in * self.operation_ns + calls() + copy_out,
            Task::BuildFilter => {
                let store = self.copy_byte_ns * input.busiest_stream_bytes();
                store + input.busiest_worker_rows * (self.filter_key_ns + evaluate)
            }
            Task::RuntimeFilter { keys } => {
                keys * self.filter_key_ns + rows_in * (self.filter_test_ns + evaluate) + copy_out
            }
            Task::HashJoin { .. } => {
                let insert = self.build_row_ns + self.copy_byte_ns * build.width;
                let matches = rows_out * (self.match_row_ns + evaluate) + copy_out;
                build.busiest_stream_rows * insert + rows_in * self.probe_row_ns + matches
            }
            Task::LoopJoin => {
                let pairs = rows_in * build.busiest_stream_rows;
                let collect = self.copy_byte_ns * build.busiest_stream_bytes();
                pairs * (self.operation_ns + evaluate) + collect + copy_out
            }
            Task::Sort => rows_in * self.compare_ns * (rows_in + 1.0).log2() + copy_out,
            Task::TopN => {
                // Of rows in no order, about this many are among the first so far when they come.
                let kept = (rows_out * (1.0 + (rows_in / rows_out).max(1.0).ln())).min(rows_in);
                let sift = self.compare_ns * kept * (rows_out + 1.0).log2();
                self.operation_ns * rows_in + sift + copy_out
            }
            Task::Window => rows_in * self.window_call_ns * operations,
            Task::Write => self.write_byte_ns * input.busiest_stream_bytes(),
            Task::DeclaredJoin { nanos: [per_probe, per_build], .. } => {
                let matches = rows_out * (self.match_row_ns + evaluate) + copy_out;
                rows_in * per_probe + build.busiest_stream_rows * per_build + matches
            }
            Task::Declared(nanos) => (rows_in + build.busiest_stream_rows) * nanos,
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
