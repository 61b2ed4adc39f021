//! The prices of the built-in cost model.

use crate::{Error, ErrorKind, Result};

macro_rules! weights {
    ($($(#[$doc:meta])* $name:ident = $default:expr;)*) => {
        /// The prices of the built-in cost model. Missing fields of a file take their defaults.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct CostWeights { $($(#[$doc])* pub $name: f64),* }

        impl Default for CostWeights {
            fn default() -> Self {
                Self { $($name: $default),* }
            }
        }

        impl CostWeights {
            fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }
        }
    };
}

weights! {
    /// Each worker's link, in gigabits per second.
    network_gbit_per_second = 10.0;
    /// The memory that one operator may fill on one worker, in gibibytes.
    memory_gib = 4.0;
    /// The wait for a stage to start, in microseconds.
    stage_us = 300.0;
    /// Each connection that a worker opens for a remote exchange, in microseconds.
    connection_us = 20.0;
    /// Sending a stage's plan to one more task, in microseconds.
    task_us = 10.0;
    /// Starting a local exchange, in microseconds.
    local_exchange_us = 10.0;
    /// Reading and decoding a byte of a table, in nanoseconds, like all that follow.
    scan_byte_ns = 0.4;
    /// One operation of an expression, on one row.
    operation_ns = 1.7;
    /// A call of a named function, such as one on text or dates, on one row.
    function_ns = 17.0;
    /// Copying a byte from one batch to another.
    copy_byte_ns = 0.75;
    /// Hashing a row and choosing its place.
    partition_row_ns = 9.0;
    /// Encoding a byte for the network, or decoding it.
    encode_byte_ns = 2.3;
    /// Putting a row into a join's hash table.
    build_row_ns = 11.0;
    /// Looking a row up in a hash table.
    probe_row_ns = 4.0;
    /// Putting a key into a runtime filter, or into a worker's copy of it.
    filter_key_ns = 3.0;
    /// Testing a row against a runtime filter.
    filter_test_ns = 1.0;
    /// Pairing two rows that match.
    match_row_ns = 1.7;
    /// Making a new group.
    group_ns = 90.0;
    /// Adding a row to the state of one aggregate call.
    call_ns = 0.6;
    /// Looking a row up among the values that a `DISTINCT` call has seen.
    distinct_row_ns = 60.0;
    /// One comparison of a sort or a merge.
    compare_ns = 22.0;
    /// Computing one window call for one row.
    window_call_ns = 230.0;
    /// Encoding and storing a byte of a written table.
    write_byte_ns = 4.0;
    /// Holding a byte in memory.
    hold_byte_ns = 0.1;
    /// Spilling a byte that does not fit, and reading it back.
    spill_byte_ns = 4.0;
    /// Each byte of a broadcast that does not fit. It cannot spill, since every stream needs all of
    /// it, so this is high enough that any other legal plan is cheaper.
    oversize_broadcast_byte_ns = 4e6;
}

impl CostWeights {
    pub(crate) fn check(&self) -> Result<()> {
        // Within these bounds no cost overflows.
        const LEAST_CAPACITY: f64 = 1e-9;
        const MOST: f64 = 1e15;
        for (name, value) in self.named() {
            let is_capacity = matches!(name, "network_gbit_per_second" | "memory_gib");
            let least = if is_capacity { LEAST_CAPACITY } else { 0.0 };
            if !(least..=MOST).contains(&value) {
                let message =
                    format!("the weight `{name}` is {value}, and must be from {least} to {MOST:e}");
                return Err(Error::new(ErrorKind::Usage, message));
            }
        }
        Ok(())
    }
}
