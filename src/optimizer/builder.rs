//! The optimizer's settings, and their check.

use std::sync::Arc;

use super::{Optimizer, Strategy};
use crate::choice::Choice;
use crate::cost::{CostModel, CostWeights};
use crate::host::{Capability, Lacks, RowEstimator, Supplied};
use crate::memo::Noise;
use crate::plan::Cluster;
use crate::rule::RuleSet;
use crate::space::RowCount;
use crate::{Error, ErrorKind, Result, greedy};

const MAX_WORKERS: u32 = 1_000_000;
const MAX_STREAMS: u32 = 4_096;

/// The settings of an [`Optimizer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OptimizerBuilder {
    cluster: Cluster,
    strategy: Strategy,
    rules: Option<RuleSet>,
    weights: CostWeights,
    model: Option<Supplied<dyn CostModel>>,
    estimator: Option<Supplied<dyn RowEstimator>>,
    lacks: Lacks,
    noise: Option<Noise>,
    /// Each with whether it is pinned, and not forbidden.
    choices: Vec<(String, bool)>,
    row_counts: Vec<RowCount>,
}

impl Default for OptimizerBuilder {
    fn default() -> Self {
        Self {
            cluster: Cluster { workers: 4, streams: 4 },
            strategy: Strategy::default(),
            rules: None,
            weights: CostWeights::default(),
            model: None,
            estimator: None,
            lacks: Lacks::default(),
            noise: None,
            choices: Vec::new(),
            row_counts: Vec::new(),
        }
    }
}

impl OptimizerBuilder {
    /// How many workers the cluster has.
    pub fn workers(mut self, workers: u32) -> Self {
        self.cluster.workers = workers;
        self
    }

    /// How many parallel streams each worker runs.
    pub fn streams(mut self, streams: u32) -> Self {
        self.cluster.streams = streams;
        self
    }

    /// How plans are chosen.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// The rules to apply in place of the built-in ones.
    pub fn rules(self, rules: RuleSet) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// The prices of the cost model.
    pub fn weights(self, weights: CostWeights) -> Self {
        Self { weights, ..self }
    }

    /// A cost model to use in place of the built-in one and its weights.
    pub fn cost_model(self, model: impl CostModel + 'static) -> Self {
        Self { model: Some(Supplied(Arc::new(model))), ..self }
    }

    /// An estimator that may correct each built-in estimate of rows.
    pub fn row_estimator(self, estimator: impl RowEstimator + 'static) -> Self {
        Self { estimator: Some(Supplied(Arc::new(estimator))), ..self }
    }

    /// Keeps out of all plans something that the engine cannot do.
    pub fn without(mut self, capability: Capability) -> Self {
        self.lacks.add(capability);
        self
    }

    /// Replaces costs by seeded noise, so that plans that would lose are chosen.
    pub fn random_costs(self, seed: u64) -> Self {
        Self { noise: Some(Noise { seed, spread: None }), ..self }
    }

    /// Forces a choice: `broadcast orders`, `hash a, b`, `split`, `join ((a b) c)` or `rule NAME`.
    pub fn pin(mut self, choice: &str) -> Self {
        self.choices.push((choice.into(), true));
        self
    }

    /// Bans a choice, written as for [`Self::pin`].
    pub fn forbid(mut self, choice: &str) -> Self {
        self.choices.push((choice.into(), false));
        self
    }

    /// Sets the rows of the join of exactly these tables (by alias), with their filters.
    pub fn set_rows(self, tables: &[impl AsRef<str>], rows: f64) -> Self {
        self.row_count(tables, rows, false)
    }

    /// Multiplies the estimate that [`Self::set_rows`] would replace.
    pub fn scale_rows(self, tables: &[impl AsRef<str>], factor: f64) -> Self {
        self.row_count(tables, factor, true)
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If a number is out of range, a choice is malformed, or the strategy cannot obey a setting.
    pub fn build(self) -> Result<Optimizer> {
        let Self {
            mut cluster,
            strategy,
            rules,
            weights,
            model,
            estimator,
            lacks,
            noise,
            choices,
            row_counts,
        } = self;
        let usage = |message: String| Err(Error::new(ErrorKind::Usage, message));
        for (name, count, most) in
            [("workers", cluster.workers, MAX_WORKERS), ("streams", cluster.streams, MAX_STREAMS)]
        {
            if !(1..=most).contains(&count) {
                return usage(format!("{name} must be from 1 to {most}, not {count}"));
            }
        }
        if lacks.contains(Capability::LocalExchanges) {
            cluster.streams = 1;
        }
        weights.check()?;
        if let Some(count) =
            row_counts.iter().find(|count| !(0.0..f64::INFINITY).contains(&count.value))
        {
            let (tables, value) = (count.tables.join(", "), count.value);
            return usage(format!("the row count for {tables} is {value}, and must be 0 or more"));
        }
        let is_greedy = strategy == Strategy::Greedy;
        if is_greedy && (noise.is_some() || !choices.is_empty()) {
            return usage("the greedy strategy weighs no alternatives, so it takes no pins, bans or random costs".into());
        }
        let choices = choices.iter().map(|(text, is_pinned)| Choice::parse(text, *is_pinned));
        let choices = choices.collect::<Result<_>>()?;
        let rules = rules
            .unwrap_or_else(RuleSet::built_in)
            .index(|name| !is_greedy || greedy::RULES.contains(&name));
        Ok(Optimizer {
            cluster,
            strategy,
            rules,
            weights,
            model,
            estimator,
            lacks,
            noise,
            choices,
            row_counts,
        })
    }

    fn row_count(mut self, tables: &[impl AsRef<str>], value: f64, is_factor: bool) -> Self {
        let tables = tables.iter().map(|table| table.as_ref().into()).collect();
        self.row_counts.push(RowCount { tables, value, is_factor });
        self
    }
}
