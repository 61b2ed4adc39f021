//! Operators as an engine implements them, and what plans rely on them to keep.

use super::Operator;

/// One algorithm of an engine, which a host may lack, or run without a [`Promise`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperatorKind {
    /// [`Operator::SharedScan`].
    SharedScan,
    /// [`Operator::Values`].
    Values,
    /// [`Operator::Filter`]. A scan's own filter is not one.
    Filter,
    /// [`Operator::Project`].
    Project,
    /// An [`Operator::Aggregate`] with keys that is not streaming.
    HashAggregate,
    /// An [`Operator::Aggregate`] that is streaming.
    StreamingAggregate,
    /// [`Operator::Expand`].
    Expand,
    /// An [`Operator::Join`] with keys, and with no algorithm of the host's.
    HashJoin,
    /// The same without keys.
    LoopJoin,
    /// [`Operator::Sort`].
    Sort,
    /// [`Operator::TopN`].
    TopN,
    /// [`Operator::Limit`].
    Limit,
    /// [`Operator::Window`].
    Window,
    /// [`Operator::PartitionTopN`].
    PartitionTopN,
    /// [`Operator::Union`].
    Union,
    /// [`Operator::SingleRow`].
    SingleRow,
    /// [`Operator::Unnest`].
    Unnest,
    /// [`Operator::RuntimeFilter`].
    RuntimeFilter,
}

/// What plans rely on an operator to keep of its first input. `docs/plans.md` lists them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Promise {
    /// The order of each stream. A join that spills does not keep it.
    Order,
    /// Each row's stream, and with it the order. A radix join does not keep it.
    Streams,
}

impl Operator {
    /// Its kind, unless every engine has it, or the host declares what it keeps.
    pub fn kind(&self) -> Option<OperatorKind> {
        Some(match self {
            Self::SharedScan(_) => OperatorKind::SharedScan,
            Self::Values(_) => OperatorKind::Values,
            Self::Filter(_) => OperatorKind::Filter,
            Self::Project(_) => OperatorKind::Project,
            Self::Aggregate(it) if it.streaming => OperatorKind::StreamingAggregate,
            Self::Aggregate(it) if it.keys.is_empty() => return None,
            Self::Aggregate(_) => OperatorKind::HashAggregate,
            Self::Expand(_) => OperatorKind::Expand,
            Self::Join(join) if join.algorithm.is_some() => return None,
            Self::Join(join) if join.keys.is_empty() => OperatorKind::LoopJoin,
            Self::Join(_) => OperatorKind::HashJoin,
            Self::Sort(_) => OperatorKind::Sort,
            Self::TopN(_) => OperatorKind::TopN,
            Self::Limit(_) => OperatorKind::Limit,
            Self::Window(_) => OperatorKind::Window,
            Self::PartitionTopN(_) => OperatorKind::PartitionTopN,
            Self::Union(_) => OperatorKind::Union,
            Self::SingleRow => OperatorKind::SingleRow,
            Self::Unnest(_) => OperatorKind::Unnest,
            Self::RuntimeFilter(_) => OperatorKind::RuntimeFilter,
            Self::Scan(_)
            | Self::Write(_)
            | Self::Commit(_)
            | Self::Output(_)
            | Self::Exchange(_)
            | Self::Extension(_)
            | Self::BuildFilter(_) => return None,
        })
    }
}
