//! Needs and haves. The comments are the descriptions in the schema.

use std::sync::Arc;

use super::expr::{Column, Columns, Order};
use super::mirror::{Mirror, Reader, Writer, mirror};
use crate::json::{kept, omitted};
use crate::property;

mirror! {
    struct Need for property::Need {
        workers: WorkerNeed = "kept",
        streams: StreamNeed = "kept",
        grouped: Columns = "omitted",
        sorted: Order = "omitted",
    }

    struct Have for property::Have {
        workers: WorkerHave,
        streams: StreamHave,
        sorted: Order = "omitted",
    }

    struct Hashing for property::Hashing {
        keys: Columns = "kept",
        #[serde(flatten)]
        function: HashFunction,
    }

    struct HashFunction for property::HashFunction {
        /// A table's own hash function. Without it, the engine's.
        function(name): Option<Arc<str>> = "omitted",
        /// Bucket b is on worker b % workers.
        buckets: Option<u32> = "omitted",
    }

    struct Partitioning for property::Partitioning {
        #[serde(flatten)]
        distribution: Distribution,
        order(keys): Order = "kept",
    }

    struct Grid for property::Grid {
        axes: Vec<Axis>,
    }

    struct Axis for property::Axis {
        /// How many cells long it is.
        share: u32,
        /// The column whose hash gives a row's position. Without it, a row is at every position.
        key: Option<Column> = "omitted",
    }

    struct Distribution for property::Distribution {
        /// The name of a host's distribution.
        distribution(name): Arc<str>,
        /// Whether it puts the workers in the order of their keys.
        ordered(is_ordered): bool = "omitted",
    }
}

mirror! {
    enum WorkerNeed for property::WorkerNeed, tag "kind" {
        Any {},
        Single {},
        Clustered { keys: Columns = "kept" },
        Hashed(it: Hashing),
        Replicated {},
        Spread {},
        Custom(it: Partitioning),
        Ranged { order: Order },
        Grid(it: Grid),
    }

    enum StreamNeed for property::StreamNeed, tag "kind" {
        Any {},
        One {},
        Fixed {},
        Clustered { keys: Columns = "kept" },
        Hashed(it: Hashing),
    }

    enum WorkerHave for property::WorkerHave, tag "kind" {
        Single {},
        Hashed(it: Hashing),
        Replicated {},
        Unknown {},
        Custom(it: Partitioning),
        Ranged { order: Order },
        Grid(it: Grid),
    }

    enum StreamHave for property::StreamHave, tag "kind" {
        One {},
        Hashed(it: Hashing),
        Fixed {},
        Multiple {},
    }
}

impl Default for WorkerNeed {
    fn default() -> Self {
        Self::Any {}
    }
}

impl Default for StreamNeed {
    fn default() -> Self {
        Self::Any {}
    }
}
