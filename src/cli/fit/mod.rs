//! Fits the cost model's prices to the CPU time that each node of some plans takes.

mod solve;

use self::solve::{Sample, loss, solve};
use super::input::Workload;
use super::result::Discard;
use crate::cost::CostWeights;
use crate::engine::{Engine, RunReport};
use crate::format::counted;
use crate::notice::note;
use crate::plan::{DistributedPlan, Operator, PlanNode};
use crate::{Error, Optimizer, Result};

/// Queries on TPC-H's tables that use each price in several proportions. None is in any suite.
pub(super) const PROBES: &str = include_str!("probes.sql");

/// Beside the cheapest. The fit must know the plans that lose, too.
const SAMPLED_PLANS: usize = 3;
/// A sampled plan that costs more times the cheapest is not worth the wait.
const DEAREST: f64 = 8.0;
/// Cost is not linear in the cache's size, so each of these is tried.
const CACHE_MIB: [f64; 7] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0];

/// A first guess at the time that no node has, as a share of the nodes' time: that of the scheduler,
/// and of freeing memory. It is fitted as one more price, or it would pass for that of stages.
const OVERHEAD: f64 = 0.05;

pub(super) type Run = (DistributedPlan, RunReport);

/// Runs several plans of each query.
pub(super) fn measure(workload: &Workload, engine: &Engine) -> Result<Vec<Run>> {
    workload.check(&workload.settings)?;
    let mut runs = Vec::new();
    for (number, query) in (1..).zip(&workload.queries) {
        note(format_args!("[{number}/{}] {}", workload.queries.len(), query.name));
        let mut run_plans = || {
            let logical = workload.logical(query)?;
            let optimizer = workload.optimizer(&workload.settings, query, &logical)?;
            let cheapest = optimizer.optimize(&logical)?;
            let mut plans = optimizer.sample(&logical, SAMPLED_PLANS, 0)?;
            let least = cheapest.cost.total();
            plans.retain(|it| it.cost.total() != least && it.cost.total() < DEAREST * least);
            [cheapest].into_iter().chain(plans).try_for_each(|plan| {
                let run = |mut plan| engine.run(&mut plan, &mut Discard).map(|it| (plan, it));
                // Cold caches and a busy machine only ever add time.
                let (first, second) = (run(plan.clone())?, run(plan)?);
                runs.push(if first.1.cpu_ms < second.1.cpu_ms { first } else { second });
                Ok::<_, Error>(())
            })
        };
        run_plans().map_err(|error| error.at(&query.name))?;
    }
    Ok(runs)
}

/// `given`, with the prices that the runs show and the size of the cache.
pub(super) fn fit(runs: &[Run], given: &CostWeights) -> Result<CostWeights> {
    let mut best: Option<(f64, CostWeights, Vec<f64>)> = None;
    for cache_mib in CACHE_MIB {
        let mut weights = CostWeights { cache_mib, ..given.clone() };
        let optimizer = Optimizer::builder().plan_version(2).weights(weights.clone()).build()?;
        let (names, mut start): (Vec<_>, Vec<_>) =
            CostWeights::default().prices_mut().map(|(name, price)| (name, *price)).unzip();
        start.push(OVERHEAD);
        let mut samples = Vec::new();
        let mut ends = vec![0];
        for run in runs {
            samples.extend(samples_of(run, &optimizer, &names)?);
            ends.push(samples.len());
        }
        let prices = solve(&samples, &start);
        for (at, (_, price)) in weights.prices_mut().enumerate() {
            if samples.iter().flat_map(|sample| &sample.amounts).any(|(used, _)| *used == at) {
                *price = rounded(prices[at]);
            }
        }
        let errors = ends.windows(2).zip(runs).map(|(ends, (_, report))| {
            let nanos: f64 = samples[ends[0]..ends[1]].iter().map(|it| it.predicted(&prices)).sum();
            super::bench::q_error(nanos, report.cpu_ms * 1e6)
        });
        let loss = loss(&samples, &prices);
        if best.as_ref().is_none_or(|(least, ..)| loss < *least) {
            best = Some((loss, weights, errors.collect()));
        }
    }
    let (_, weights, errors) = best.expect("there are sizes to try");
    let [median, p90, max] =
        [0.5, 0.9, 1.0].map(|share| super::bench::quantile(&errors, share).unwrap_or(1.0));
    note(format_args!(
        "Q-error of the fitted CPU time over {}: median {median:.2}, 90th percentile {p90:.2}, worst {max:.2}.",
        counted(runs.len(), "plan")
    ));
    Ok(weights)
}

/// One for each node, but only one for all remote exchanges. It takes the time that no node has too,
/// which goes to setting up their stages and to their sockets.
fn samples_of((plan, report): &Run, optimizer: &Optimizer, names: &[&str]) -> Result<Vec<Sample>> {
    let mut moving = Sample { amounts: Vec::new(), nanos: report.cpu_ms * 1e6 };
    let mut nodes = Vec::from_iter(plan.nodes());
    nodes.sort_by_key(|node| node.id);
    let mut samples = Vec::new();
    for (PlanNode { id, operator, .. }, features) in
        nodes.iter().zip(optimizer.cost_features(plan)?)
    {
        let position = |name| names.iter().position(|known| *known == name);
        let amounts = features.amounts.iter().filter_map(|it| Some((position(it.0)?, it.1)));
        if matches!(operator, Operator::Exchange(exchange) if exchange.source.is_some()) {
            moving.amounts.extend(amounts);
            continue;
        }
        let nanos = features.cpu.unwrap_or_default().as_nanos() as f64;
        moving.nanos -= nanos;
        // How much a scan has read is known only if that is all.
        if report.exhausted.contains(id) || operator.as_scan().is_none() {
            samples.push(Sample { amounts: amounts.collect(), nanos });
        }
    }
    moving.amounts.push((names.len(), report.cpu_ms * 1e6 - moving.nanos));
    samples.push(Sample { nanos: moving.nanos.max(0.0), ..moving });
    Ok(samples)
}

/// To two digits, which is all that a fit repeats.
fn rounded(price: f64) -> f64 {
    format!("{price:.1e}").parse().unwrap_or(price)
}
