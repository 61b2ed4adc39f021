//! The options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, ValueHint, value_parser};

use super::{Hooks, RowCount};
use crate::cost::CostWeights;
use crate::engine::storage::Declaration;
use crate::engine::{Engine, RunLimits};
use crate::host::Capability;
use crate::plan::Cluster;
use crate::{Result, Strategy};

#[derive(Args, Debug)]
#[group(required = true, multiple = false)]
pub(crate) struct Source {
    /// A file, `-` for standard input, or a built-in query such as tpch/q3
    #[arg(value_name = "QUERY")]
    pub path: Option<PathBuf>,
    /// The query's text
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    pub sql: Option<String>,
}

/// Rewords [`Source::path`] for a command that takes a suite.
pub(crate) fn as_suite(path: clap::Arg) -> clap::Arg {
    path.value_name("SUITE")
        .help("tpch, a folder of .sql files, a file, or a query such as tpch/q3")
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Data and cluster")]
pub(crate) struct Planning {
    /// The tables: tpch:SF, tpcds:SF, a folder of CSV or Parquet files, or a catalog in JSON
    #[arg(long, value_name = "SOURCE", value_hint = ValueHint::AnyPath)]
    pub data: Option<String>,
    #[command(flatten)]
    pub ddl: Ddl,
    /// Workers in the cluster [default: 4, or as many as --cluster names]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), allow_negative_numbers = true)]
    pub workers: Option<u32>,
    /// Parallel streams in each worker [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), allow_negative_numbers = true)]
    pub streams: Option<u32>,
    #[command(flatten)]
    pub tuning: Tuning,
    /// That of the [`Execution`].
    #[arg(skip)]
    pub link_gbit: Option<f64>,
    #[arg(skip)]
    pub hooks: Hooks,
}

#[derive(Args, Clone, Debug, PartialEq)]
pub(crate) struct Ddl {
    /// The tables' DDL, in place of the schema.sql of --data; alone, it is enough to plan
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
    /// Take the columns of CSV files in the order of the schema, whatever their headers say
    #[arg(long)]
    pub by_position: bool,
    /// See [`Declaration::added`].
    #[arg(skip)]
    pub added: Option<PathBuf>,
}

impl Ddl {
    pub fn declaration(&self) -> Declaration {
        let Self { schema, by_position, added } = self.clone();
        Declaration { schema, by_position, added }
    }
}

/// Parses options that are given as the value of another, quoted as for a shell.
pub(crate) fn nested_options<T: clap::Parser>(text: &str) -> Result<T, String> {
    parse_options(&shlex::split(text).ok_or("a quote is not closed")?)
}

/// Parses options that are not the process's own, so an error says nothing of its usage.
pub(crate) fn parse_options<T: clap::Parser>(words: &[String]) -> Result<T, String> {
    T::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        let cause = message.split("\n\nUsage:").next().unwrap_or_default();
        cause.trim_start_matches("error: ").trim_end().to_owned()
    })
}

/// What steers the choice of a plan on given data and a given cluster.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Choice of plan")]
pub(crate) struct Tuning {
    /// How plans are chosen; bench takes a list [default: cost]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub strategy: Vec<Planner>,
    #[command(flatten)]
    pub rules: RuleOptions,
    /// Force a choice, such as "broadcast orders", "hash a, b", "split", "join ((a b) c)", "filter lineitem" or "rule NAME"
    #[arg(long, value_name = "CHOICE")]
    pub pin: Vec<String>,
    /// Ban a choice; "broadcast" alone bans every broadcast
    #[arg(long, value_name = "CHOICE")]
    pub forbid: Vec<String>,
    /// Cost weights and the cluster's bandwidth, latency and memory, as `weights` prints them
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// Set one weight
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub weight: Vec<(String, f64)>,
    /// Row counts in place of estimates, as `count` prints them
    #[arg(long, value_name = "FILE")]
    pub row_counts: Option<PathBuf>,
    /// Set the rows of the join of these tables, as in orders,lineitem=5000, or of any subplan that `count --list` names
    #[arg(long, value_name = "TABLES=ROWS", value_parser = RowCount::parse_rows)]
    pub set_rows: Vec<RowCount>,
    /// Multiply the estimated rows of the join of these tables
    #[arg(long, value_name = "TABLES=FACTOR", value_parser = RowCount::parse_factor)]
    pub scale_rows: Vec<RowCount>,
    /// Multiply the rows of each subplan by a seeded number from 1/FACTOR to FACTOR
    #[arg(long, value_name = "FACTOR", value_parser = positive)]
    pub estimate_noise: Option<f64>,
    /// The seed of that noise [default: 0]
    #[arg(long, value_name = "S")]
    pub noise_seed: Option<u64>,
    /// Estimate a table with a row for each day like any other
    #[arg(long)]
    pub no_calendar_estimate: bool,
    /// Replace costs by seeded noise, to reach plans that would lose
    #[arg(long, value_name = "SEED")]
    pub random_costs: Option<u64>,
    /// When a plan runs, plan the rest again as its stages finish
    #[arg(long)]
    pub adaptive: bool,
    /// Keep plans within this version; 1 has no runtime filters, widths, ranges or grids [default: 2, and 1 for Substrait]
    #[arg(long, value_name = "N")]
    pub plan_version: Option<u32>,
    /// Plan for an engine that lacks these
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    pub without: Vec<Feature>,
}

/// What `--without` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Feature {
    /// Bloom filters and bitmaps between stages
    RuntimeFilters,
    /// A bitmap before a join's hash table
    ProbeFilters,
    /// Subplans that are computed once and read several times, as the sources of filters are
    SharedSubplans,
    /// Stages on more than one worker and fewer than all
    StageWidths,
    /// Gathers and broadcasts through a stage in between
    ExchangeTrees,
    /// Exchanges by ranges of an order
    RangeExchanges,
    /// Exchanges onto a grid, for cyclic joins
    GridExchanges,
}

