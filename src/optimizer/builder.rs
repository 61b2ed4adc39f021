//! The optimizer's settings, and their check.

use std::sync::Arc;

use super::Optimizer;
use super::settings::{Settings, Strategy};
use crate::cost::{CostModel, CostWeights};
use crate::format::counted;
use crate::host::{Capability, Lacks, RowEstimator, Supplied};
use crate::optimizer::greedy;
use crate::optimizer::groups::{Effect, RowCount};
use crate::optimizer::hints::Choice;
use crate::optimizer::settings::Noise;
use crate::plan::{Cluster, DistributedPlan, JoinKind, OperatorKind, Promise};
use crate::rule::RuleSet;
use crate::{Error, ErrorKind, Result};

/// The settings of an [`Optimizer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OptimizerBuilder {
    settings: Settings,
    rules: Option<RuleSet>,
    plan_version: Option<u32>,
    /// Each with whether it is pinned, and not forbidden.
    choices: Vec<(String, bool)>,
}

impl Default for OptimizerBuilder {
    fn default() -> Self {
        let settings = Settings {
            cluster: Cluster::DEFAULT,
            strategy: Strategy::default(),
            weights: CostWeights::default(),
            model: None,
            estimator: None,
            lacks: Lacks::default(),
            waived: Vec::new(),
            noise: None,
            row_counts: Vec::new(),
            readings: None,
            calendars: true,
            plan_version: 1,
        };
        Self { settings, rules: None, plan_version: None, choices: Vec::new() }
    }
}

impl OptimizerBuilder {
    /// How many workers the cluster has.
    pub fn workers(mut self, workers: u32) -> Self {
        self.settings.cluster.workers = workers;
        self
    }

    /// How many parallel streams each worker runs.
    pub fn streams(mut self, streams: u32) -> Self {
        self.settings.cluster.streams = streams;
        self
    }

