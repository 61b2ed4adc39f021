//! The prices of the built-in cost model.

use crate::{Error, ErrorKind, Result};

/// `new = default, from old` says that the weight `old` once covered what `new` is for.
macro_rules! weights {
    ($($(#[$doc:meta])* $name:ident = $default:expr $(, from $old:ident)?;)*) => {
        /// The prices of the built-in cost model.
        ///
        /// Missing fields of a file take their defaults. But one that was split from an older weight
        /// is 0 if the file gives that one, so that an older file keeps its meaning.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(from = "Given")]
        #[non_exhaustive]
        pub struct CostWeights { $($(#[$doc])* pub $name: f64),* }

        #[derive(Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Given { $(#[serde(deserialize_with = "given")] $name: Option<f64>),* }

        impl From<Given> for CostWeights {
            fn from(given: Given) -> Self {
                Self { $($name: given.$name$(.or(given.$old.map(|_| 0.0)))?.unwrap_or($default)),* }
            }
        }

        impl CostWeights {
            fn named_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut f64)> {
                [$((stringify!($name), &mut self.$name)),*].into_iter()
            }
        }
    };
}

fn given<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<f64>, D::Error> {
    serde::Deserialize::deserialize(field).map(Some)
}

weights! {
    /// Each worker's link, in gigabits per second.
    network_gbit_per_second = 10.0;
    /// The memory that one operator may fill on one worker, in gibibytes.
    memory_gib = 4.0;
    /// The size of a hash table, in mebibytes, at which half of the lookups miss the cache.
    cache_mib = 2.0;
    /// The cores that all workers share, if they are on one machine. 0 gives each stream its own.
    shared_cores = 0.0;
    /// The wait for a stage to start, in microseconds.
    stage_us = 300.0;
    /// Each connection that a worker opens for a remote exchange, in microseconds.
    connection_us = 20.0;
    /// Sending a stage's plan to one more task, in microseconds.
    task_us = 10.0, from stage_us;
    /// Starting a local exchange, in microseconds.
    local_exchange_us = 10.0;
    /// Reading and decoding a byte of a table, in nanoseconds, like all that follow.
    scan_byte_ns = 0.13;
    /// Decoding a value of a table, whatever its size.
    scan_value_ns = 4.9, from scan_byte_ns;
    /// What a byte takes beside those, in a column with too many values for a dictionary.
    scan_plain_byte_ns = 1.4, from scan_byte_ns;
    /// One operation of an expression, on one row.
    operation_ns = 3.4;
    /// A call of a named function, such as one on text or dates, on one row.
    function_ns = 68.0;
    /// Copying a byte from one batch to another.
    copy_byte_ns = 0.86;
    /// Copying a value, whatever its size.
    copy_value_ns = 0.044, from copy_byte_ns;
    /// Hashing a row and choosing its place.
    partition_row_ns = 7.5;
    /// Encoding a byte for the network, or decoding it.
    encode_byte_ns = 2.1;
    /// Putting a row into a join's hash table.
    build_row_ns = 33.0;
    /// Looking a row up in a hash table.
    probe_row_ns = 3.5;
    /// Hashing and comparing each key of a join's row, unless its only key is an integer or a date.
    join_key_ns = 28.0, from probe_row_ns;
    /// The same for an aggregate.
    group_key_ns = 9.5, from probe_row_ns;
    /// A cache miss while a join's hash table is built.
    build_miss_ns = 64.0, from build_row_ns;
    /// A cache miss while it is probed.
    probe_miss_ns = 29.0, from probe_row_ns;
    /// A cache miss in an aggregate's hash table.
    group_miss_ns = 100.0, from group_ns;
    /// Putting a key into a runtime filter, or into a worker's copy of it.
    filter_key_ns = 5.3;
    /// Testing a row against a runtime filter.
    filter_test_ns = 3.1;
    /// Pairing two rows that match.
    match_row_ns = 0.13;
    /// Fetching and testing two rows with equal keys, in a join that has a further condition.
    pair_row_ns = 28.0, from match_row_ns;
    /// Making a new group.
    group_ns = 39.0;
    /// Adding a row to the state of one aggregate call.
    call_ns = 1.7;
    /// Looking a row up among the values that a `DISTINCT` call has seen.
    distinct_row_ns = 33.0;
    /// One comparison of a sort or a merge.
    compare_ns = 19.0;
    /// Computing one window call for one row.
    window_call_ns = 300.0;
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

impl Default for CostWeights {
    fn default() -> Self {
        Given::default().into()
    }
}

impl CostWeights {
    /// The weights that are times, in which cost is linear. The others describe the cluster.
    pub(crate) fn prices_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut f64)> {
        self.named_mut().filter(|(name, _)| name.ends_with("_ns") || name.ends_with("_us"))
    }

    pub(crate) fn check(&self) -> Result<()> {
        // Within these bounds no cost overflows.
        const LEAST_CAPACITY: f64 = 1e-9;
        const MOST: f64 = 1e15;
        for (name, &mut value) in self.clone().named_mut() {
            let is_capacity =
                matches!(name, "network_gbit_per_second" | "memory_gib" | "cache_mib")
                    || (name == "shared_cores" && value != 0.0);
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
