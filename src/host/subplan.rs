//! A host's view of one part of a query, while it is being searched.

use std::fmt;
use std::sync::Arc;

use crate::plan::{ColumnId, Columns, Literal, Operator};

/// The rows of some part of a query, as a [`super::RowEstimator`] or a rule's guard sees them.
///
/// Many plans may give these rows. The operator and the inputs are those of the first one found.
#[derive(Clone, Copy)]
pub struct Subplan<'a> {
    all: &'a dyn Subplans,
    id: u32,
}

/// What is expected of the values of one column of a [`Subplan`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnEstimate {
    /// How many different values it has, NULL aside.
    pub distinct: f64,
    /// The share of rows in which it is NULL.
    pub null_fraction: f64,
    /// Its least and its greatest value, if it is a number or, in days since 1970, a time.
    pub range: Option<(f64, f64)>,
    /// The mean size of a value in bytes.
    pub width: f64,
    /// Its most frequent values, each with its share of the rows.
    pub frequent: Vec<(Literal, f64)>,
}

/// The search's answers for each [`Subplan`].
pub(crate) trait Subplans {
    fn operator(&self, id: u32) -> Operator;
    fn inputs(&self, id: u32) -> Vec<u32>;
    #[cfg(feature = "cli")]
    fn shared(&self, source: usize) -> u32;
    fn rows(&self, id: u32) -> f64;
    fn aliases(&self, id: u32) -> Vec<Arc<str>>;
    fn gives(&self, id: u32, column: ColumnId) -> bool;
    fn columns(&self) -> &Columns;
    fn fingerprint(&self, id: u32) -> u64;
    fn label(&self, id: u32) -> Option<u64>;
    fn statistics(&self, id: u32, column: ColumnId) -> Option<ColumnEstimate>;
}

impl<'a> Subplan<'a> {
    pub(crate) fn new(all: &'a dyn Subplans, id: u32) -> Self {
        Self { all, id }
    }

    /// A hash of what it computes, by which to tell it from the query's other subplans.
    ///
    /// For one query and one release, it is the same in every search, whatever the cluster, the
    /// estimates and the order in which its joins were first found.
    pub fn id(&self) -> u64 {
        self.all.fingerprint(self.id)
    }

    /// The host's id for its rows, from [`crate::plan::PlanBuilder::label`].
    pub fn label(&self) -> Option<u64> {
        self.all.label(self.id)
    }

    /// What is expected of a column's values, if some operator above reads it and anything is known.
    pub fn statistics(&self, column: ColumnId) -> Option<ColumnEstimate> {
        self.all.statistics(self.id, column)
    }

    /// Its topmost operator.
    pub fn operator(&self) -> Operator {
        self.all.operator(self.id)
    }

    /// That operator's inputs.
    pub fn inputs(&self) -> Vec<Self> {
        self.all.inputs(self.id).into_iter().map(|id| Self { id, ..*self }).collect()
    }

    /// The subplan that a shared scan of this `source` reads.
    #[cfg(feature = "cli")]
    pub(crate) fn shared(&self, source: usize) -> Self {
        Self { id: self.all.shared(source), ..*self }
    }

    /// Its estimated rows, over the whole cluster.
    pub fn rows(&self) -> f64 {
        self.all.rows(self.id)
    }

    /// The aliases of the tables that it reads.
    pub fn tables(&self) -> Vec<Arc<str>> {
        self.all.aliases(self.id)
    }

    /// Whether it can give this column.
    pub fn gives(&self, column: ColumnId) -> bool {
        self.all.gives(self.id, column)
    }

    /// The names and types of all columns of the query.
    pub fn columns(&self) -> &'a Columns {
        self.all.columns()
    }
}

impl fmt::Debug for Subplan<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} of {}", self.operator().name(), self.tables().join(", "))
    }
}
