//! The optimizer's result: stages, cut at remote exchanges.

use std::ops::Add;
use std::sync::Arc;
use std::time::Duration;

use super::{ColumnId, Columns, ExchangeKind, Operator, OperatorKind, Promise, ScanMode};
use crate::catalog::Layout;
use crate::property::{Have, Need, WorkerHave};

/// A plan in which every exchange is placed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DistributedPlan {
    /// The cluster that it was made for.
    pub cluster: Cluster,
    /// Every column that it names.
    pub columns: Columns,
    /// Its stages. The first is the root, and each comes before those that feed it.
    pub fragments: Vec<Fragment>,
    /// The sum of its nodes' costs.
    pub cost: Cost,
    /// How the search went.
    pub search: SearchReport,
    /// What its engine's operators do not keep, and so it does not rely on.
    pub waived: Vec<(OperatorKind, Promise)>,
    /// The version that its file or its maker states. Version 1 gives a width another meaning.
    pub(crate) stated_version: u32,
}

/// The size of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cluster {
    /// How many workers it has.
    pub workers: u32,
    /// How many parallel streams each worker is configured for.
    pub streams: u32,
}

impl Cluster {
    pub(crate) const DEFAULT: Self = Self { workers: 4, streams: 4 };
    const LARGEST: Self = Self { workers: 1_000_000, streams: 4_096 };

    /// Gives the cause if no plan can be made for it.
    pub(crate) fn check(self) -> Result<Self, String> {
        let Self { workers, streams } = Self::LARGEST;
        let counts = [("workers", self.workers, workers), ("streams", self.streams, streams)];
        match counts.into_iter().find(|(_, count, most)| !(1..=*most).contains(count)) {
            Some((name, count, most)) => {
                Err(format!("{name} must be from 1 to {most}, not {count}"))
            }
            None => Ok(self),
        }
    }
}

/// A stage: operators that run together on one set of workers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fragment {
    /// Its position in [`DistributedPlan::fragments`], until the plan is
    /// [planned again](crate::Optimizer::replan). [`DistributedPlan::fragment`] always finds it.
    pub id: usize,
    /// How many workers run it. In plan version 1, that is all of them or only the first.
    pub tasks: u32,
    /// The worker of its first task. Each further task is on the next one, round the cluster. It
    /// only spreads the load, so an engine may take it for 0.
    pub first_worker: u32,
    /// How the rows of its root lie across those workers.
    pub partitioning: WorkerHave,
    /// How its rows are sent on. The root fragment and a shared one send none.
    pub output: Option<ExchangeKind>,
    /// Its topmost operator.
    pub root: PlanNode,
    /// Whether it has run. Only [`crate::Optimizer::replan`] says that one has.
    pub progress: Progress,
}

/// How far a fragment has come, in a plan that is running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It has yet to run.
    #[default]
    Pending,
    /// It has run, and each of its streams waits where it was made.
    Held,
    /// It has run, and its rows have gone through its exchange.
    Sent,
}

/// One operator of a distributed plan.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlanNode {
    /// A number that no other node of the plan has.
    pub id: usize,
    /// What it does.
    pub operator: Operator,
    /// Its inputs within the fragment.
    pub inputs: Vec<PlanNode>,
    /// The columns that it gives: of those that it could give, the ones still needed. May be empty.
    pub columns: Vec<ColumnId>,
    /// Estimated rows given, over the whole cluster. Each copy of a replicated row counts.
    pub rows: f64,
    /// Estimated bytes in those rows.
    pub bytes: f64,
    /// Its own cost, without its inputs'.
    pub cost: Cost,
    /// The rule that placed it.
    pub rule: Option<Arc<str>>,
    /// The host's id for the rows that it gives, from [`super::PlanBuilder::label`].
    pub label: Option<u64>,
    /// Why an exchange or a sort is here.
    pub enforcement: Option<Box<Enforcement>>,
    /// What it gave when the plan ran.
    pub measured: Option<Measurement>,
}

/// The gap that an exchange or a sort closes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Enforcement {
    /// What was needed.
    pub need: Need,
    /// What its input had.
    pub have: Have,
}

/// Figures read from a running operator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measurement {
    /// Rows given, over the whole cluster.
    pub rows: u64,
    /// For a remote exchange, the uncompressed bytes of the values received.
    pub bytes: Option<u64>,
    /// For a remote exchange between processes, the bytes that crossed the network.
    pub wire_bytes: Option<u64>,
    /// For a remote exchange, the rows that each task received.
    pub rows_per_task: Vec<u64>,
    /// The CPU time of all its streams, without its inputs'. A remote exchange has that of both ends.
    pub cpu: Option<Duration>,
    /// The most bytes that it had reserved at once on one worker.
    pub peak_memory_bytes: Option<u64>,
}

