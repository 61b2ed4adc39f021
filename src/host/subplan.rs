//! A host's view of one part of a query, while it is being searched.

use std::fmt;
use std::sync::Arc;

use crate::plan::{ColumnId, Columns, Operator};

/// The rows of some part of a query, as a [`super::RowEstimator`] or a rule's guard sees them.
///
/// Many plans may give these rows. The operator and the inputs are those of the first one found.
#[derive(Clone, Copy)]
pub struct Subplan<'a> {
    all: &'a dyn Subplans,
    id: u32,
}

/// The search's answers for each [`Subplan`].
pub(crate) trait Subplans {
    fn operator(&self, id: u32) -> Operator;
    fn inputs(&self, id: u32) -> Vec<u32>;
    fn rows(&self, id: u32) -> f64;
    fn aliases(&self, id: u32) -> Vec<Arc<str>>;
    fn gives(&self, id: u32, column: ColumnId) -> bool;
    fn columns(&self) -> &Columns;
}

impl<'a> Subplan<'a> {
    pub(crate) fn new(all: &'a dyn Subplans, id: u32) -> Self {
        Self { all, id }
    }

    /// Its topmost operator.
    pub fn operator(&self) -> Operator {
        self.all.operator(self.id)
    }

    /// That operator's inputs.
    pub fn inputs(&self) -> Vec<Self> {
        self.all.inputs(self.id).into_iter().map(|id| Self { id, ..*self }).collect()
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
