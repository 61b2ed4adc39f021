//! What a search is told, beside the query and the rules.

use super::groups::{Naming, Reading, RowCount};
use crate::cost::{CostModel, CostWeights};
use crate::host::{Capability, Lacks, RowEstimator, Supplied};
use crate::plan::{Cluster, OperatorKind, Promise, Scan};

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
    /// The uses of tables that those name, if they are another plan's than the one at hand.
    pub readings: Option<Vec<Reading>>,
    pub calendars: bool,
    pub plan_version: u32,
}

/// On no more workers than this, a narrower stage saves too little for what a wrong estimate would cost.
const FEW_WORKERS: u32 = 4;
/// Up to this width, the fixed prices are too low to mislead a search.
const LEAST_SEARCH_WIDTH: u32 = 16;

impl Settings {
    /// The names for the subplans of a plan with these scans, if any row count asks for them.
    pub fn naming<'a>(&self, scans: impl FnOnce() -> Vec<&'a Scan>) -> Naming {
        match self.row_counts.is_empty() {
            true => Naming::default(),
            false => Naming::new(self.readings.clone().unwrap_or_else(|| Reading::all(scans()))),
        }
    }

    /// Whether stages may have any width.
    pub fn has_widths(&self) -> bool {
        !self.lacks.contains(Capability::StageWidths) && self.strategy != Strategy::Greedy
    }

    /// Whether cost picks their widths.
    pub fn fits_widths(&self) -> bool {
        self.has_widths() && self.cluster.workers > FEW_WORKERS
    }

    /// The noise, if it takes the place of all costs.
    pub fn chance(&self) -> Option<Noise> {
        self.noise.filter(|noise| noise.spread.is_none())
    }

    /// Whether a query could be too small for the cluster, so that a search at its width would err.
    pub fn may_search_narrower(&self) -> bool {
        self.fits_widths() && self.cluster.workers > LEAST_SEARCH_WIDTH
    }

    /// The most tasks that a stage is taken to have in the search, for a query of so many rows.
    pub fn search_width(&self, rows: f64) -> u32 {
        self.width_for_rows(rows).clamp(LEAST_SEARCH_WIDTH, self.cluster.workers)
    }

    pub fn width_for_rows(&self, rows: f64) -> u32 {
        const BYTES_PER_ROW: f64 = 16.0;
        /// The share of rows that is taken to move.
        const MOVED: f64 = 0.1;
        let byte_ns = self.weights.copy_byte_ns / f64::from(self.cluster.streams)
            + MOVED * 8.0 / self.weights.network_gbit_per_second;
        self.width_for_time(rows * BYTES_PER_ROW * byte_ns * 1e-3)
    }

    /// The power of two at which one more task costs about as much as it saves, on work that takes
    /// one task so many microseconds.
    pub fn width_for_time(&self, time: f64) -> u32 {
        let best = (time / self.price_of_task()).sqrt().min(self.cluster.workers.into());
        (best as u32).next_power_of_two()
    }

    pub fn price_of_task(&self) -> f64 {
        (self.weights.task_us + self.weights.connection_us).max(f64::MIN_POSITIVE)
    }
}

/// Seeded changes to costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    pub seed: u64,
    /// How far a cost may move, as a natural logarithm. Without it, true costs play no part.
    pub spread: Option<f64>,
}