    /// How plans are chosen.
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.settings.strategy = strategy;
        self
    }

    /// The rules to apply in place of the built-in ones.
    pub fn rules(self, rules: RuleSet) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// The prices of the cost model.
    pub fn weights(mut self, weights: CostWeights) -> Self {
        self.settings.weights = weights;
        self
    }

    /// A cost model to use in place of the built-in one and its weights.
    pub fn cost_model(mut self, model: impl CostModel + 'static) -> Self {
        self.settings.model = Some(Supplied(Arc::new(model)));
        self
    }

    /// An estimator that may correct each built-in estimate of rows.
    pub fn row_estimator(mut self, estimator: impl RowEstimator + 'static) -> Self {
        self.settings.estimator = Some(Supplied(Arc::new(estimator)));
        self
    }

    /// Lets plans use all that this version of them has. The default is 1, and 2 adds runtime
    /// filters, stage widths, trees, ranges, grids, sorted writes, own shares and a hashed top-N per
    /// partition. In it, the waits for stages that start together overlap.
    ///
    /// Name the number that your engine was written for.
    pub fn plan_version(self, version: u32) -> Self {
        Self { plan_version: Some(version), ..self }
    }

    /// Asks for the newest plans, which our own engine runs, unless a version has been named.
    #[cfg(feature = "execute")]
    pub(crate) fn for_own_engine(mut self) -> Self {
        self.plan_version.get_or_insert(DistributedPlan::LATEST_VERSION);
        self
    }

    /// Keeps out of all plans something that the engine cannot do.
    pub fn without(mut self, capability: Capability) -> Self {
        self.settings.lacks.add(capability);
        self
    }

    /// Keeps an operator out of all plans. Others take its place where they can, as a sort and a
    /// limit do for a top-N. A query that cannot do without it fails with [`ErrorKind::NoPlan`].
    pub fn without_operator(mut self, kind: OperatorKind) -> Self {
        match kind {
            OperatorKind::SharedScan => self.settings.lacks.add(Capability::SharedSubplans),
            OperatorKind::RuntimeFilter => self.settings.lacks.add(Capability::RuntimeFilters),
            _ => self.settings.lacks.add_operator(kind),
        }
        self
    }

    /// The same for a kind of join. Inner and left joins can stand in for all others.
    pub fn without_join(mut self, kind: JoinKind) -> Self {
        self.settings.lacks.add_join(kind);
        self
    }

    /// Says that the engine's operator does not keep what ours does, as a join that spills does not
    /// keep its probe side's order. Plans then sort or move rows after it, and are verified so.
    pub fn without_promise(mut self, kind: OperatorKind, promise: Promise) -> Self {
        if !self.settings.lacks.promise(kind, promise) {
            self.settings.lacks.add_promise(kind, promise);
            self.settings.waived.push((kind, promise));
        }
        // The source of a filter is stored after the search, which would not know of that scan.
        if kind == OperatorKind::SharedScan {
            self.settings.lacks.add(Capability::RuntimeFilters);
        }
        self
    }

    /// Replaces costs by seeded noise, so that plans that would lose are chosen.
    pub fn random_costs(mut self, seed: u64) -> Self {
        self.settings.noise = Some(Noise { seed, spread: None });
        self
    }

    /// Forces a choice: `broadcast orders`, `hash a, b`, `split`, `join ((a b) c)`,
    /// `filter lineitem`, `width 8 lineitem` or `rule NAME`.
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
    ///
    /// `lineitem#2` is the second use of an alias, and `lineitem` alone is each. In place of a table
    /// may stand an operator with the tables below it, such as `having(lineitem#2)`, `group(a,b)`
    /// or, beside the tables whose rows it keeps, `semi(a)`.
    pub fn set_rows(self, tables: &[impl AsRef<str>], rows: f64) -> Self {
        self.row_count(tables, rows, Effect::Set)
    }

    /// Multiplies the estimate that [`Self::set_rows`] would replace.
    pub fn scale_rows(self, tables: &[impl AsRef<str>], factor: f64) -> Self {
        self.row_count(tables, factor, Effect::Scale)
    }

    /// [`Self::set_rows`] for a true count, which need not keep its subplan from being merged.
    #[cfg(feature = "cli")]
    pub(crate) fn true_rows(self, tables: &[String], rows: f64) -> Self {
        self.row_count(tables, rows, Effect::Inform)
    }

    /// Multiplies the rows of each subplan but a whole table by a number from `1 / factor` to
    /// `factor`, after any row counts. The seed and the subplan decide it, and errors compound.
    pub fn estimate_noise(self, factor: f64, seed: u64) -> Self {
        self.row_count(&[""; 0], factor.max(factor.recip()), Effect::Disturb(seed))
    }

    /// Whether a filter on a table with a row for each day is taken to ask about the days that have
    /// facts. It is by default.
    pub fn calendar_estimate(mut self, is_on: bool) -> Self {
        self.settings.calendars = is_on;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If a number is out of range, a choice is malformed, or the strategy cannot obey a setting.
    pub fn build(self) -> Result<Optimizer> {
        let Self { mut settings, rules, plan_version, choices } = self;
        let usage = |message: String| Error::new(ErrorKind::Usage, message);
        settings.cluster.check().map_err(usage)?;
        if settings.lacks.contains(Capability::LocalExchanges) {
            settings.cluster.streams = 1;
        }
        let (version, latest) = (plan_version.unwrap_or(1), DistributedPlan::LATEST_VERSION);
        if !(1..=latest).contains(&version) {
            return Err(usage(format!(
                "the plan version must be from 1 to {latest}, not {version}"
            )));
        }
        settings.plan_version = version;
        if version < 2 {
            use Capability::{GridExchanges, ProbeFilters, RangeExchanges, StageWidths};
            let later = [ProbeFilters, StageWidths, RangeExchanges, GridExchanges];
            later.into_iter().for_each(|capability| settings.lacks.add(capability));
        }
        if settings.lacks.contains(Capability::StageWidths) {
            settings.lacks.add(Capability::ExchangeTrees);
        }
        if version < 2 || settings.lacks.contains(Capability::SharedSubplans) {
            settings.lacks.add(Capability::RuntimeFilters);
        }
        settings.weights.check()?;
        let is_wrong = |count: &&RowCount| !(0.0..f64::INFINITY).contains(&count.value);
        if let Some(RowCount { tables, value, .. }) = settings.row_counts.iter().find(is_wrong) {
            let tables = if tables.is_empty() { "noise".into() } else { tables.join(", ") };
            return Err(usage(format!(
                "the row count for {tables} is {value}, and must be 0 or more"
            )));
        }
        let is_greedy = settings.strategy == Strategy::Greedy;
        if is_greedy && (settings.noise.is_some() || !choices.is_empty()) {
            let cause = "the greedy strategy weighs no alternatives";
            return Err(usage(format!("{cause}, so it takes no pins, bans or random costs")));
        }
        if is_greedy && settings.lacks.any_operator() {
            return Err(usage("the greedy strategy needs every operator and kind of join".into()));
        }
        if settings.waived.iter().any(|(kind, _)| *kind == OperatorKind::Sort) {
            return Err(usage("a sort must keep each row's stream, and give its order".into()));
        }
        let choices = choices.iter().map(|(text, is_pinned)| Choice::parse(text, *is_pinned));
        let choices: Vec<Choice> = choices.collect::<Result<_>>()?;
        for choice in &choices {
            match choice.width() {
                Some(_) if !settings.has_widths() => {
                    return Err(choice.fault("stage widths are switched off, as in plan version 1"));
                }
                Some((tasks, _)) if tasks > settings.cluster.workers => {
                    let workers = counted(settings.cluster.workers, "worker");
                    return Err(choice.fault(&format!("the cluster has only {workers}")));
                }
                _ => {}
            }
        }
        let rules = rules.unwrap_or_else(RuleSet::built_in).index(|rule| match is_greedy {
            true => greedy::RULES.contains(&&*rule.name),
            false => rule.suits(settings.lacks, version),
        });
        Ok(Optimizer { settings, rules, choices })
    }

    fn row_count(mut self, tables: &[impl AsRef<str>], value: f64, effect: Effect) -> Self {
        let tables = tables.iter().map(|table| table.as_ref().into()).collect();
        self.settings.row_counts.push(RowCount { tables, value, effect });
        self
    }
}