impl Feature {
    pub fn capability(self) -> Capability {
        match self {
            Self::RuntimeFilters => Capability::RuntimeFilters,
            Self::ProbeFilters => Capability::ProbeFilters,
            Self::SharedSubplans => Capability::SharedSubplans,
            Self::StageWidths => Capability::StageWidths,
            Self::ExchangeTrees => Capability::ExchangeTrees,
            Self::RangeExchanges => Capability::RangeExchanges,
            Self::GridExchanges => Capability::GridExchanges,
        }
    }
}

#[derive(Args, Clone, Debug)]
pub(crate) struct RuleOptions {
    /// Add the *.rules files in a folder, or one file, to the built-in rules
    #[arg(long, value_name = "DIR")]
    pub rules: Vec<PathBuf>,
    /// Switch a rule off
    #[arg(long, value_name = "NAME")]
    pub disable_rule: Vec<String>,
}

/// What `--strategy` names: one of the optimizer's strategies, or the engine's own planner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Planner {
    /// The cheapest plan
    Cost,
    /// Presto's algorithm
    Greedy,
    /// The cheapest plan, found without pruning; for small queries
    Exhaustive,
    /// DataFusion's own planner; for run and bench
    Datafusion,
}

impl Planner {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn strategy(self) -> Option<Strategy> {
        match self {
            Self::Cost => Some(Strategy::Cost),
            Self::Greedy => Some(Strategy::Greedy),
            Self::Exhaustive => Some(Strategy::Exhaustive),
            Self::Datafusion => None,
        }
    }
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Execution")]
pub(crate) struct Execution {
    /// Run on these worker processes, and not on workers in this process
    #[arg(long, value_name = "URL,URL", value_delimiter = ',')]
    pub cluster: Vec<String>,
    /// Fail a run that takes longer; bench also fails a search that does
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub limits: Limits,
    /// Hold each worker's link to so many gigabits per second; also the network's weight, unless that is given
    #[arg(long, value_name = "N", value_parser = bandwidth, allow_negative_numbers = true)]
    pub link_gbit: Option<f64>,
    /// Set an option for --strategy datafusion, such as distributed.broadcast_joins=false
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub datafusion_option: Vec<(String, String)>,
}

#[derive(Args, Debug)]
pub(crate) struct Limits {
    /// The memory that a query may use on each worker, as in 512MiB or 2GB
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    pub memory_limit: Option<usize>,
}

impl Execution {
    pub fn engine(&self, cluster: Cluster) -> Result<Engine> {
        let limits = RunLimits {
            timeout: self.timeout,
            memory: self.limits.memory_limit,
            link_gbit: self.link_gbit,
        };
        let mut engine = Engine::new(cluster, &self.cluster, limits)?;
        engine.baseline_options.clone_from(&self.datafusion_option);
        Ok(engine)
    }

    /// Refuses options that nothing would read.
    pub fn check(&self, runs_datafusion: bool) -> Result<()> {
        match runs_datafusion || self.datafusion_option.is_empty() {
            true => Ok(()),
            false => Err(crate::cli::usage("--datafusion-option needs --strategy datafusion")),
        }
    }
}

impl Planning {
    /// Whether they say which the tables are.
    pub fn names_tables(&self) -> bool {
        self.data.is_some() || self.ddl.schema.is_some() || self.ddl.added.is_some()
    }

    /// These options, with as many workers as `--cluster` names unless `--workers` says otherwise,
    /// and with its link.
    pub fn on(mut self, execution: &Execution) -> Self {
        let named = u32::try_from(execution.cluster.len()).ok().filter(|count| *count > 0);
        self.workers = self.workers.or(named);
        self.link_gbit = execution.link_gbit;
        self
    }
}

fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Parses `NAME=NUMBER`.
pub(crate) fn assignment(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.rsplit_once('=').ok_or("it has no `=`")?;
    match value.trim().parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok((name.trim().to_owned(), number)),
        _ => Err(format!("`{value}` is not a number of 0 or more")),
    }
}

pub(crate) fn positive(text: &str) -> Result<f64, String> {
    let number = text.trim().parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number > 0.0);
    number.ok_or_else(|| format!("`{text}` is not a number above 0"))
}

fn bandwidth(text: &str) -> Result<f64, String> {
    let weights = CostWeights { network_gbit_per_second: positive(text)?, ..Default::default() };
    weights.check().map(|()| weights.network_gbit_per_second).map_err(|error| error.to_string())
}

fn seconds(text: &str) -> Result<Duration, String> {
    // A longer time could overflow the clock, and nobody waits for it.
    const YEAR: f64 = 365.0 * 86_400.0;
    Ok(Duration::from_secs_f64(positive(text.strip_suffix('s').unwrap_or(text))?.min(YEAR)))
}

fn bytes(text: &str) -> Result<usize, String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |rest| (rest, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let power = power.ok_or("the units are kB, MB, GB and TB, or KiB, MiB, GiB and TiB")?;
    Ok((positive(number)? * base.powi(power as i32)).ceil() as usize)
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_take_decimal_and_binary_units() {
        let sizes = ["100", "2kB", "1.5 MiB", "2g"].map(|size| super::bytes(size).unwrap());
        assert_eq!(sizes, [100, 2000, 1_572_864, 2_000_000_000]);
        assert!(["GB", "0", "-1MB", "3 parsecs"].iter().all(|size| super::bytes(size).is_err()));
    }
}
