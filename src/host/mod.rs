//! What an engine that embeds the optimizer can tell it, beside its tables and operators.
//!
//! `docs/embedding.md` shows each of these in use.

mod function;
mod lacks;
mod subplan;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use function::{RuleType, RuleValue};
pub(crate) use lacks::Lacks;
pub(crate) use subplan::Subplans;
pub use subplan::{ColumnEstimate, Subplan};

use crate::plan::ColumnId;

/// Corrects the built-in estimates of rows. Operators above build on its answers.
///
/// ```
/// use exchequer::host::{RowEstimator, Subplan};
/// use exchequer::plan::Operator;
///
/// struct Pessimist;
///
/// impl RowEstimator for Pessimist {
///     fn rows(&self, subplan: &Subplan) -> Option<f64> {
///         matches!(subplan.operator(), Operator::Join(_)).then(|| 10.0 * subplan.rows())
///     }
/// }
///
/// let optimizer = exchequer::Optimizer::builder().row_estimator(Pessimist).build()?;
/// # Ok::<(), exchequer::Error>(())
/// ```
pub trait RowEstimator: Send + Sync {
    /// The subplan's rows over the whole cluster, or `None` to keep [`Subplan::rows`].
    ///
    /// It is asked once for all the plans that give the same rows, and not for runtime filters or the
    /// partial steps of a split operator. A count that is negative or not finite fails the search.
    fn rows(&self, subplan: &Subplan) -> Option<f64>;

    /// How many values a column has in those rows, NULL aside, or `None` to keep our estimate.
    ///
    /// It is asked after [`Self::rows`], for each column that some operator above reads.
    fn distinct(&self, _subplan: &Subplan, _column: ColumnId) -> Option<f64> {
        None
    }
}

/// Something that an engine may be unable to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Moving rows between the streams of a worker. Without it, each worker runs one stream, and a
    /// union reads its inputs one after another.
    LocalExchanges,
    /// Sending every row to every worker.
    Broadcast,
    /// Gathering sorted streams into one that is still sorted.
    Merge,
    /// Dealing rows out in turn.
    RoundRobin,
    /// Keeping the result of a repeated subplan for several readers.
    SharedSubplans,
    /// Filtering one input of a join by the other's keys, in an earlier stage. It needs plan version
    /// 2, and shared subplans.
    RuntimeFilters,
    /// Testing a join's probe rows against a bitmap before its hash table. It needs plan version 2.
    ProbeFilters,
    /// Running a stage on only some of the workers, which then read all of a spread table. It needs
    /// plan version 2, like all that follow.
    StageWidths,
    /// Gathering and broadcasting through a stage in between. It needs stage widths.
    ExchangeTrees,
    /// Sending rows by ranges.
    RangeExchanges,
    /// Sending rows to the cells of a grid.
    GridExchanges,
}

/// Code that a host supplies, in a type that can still derive `Clone` and `Debug`.
pub(crate) struct Supplied<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Supplied<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Deref for Supplied<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> fmt::Debug for Supplied<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("..")
    }
}