/// Estimated time in microseconds, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Work on the busiest stream.
    pub cpu: f64,
    /// Transfer through the busiest worker's link.
    pub network: f64,
    /// The price of holding rows, and the penalty for holding more than fit.
    pub memory: f64,
    /// The price of starting stages and exchanges.
    pub fixed: f64,
}

/// The counts of one search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchReport {
    /// Classes of equivalent logical plans.
    pub groups: usize,
    /// Logical operators in those classes.
    pub expressions: usize,
    /// Pairs of a group and a need.
    pub goals: usize,
    /// Physical operators costed.
    pub candidates: usize,
    /// A sentence for each budget that cut the search short.
    pub budgets_met: Vec<String>,
    /// The logical rules whose results are in the plan.
    pub rewrites: Vec<String>,
    /// For each time that the plan changed in mid-query, the figure that caused it and what changed.
    pub replans: Vec<String>,
}

impl SearchReport {
    /// Whether no budget cut the search short.
    pub fn is_complete(&self) -> bool {
        self.budgets_met.is_empty()
    }
}

impl DistributedPlan {
    /// The newest version of plans that this release makes and reads.
    pub const LATEST_VERSION: u32 = 2;

    /// The first version of plans that has all that this one uses.
    pub fn version(&self) -> u32 {
        let is_under_way =
            !self.search.replans.is_empty() || self.fragments.iter().any(Fragment::is_finished);
        let least = 1 + u32::from(self.is_narrow() || !self.waived.is_empty() || is_under_way);
        self.nodes().map(|node| node.operator.plan_version()).fold(least, u32::max)
    }

    /// The fragment with this id.
    pub fn fragment(&self, id: usize) -> Option<&Fragment> {
        self.fragments.get(id).into_iter().chain(&self.fragments).find(|it| it.id == id)
    }

    /// Whether some fragment runs on other workers than it would in version 1.
    pub(crate) fn is_narrow(&self) -> bool {
        self.fragments.iter().any(|fragment| fragment.is_narrow(self.cluster))
    }

    /// Every node, fragment by fragment, each before its inputs.
    pub fn nodes(&self) -> impl Iterator<Item = &PlanNode> {
        self.fragments.iter().flat_map(|fragment| fragment.root.descendants())
    }
}

impl Fragment {
    /// Whether it has run.
    pub fn is_finished(&self) -> bool {
        self.progress != Progress::Pending
    }

    /// Which worker of the cluster runs this task.
    pub fn worker_of(&self, task: u32, cluster: Cluster) -> u32 {
        (self.first_worker % cluster.workers + task) % cluster.workers
    }

    fn is_narrow(&self, cluster: Cluster) -> bool {
        let spreads = |node: &PlanNode| match &node.operator {
            Operator::Scan(scan) => {
                scan.mode == ScanMode::Share || scan.table.layout == Layout::Spread
            }
            Operator::Exchange(exchange) => exchange.source.is_some() && !exchange.kind.is_to_one(),
            _ => false,
        };
        self.first_worker != 0
            || (self.tasks != cluster.workers
                && (self.tasks != 1 || self.root.descendants().any(spreads)))
    }
}

impl PlanNode {
    /// The fragment that it reads, if it is a remote exchange or a shared scan.
    pub fn source(&self) -> Option<usize> {
        match &self.operator {
            Operator::Exchange(exchange) => exchange.source,
            Operator::SharedScan(scan) => Some(scan.source),
            _ => None,
        }
    }

    /// This node and all below it in its fragment, each before its inputs.
    pub fn descendants(&self) -> impl Iterator<Item = &PlanNode> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.inputs.iter().rev());
            Some(node)
        })
    }
}

impl Cost {
    /// Sums of the same costs in another order may differ by this factor.
    pub(crate) const ROUNDING: f64 = 1.0 + 1e-9;

    /// The sum of its parts.
    pub fn total(&self) -> f64 {
        self.cpu + self.network + self.memory + self.fixed
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cpu: self.cpu + other.cpu,
            network: self.network + other.network,
            memory: self.memory + other.memory,
            fixed: self.fixed + other.fixed,
        }
    }
}
