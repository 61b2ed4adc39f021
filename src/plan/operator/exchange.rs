//! The movement of rows.

use crate::plan::SortKey;
use crate::property::{Grid, Hashing, Partitioning, Ranges};

/// A movement of rows.
///
/// A remote exchange is a leaf of its fragment. A local one has one input, and keeps every row on
/// its worker.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Exchange {
    /// Between what the rows move.
    pub scope: Scope,
    /// Where each row goes.
    pub kind: ExchangeKind,
    /// For a remote exchange, the fragment that feeds it.
    pub source: Option<usize>,
}

/// Between what an exchange moves rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Between workers.
    Remote,
    /// Between the streams of a worker.
    Local,
}

/// Where an exchange sends each row.
///
/// Hash, range, grid, custom and round robin deliver the configured number of streams; a remote one
/// says nothing about which stream a row is in. The others deliver one stream. The workers of a
/// remote exchange are the tasks of the fragment that receives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ExchangeKind {
    /// To the place that its keys hash to.
    Hash(Hashing),
    /// To each place in turn.
    RoundRobin,
    /// To every worker. Only remote.
    Broadcast,
    /// To one place.
    Gather,
    /// To one place, keeping an order that every incoming stream has.
    Merge(Vec<SortKey>),
    /// To the worker that a distribution of the host's picks. Only remote.
    Custom(Partitioning),
    /// To one worker, all of the first worker's rows, then all of the second's, and so on. That
    /// gives this order, since an ordered distribution has placed them. Only remote.
    Concat(Vec<SortKey>),
    /// Nowhere: of its copy of replicated rows, each worker keeps those that a remote hash would send
    /// to it. They stay in their streams. Only local, and since plan version 2.
    OwnShare(Hashing),
    /// To the worker that has its range. Only remote, and since plan version 2, like all that follow.
    Range(Ranges),
    /// To each cell of a grid that its keys allow.
    Grid(Grid),
    /// To any one worker, with all other rows of its sender. So each worker needs only a few
    /// connections. It keeps this order, if there is one, which every incoming stream must have.
    Collect(Vec<SortKey>),
    /// The senders each have every row. Each worker gets them from just one.
    Relay,
}

impl ExchangeKind {
    /// The kind's name in plan files.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Hash(_) => "hash",
            Self::RoundRobin => "round_robin",
            Self::Broadcast => "broadcast",
            Self::Gather => "gather",
            Self::Merge(_) => "merge",
            Self::Custom(_) => "custom",
            Self::Concat(_) => "concat",
            Self::OwnShare(_) => "own_share",
            Self::Range(_) => "range",
            Self::Grid(_) => "grid",
            Self::Collect(_) => "collect",
            Self::Relay => "relay",
        }
    }

    /// The first version of plans that has it.
    pub(crate) fn plan_version(&self) -> u32 {
        match self {
            Self::Hash(_) | Self::RoundRobin | Self::Broadcast | Self::Custom(_) => 1,
            Self::Gather | Self::Merge(_) | Self::Concat(_) => 1,
            Self::OwnShare(_) | Self::Range(_) | Self::Grid(_) | Self::Collect(_) | Self::Relay => {
                2
            }
        }
    }

    /// Whether it sends all rows to one place.
    pub(crate) fn is_to_one(&self) -> bool {
        matches!(self, Self::Gather | Self::Merge(_) | Self::Concat(_))
    }
}
