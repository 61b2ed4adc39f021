//! What a search is told, beside the query and the rules.

use super::groups::RowCount;
use crate::cost::{CostModel, CostWeights};
use crate::host::{Lacks, RowEstimator, Supplied};
use crate::plan::{Cluster, OperatorKind, Promise};

/// How plans are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The cheapest plan.
    #[default]
    Cost,
    /// Presto's algorithm.
    Greedy,
    /// The cheapest plan, found without pruning.
    Exhaustive,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub cluster: Cluster,
    pub strategy: Strategy,
    pub weights: CostWeights,
    pub model: Option<Supplied<dyn CostModel>>,
    pub estimator: Option<Supplied<dyn RowEstimator>>,
    pub lacks: Lacks,
    /// The promises among those, for the plan to carry.
    pub waived: Vec<(OperatorKind, Promise)>,
    pub noise: Option<Noise>,
    pub row_counts: Vec<RowCount>,
    pub calendars: bool,
}

/// Seeded changes to costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    pub seed: u64,
    /// How far a cost may move, as a natural logarithm. Without it, true costs play no part.
    pub spread: Option<f64>,
}
