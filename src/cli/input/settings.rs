//! Everything but the query and its tables that decides a plan.

use serde::{Deserialize, Serialize};

use super::options::Feature;
use super::{Hooks, Planner, Planning, RowCount, RowCountFile, RuleOptions, Tuning, weights};
use crate::cli::usage;
use crate::cost::CostWeights;
use crate::plan::{Cluster, DistributedPlan};
use crate::rule::RuleSet;
use crate::{Optimizer, OptimizerBuilder, Result};

/// The options, with the contents of the files that they name, so that it can be recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub workers: u32,
    pub streams: u32,
    pub strategy: Planner,
    pub rule_files: Vec<RuleFile>,
    pub disabled_rules: Vec<String>,
    pub pin: Vec<String>,
    pub forbid: Vec<String>,
    pub weights: CostWeights,
    pub row_counts: Vec<RowCount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate_noise: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_seed: Option<u64>,
    pub random_costs: Option<u64>,
    #[serde(skip_serializing_if = "crate::json::omitted")]
    pub no_calendar_estimate: bool,
    /// A recording that names none was made when there was only one.
    #[serde(default = "first_version")]
    pub plan_version: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Feature>,
    /// The network's weight where a file of weights has none.
    #[serde(skip)]
    pub link_gbit: Option<f64>,
    /// It changes only the run, and not the plan that is recorded.
    #[serde(skip)]
    pub adaptive: bool,
    #[serde(skip)]
    pub hooks: Hooks,
}

fn first_version() -> u32 {
    1
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleFile {
    pub file: String,
    pub text: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workers: Cluster::DEFAULT.workers,
            streams: Cluster::DEFAULT.streams,
            strategy: Planner::Cost,
            rule_files: Vec::new(),
            disabled_rules: Vec::new(),
            pin: Vec::new(),
            forbid: Vec::new(),
            weights: CostWeights::default(),
            row_counts: Vec::new(),
            estimate_noise: None,
            noise_seed: None,
            random_costs: None,
            no_calendar_estimate: false,
            plan_version: DistributedPlan::LATEST_VERSION,
            without: Vec::new(),
            link_gbit: None,
            adaptive: false,
            hooks: Hooks::default(),
        }
    }
}

impl Settings {
    /// These settings, with the options that were given laid over them.
    pub fn with(mut self, options: &Planning) -> Result<Self> {
        self.workers = options.workers.unwrap_or(self.workers);
        self.streams = options.streams.unwrap_or(self.streams);
        self.link_gbit = options.link_gbit;
        self.link_gbit.inspect(|gbit| self.weights.network_gbit_per_second = *gbit);
        self.hooked(&options.hooks).tuned(&options.tuning)
    }

    /// The same for the options of a variant, which keeps the link of its run.
    pub fn varied(mut self, options: &Planning) -> Result<Self> {
        self.workers = options.workers.unwrap_or(self.workers);
        self.streams = options.streams.unwrap_or(self.streams);
        self.hooked(&options.hooks).tuned(&options.tuning)
    }

    fn hooked(mut self, hooks: &Hooks) -> Self {
        let Hooks { estimator, batch_estimator, cost_model, rules } = hooks.clone();
        if estimator.is_some() || batch_estimator.is_some() {
            (self.hooks.estimator, self.hooks.batch_estimator) = (estimator, batch_estimator);
        }
        self.hooks.cost_model = cost_model.or(self.hooks.cost_model);
        let files = (1..).zip(rules);
        let files =
            files.map(|(number, text)| RuleFile { file: format!("rule text {number}"), text });
        self.rule_files.extend(files);
        self
    }

    fn tuned(mut self, options: &Tuning) -> Result<Self> {
        self.strategy = match options.strategy[..] {
            [] => self.strategy,
            [strategy] => strategy,
            _ => return Err(usage("--strategy takes one name here; only `bench` takes a list")),
        };
        self.pin.extend_from_slice(&options.pin);
        self.forbid.extend_from_slice(&options.forbid);
        if let Some(path) = &options.weights {
            self.weights = weights::read(path, self.link_gbit)?;
        }
        for (name, value) in &options.weight {
            self.weights = weights::with(&self.weights, name, *value)?;
        }
        if let Some(path) = &options.row_counts {
            self.row_counts.extend(RowCountFile::read(path)?.counts);
        }
        self.row_counts.extend(options.set_rows.iter().chain(&options.scale_rows).cloned());
        self.estimate_noise = options.estimate_noise.or(self.estimate_noise);
        self.noise_seed = options.noise_seed.or(self.noise_seed);
        self.random_costs = options.random_costs.or(self.random_costs);
        self.no_calendar_estimate |= options.no_calendar_estimate;
        self.adaptive |= options.adaptive;
        self.plan_version = options.plan_version.unwrap_or(self.plan_version);
        self.without.extend_from_slice(&options.without);
        self.with_rules(&options.rules)
    }

    pub fn with_rules(mut self, options: &RuleOptions) -> Result<Self> {
        for path in &options.rules {
            let files =
                if path.is_dir() { super::files_in(path, "rules")? } else { vec![path.clone()] };
            if files.is_empty() {
                return Err(usage(format!("{} holds no *.rules file", path.display())));
            }
            for path in files {
                let (file, text) = (path.display().to_string(), super::read(&path)?);
                self.rule_files.push(RuleFile { file, text });
            }
        }
        self.disabled_rules.extend_from_slice(&options.disable_rule);
        Ok(self)
    }

    pub fn cluster(&self) -> Cluster {
        Cluster { workers: self.workers, streams: self.streams }
    }

    pub fn rule_set(&self) -> Result<RuleSet> {
        let mut rules = RuleSet::built_in();
        self.rule_files.iter().try_for_each(|added| rules.add(&added.file, &added.text))?;
        self.disabled_rules.iter().try_for_each(|name| rules.disable(name))?;
        Ok(rules)
    }

    /// The optimizer, with every row count in force. See [`super::Workload::optimizer`].
    pub fn optimizer(&self) -> Result<Optimizer> {
        self.hooks.attach(self.builder()?, &self.weights).build()
    }

    /// The same without its hooks, and unchecked.
    pub fn builder(&self) -> Result<OptimizerBuilder> {
        let strategy = self.strategy.strategy().ok_or_else(|| {
            usage("--strategy datafusion makes no plan of ours, so only `run` and `bench` take it")
        })?;
        let mut builder = Optimizer::builder()
            .workers(self.workers)
            .streams(self.streams)
            .strategy(strategy)
            .plan_version(self.plan_version)
            .rules(self.rule_set()?)
            .calendar_estimate(!self.no_calendar_estimate)
            .weights(self.weights.clone());
        builder = self.without.iter().fold(builder, |builder, it| builder.without(it.capability()));
        builder = self.pin.iter().fold(builder, |builder, choice| builder.pin(choice));
        builder = self.forbid.iter().fold(builder, |builder, choice| builder.forbid(choice));
        builder = self.row_counts.iter().fold(builder, |builder, count| count.apply(builder));
        if let Some(factor) = self.estimate_noise {
            builder = builder.estimate_noise(factor, self.noise_seed.unwrap_or(0));
        }
        if let Some(seed) = self.random_costs {
            builder = builder.random_costs(seed);
        }
        Ok(builder)
    }

    /// Whether any setting steers our search, other than by what things cost.
    pub fn steers_search(&self) -> bool {
        let lists = [&self.disabled_rules, &self.pin, &self.forbid];
        lists.iter().any(|list| !list.is_empty())
            || !self.rule_files.is_empty()
            || self.random_costs.is_some()
    }
}
