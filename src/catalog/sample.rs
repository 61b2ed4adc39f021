//! Some rows of a table, and the rows of other tables that they refer to.
//!
//! Columns and tables go by name, so one that a host or an edit has removed is just never found.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// A weighted sample. Rows that other tables often refer to are more likely to be in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sample {
    /// How many rows the table had.
    pub rows: u64,
    /// How many rows each stands for. 0 for one that is only there for a link to lead to.
    pub weights: Numbers,
    pub columns: Vec<(Arc<str>, Cells)>,
    pub links: Vec<Link>,
}

/// The sampled values of a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cells {
    /// Each as `Literal::point` gives it, or as a position in `texts`.
    pub values: Numbers,
    pub texts: Option<Vec<Arc<str>>>,
}

/// A column of the sampled table, the child, that refers to a key of another, the parent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub column: Arc<str>,
    pub table: Arc<str>,
    pub key: Arc<str>,
    /// The share of the child's rows that have a parent.
    pub fraction: f64,
    /// For each row of the child's sample, its parent's position in the parent's sample. NULL if it
    /// has none, and [`Self::UNKNOWN`] if it was not looked up.
    pub parents: Numbers,
    pub degrees: Degrees,
}

/// For each row of a parent's sample, its weight there, and how many rows of a child refer to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Degrees {
    pub weights: Numbers,
    pub counts: Numbers,
    /// The weighted sums of the counts to the powers 0, 1 and 2.
    pub moments: [f64; 3],
}

impl Degrees {
    pub fn new(weights: Numbers, counts: Numbers) -> Self {
        let terms = |power| {
            weights.iter().zip(counts.iter()).map(move |(weight, it)| weight * it.powi(power))
        };
        Self { moments: [0, 1, 2].map(|power| terms(power).sum()), weights, counts }
    }
}

impl Link {
    pub const UNKNOWN: f64 = -1.0;
}

/// Its share is never NaN. This lets two handles of one sample compare without reading it.
impl Eq for Link {}

impl Sample {
    pub fn column(&self, name: &str) -> Option<&Cells> {
        self.columns.iter().find(|(own, _)| **own == *name).map(|(_, cells)| cells)
    }
}

/// Finite numbers, with NaN for NULL.
#[derive(Clone, Default)]
pub(crate) struct Numbers(pub Vec<f64>);

impl Deref for Numbers {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl FromIterator<f64> for Numbers {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl PartialEq for Numbers {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        self.len() == other.len() && self.iter().zip(other.iter()).all(is_same)
    }
}

impl Eq for Numbers {}

impl fmt::Debug for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{} numbers]", self.len())
    }
}
