//! Whether rows meet a need.

use super::node::Check;
use super::rows::{Function, Level, Reach, Rows, Streams};
use crate::Result;
use crate::format::Names;
use crate::plan::{ColumnId, SortKey};
use crate::property::{Hashing, Need, StreamNeed, WorkerNeed};

impl Check<'_> {
    /// Checks the node's first input, or its source, against a need.
    pub fn require(&self, input: &Rows, need: &Need) -> Result<()> {
        self.require_of(0, input, need)
    }

    pub fn require_of(&self, position: usize, input: &Rows, need: &Need) -> Result<()> {
        let cluster = self.plan.cluster;
        let is_hashed = |level: &Level, hashing: &Hashing| -> Result<bool> {
            let (keys, facts) = (self.vars(input, &hashing.keys)?, &input.facts);
            let function = Function::Hash(hashing.function.clone());
            Ok(level.exact(facts).any(|hash| hash.is(&function, &keys, facts)))
        };
        let workers_fit = match &need.workers {
            WorkerNeed::Any => input.reach != Reach::Replicated,
            WorkerNeed::Single => input.reach == Reach::Single,
            WorkerNeed::Clustered(keys) => input.workers_cluster(&self.vars(input, keys)?),
            WorkerNeed::Hashed(hashing) => is_hashed(&input.worker, hashing)?,
            WorkerNeed::Replicated => input.reach == Reach::Replicated,
            WorkerNeed::Spread => input.reach == Reach::Spread,
            WorkerNeed::Ranged(order) => input.workers_are_in_order(&self.order(input, order)?),
            WorkerNeed::Grid(_) => false,
            WorkerNeed::Custom(custom) => {
                input.is_placed_by(&custom.distribution, &self.order(input, &custom.keys)?)
            }
        };
        let streams_fit = match &need.streams {
            StreamNeed::Any => true,
            StreamNeed::One => input.streams == Streams::One,
            StreamNeed::Fixed => input.streams == Streams::Fixed,
            StreamNeed::Clustered(keys) => input.streams_cluster(&self.vars(input, keys)?),
            StreamNeed::Hashed(hashing) => is_hashed(&input.stream, hashing)?,
        };
        let (grouped, sorted) =
            (self.vars(input, &need.grouped)?, self.order(input, &need.sorted)?);
        // In a cluster of one stream, only a union gives several.
        let is_lone_stream = cluster.streams == 1 && input.streams == Streams::One;
        let fault = if !workers_fit && input.reach == Reach::Replicated {
            "its input is replicated, so each row would count once per worker"
        } else if !workers_fit && cluster.workers > 1 {
            "its input's rows are on the wrong workers"
        } else if !streams_fit && !is_lone_stream {
            "its input's rows are in the wrong streams"
        } else if !input.is_arranged(&grouped, &sorted) {
            "its input's rows are in the wrong order"
        } else {
            return Ok(());
        };
        let need = Names::of(self.plan).need(need);
        Err(self
            .refuse(format!("{fault}\n  need: {need}\n  have: {}", self.have_of(position, input))))
    }

    /// What an input has, and the node that gives it, for a message.
    pub fn have_of(&self, position: usize, input: &Rows) -> String {
        let have = Names::of(self.plan).have(&input.have());
        let source = self.node.source().map(|source| &self.plan.fragments[source].root);
        match self.node.inputs.get(position).or(source) {
            Some(giver) => format!("{have}, from {}", self.describe(giver)),
            None => have,
        }
    }
}

/// One stream of one worker, in this order.
pub(super) fn serial(order: &[SortKey]) -> Need {
    Need::new(WorkerNeed::Single, StreamNeed::One).sorted_by(order)
}

/// Rows that agree on `keys` share a stream of a worker. Without keys, only one stream may run.
pub(super) fn together(keys: &[ColumnId]) -> Need {
    if keys.is_empty() { serial(&[]) } else { Need::clustered(keys) }
}

/// The need of an operator that can also run on every copy of replicated rows.
pub(super) fn or_on_each_copy(need: Need, input: &Rows) -> Need {
    match input.reach {
        Reach::Replicated => Need { workers: WorkerNeed::Replicated, ..need },
        _ => need,
    }
}
