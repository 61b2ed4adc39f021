//! Takes the measurements of one query.
//!
//! Every contender is warmed up once, and they then take turns, so that a slow spell of the machine
//! falls on all of them. No repeat reuses another's work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use super::answer::{Answer, Freedom};
use super::known::{Expected, Rows, answer_file};
use super::report::{Alternative, Entry, NodeRows, Samples, SearchCounts};
use super::statistics::{median, q_error, rank_correlation};
use crate::cli::input::{Planner, Query, RowCount, Settings, Workload};
use crate::cli::result::Discard;
use crate::cli::shape::{Shape, estimated_rows_moved, exchanges};
use crate::cli::{failure, panic_error};
use crate::engine::{BaselineReport, Engine, RunReport, Sink};
use crate::plan::{DistributedPlan, LogicalPlan, PlanNode, Scope};
use crate::{ErrorKind, Optimizer, Result};

/// A strategy with its settings.
pub(crate) struct Contender {
    pub variant: Option<String>,
    pub settings: Settings,
    /// The queries on its own tables, if it has other tables than the run.
    pub workload: Option<Workload>,
    /// Its own workers, if it has another cluster than the run.
    pub engine: Option<Engine>,
}

impl Contender {
    pub fn label(&self) -> String {
        self.variant.clone().unwrap_or_else(|| self.settings.strategy.name())
    }

    /// Whether it chooses among alternatives, so that they can be sampled.
    pub fn weighs_plans(&self) -> bool {
        matches!(self.settings.strategy, Planner::Cost | Planner::Exhaustive)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bench<'a> {
    pub workload: &'a Workload,
    pub contenders: &'a [Contender],
    /// Needed to execute, and for DataFusion's planner.
    pub engine: Option<&'a Engine>,
    pub execute: bool,
    pub compare_rows: bool,
    pub repeat: u32,
    pub timeout: Option<Duration>,
    /// How many other plans to run, and their seed.
    pub sample: Option<(usize, u64)>,
    /// The folders to write each result to, and to compare it with.
    pub save_rows: Option<&'a Path>,
    pub answers: Option<&'a Path>,
    /// The row counts under which to cost each plan again.
    pub truth: Option<&'a [RowCount]>,
}

/// One contender's work on one query. After an error it takes no further part.
struct Trial {
    entry: Entry,
    /// DataFusion's planner has none.
    planned: Option<Planned>,
}

struct Planned {
    optimizer: Optimizer,
    logical: LogicalPlan,
    plan: DistributedPlan,
    is_adaptive: bool,
}

/// A plan of ours to run, with the optimizer that may change it on the way.
type Ours<'a> = (&'a DistributedPlan, Option<&'a Optimizer>);

impl Planned {
    fn ours(&self) -> Ours<'_> {
        (&self.plan, self.is_adaptive.then_some(&self.optimizer))
    }
}

/// The rows of the first run, which all others must give too.
struct Reference {
    label: String,
    answer: Answer,
    freedom: Freedom,
}

impl Bench<'_> {
    /// An entry per contender.
    pub fn measure(&self, query: &Query) -> Vec<Entry> {
        let seats = Vec::from_iter(self.contenders.iter().map(|it| self.seat(it, query)));
        let begun =
            seats.iter().zip(self.contenders).map(|((own, query), it)| own.begin(query, it));
        let mut trials = Vec::from_iter(begun);
        self.take_turns(&mut trials, |at, trial| seats[at].0.time_planning(seats[at].1, trial));
        if self.execute {
            let mut shared = None;
            for (at, (trial, (own, query))) in trials.iter_mut().zip(&seats).enumerate() {
                let is_apart = self.contenders[at].workload.is_some();
                trial.attempt(|trial| {
                    let reference = if is_apart { &mut None } else { &mut shared };
                    let plan = trial.planned.as_ref().map(Planned::ours);
                    own.warm_up(query, plan, trial.entry.label(), reference)?;
                    trial.entry.matches_answer = own.expected(query).is_some();
                    Ok(())
                });
            }
            self.take_turns(&mut trials, |at, trial| {
                seats[at].0.time_execution(seats[at].1, trial)
            });
            if let Some(at) = self.contenders.iter().position(Contender::weighs_plans) {
                let (own, query) = &seats[at];
                let mut reference = shared.filter(|_| self.contenders[at].workload.is_none());
                trials[at].attempt(|trial| own.rank_alternatives(query, trial, &mut reference));
            }
        }
        trials.into_iter().map(Trial::into_entry).collect()
    }

    /// This benchmark and the query, on a contender's own tables and workers.
    fn seat<'s>(&'s self, contender: &'s Contender, query: &'s Query) -> (Bench<'s>, &'s Query) {
        let bench = Bench { engine: contender.engine.as_ref().or(self.engine), ..*self };
        let Some(workload) = &contender.workload else { return (bench, query) };
        let own = workload.queries.iter().find(|own| own.name == query.name).unwrap_or(query);
        (Bench { workload, save_rows: None, answers: None, truth: None, ..bench }, own)
    }

    fn expected(&self, query: &Query) -> Option<Expected> {
        let file = self.answers.map(|folder| answer_file(folder, query)).filter(|it| it.exists());
        file.map(Expected::File).or(query.answer.filter(|_| self.compare_rows).map(Expected::Given))
    }

    /// A plan's cost under the true rows, and its regret beside the plan that those lead to. Both
    /// are costed along their own trees, so that they compare.
    fn true_cost(
        &self,
        query: &Query,
        settings: &Settings,
        (logical, plan): (&LogicalPlan, &DistributedPlan),
    ) -> Result<Option<(f64, f64)>> {
        let Some(truth) = self.truth else { return Ok(None) };
        let settings =
            Settings { row_counts: truth.into(), estimate_noise: None, ..settings.clone() };
        let judge = self.workload.optimizer(&settings, query, logical)?;
        let best = judge.cost_for(logical, &self.optimize_in_time(&judge, logical)?)?;
        let own = judge.cost_for(logical, plan)?;
        Ok(Some((own, if own > best { own / best } else { 1.0 })))
    }

    fn begin(&self, query: &Query, contender: &Contender) -> Trial {
        let entry = Entry {
            name: query.name.clone(),
            strategy: contender.settings.strategy.name(),
            variant: contender.variant.clone(),
            ..Entry::default()
        };
        let mut trial = Trial { entry, planned: None };
        trial.attempt(|Trial { entry, planned }| {
            if contender.settings.strategy == Planner::Datafusion {
                let report = self.baseline(query, None)?;
                entry.remote_exchanges = Some(report.remote_exchanges);
                entry.local_exchanges = Some(report.local_exchanges);
                entry.complete = true;
                return Ok(());
            }
            let logical = self.workload.logical(query)?;
            let optimizer = self.workload.optimizer(&contender.settings, query, &logical)?;
            let plan = self.optimize_in_time(&optimizer, &logical)?;
            describe(&plan, entry);
            let judged = self.true_cost(query, &contender.settings, (&logical, &plan));
            (entry.true_cost, entry.cost_regret) = judged.map_err(|it| it.at("true cost"))?.unzip();
            *planned = Some(Planned {
                optimizer,
                logical,
                plan,
                is_adaptive: contender.settings.adaptive,
            });
            Ok(())
        });
        trial
    }

    fn optimize_in_time(
        &self,
        optimizer: &Optimizer,
        plan: &LogicalPlan,
    ) -> Result<DistributedPlan> {
        let Some(timeout) = self.timeout else { return optimizer.optimize(plan) };
        let start = Instant::now();
        optimizer.optimize_unless(plan, || start.elapsed() > timeout).map_err(|error| {
            let seconds = timeout.as_secs_f64();
            let late = || failure(format!("the search ran past its limit of {seconds} seconds"));
            if error.kind() == ErrorKind::Cancelled { late() } else { error }
        })
    }

    fn take_turns(&self, trials: &mut [Trial], step: impl Fn(usize, &mut Trial) -> Result<()>) {
        for round in 0..self.repeat as usize {
            for turn in 0..trials.len() {
                let at = (round + turn) % trials.len();
                trials[at].attempt(|trial| step(at, trial));
            }
        }
    }

    fn time_planning(&self, query: &Query, trial: &mut Trial) -> Result<()> {
        let (frontend_us, optimize_us) = match &trial.planned {
            Some(planned) => {
                let (logical, frontend_us) = timed(|| self.workload.logical(query))?;
                (frontend_us, timed(|| planned.optimizer.search(&logical, None))?.1)
            }
            None => self.baseline(query, None).map(|r| (r.frontend_us, r.optimize_us))?,
        };
        trial.entry.samples.frontend_us.push(frontend_us);
        trial.entry.samples.optimize_us.push(optimize_us);
        Ok(())
    }

    /// An untimed run, whose rows are checked against the known answer and the first such run's.
    fn warm_up(
        &self,
        query: &Query,
        plan: Option<Ours>,
        label: &str,
        reference: &mut Option<Reference>,
    ) -> Result<()> {
        let is_compared = self.compare_rows && (self.contenders.len() > 1 || self.sample.is_some());
        let (expected, target) =
            (self.expected(query), self.save_rows.filter(|_| reference.is_none()));
        let (mut answer, mut discard) = (Answer::default(), Discard);
        let sink: &mut dyn Sink = if is_compared { &mut answer } else { &mut discard };
        if expected.is_some() || target.is_some() {
            let mut rows = Rows::default();
            self.run(query, plan, &mut rows)?;
            target.iter().try_for_each(|folder| rows.save(&answer_file(folder, query)))?;
            if let Some(expected) = expected {
                rows.check(&expected, &Freedom::of(&self.workload.logical(query)?))?;
            }
            rows.replay(sink)?;
        } else {
            self.run(query, plan, sink)?;
        }
        if !is_compared && target.is_none() {
            return Ok(());
        }
        let Some(first) = reference else {
            let freedom = Freedom::of(&self.workload.logical(query)?);
            *reference = Some(Reference { label: label.into(), answer, freedom });
            return Ok(());
        };
        match answer.difference(&first.answer, &first.freedom) {
            Some(how) => Err(failure(format!("other rows than under {}: {how}", first.label))),
            None => Ok(()),
        }
    }

    fn time_execution(&self, query: &Query, Trial { entry, planned }: &mut Trial) -> Result<()> {
        let (report, ran) = self.run(query, planned.as_ref().map(Planned::ours), &mut Discard)?;
        entry.samples.execute_ms.push(report.execute_ms);
        entry.samples.cpu_ms.push(report.cpu_ms);
        (entry.rows_moved, entry.bytes_moved) = (Some(report.rows_moved), Some(report.bytes_moved));
        entry.wire_bytes = report.wire_bytes;
        if let Some(plan) = &ran {
            entry.replans.clone_from(&plan.search.replans);
            let measured = |node: &PlanNode| {
                let actual_rows = node.measured.as_ref()?.rows;
                let q_error = q_error(node.rows, actual_rows as f64);
                let rows = NodeRows { node: node.id, rows: node.rows, actual_rows, q_error };
                report.exhausted.contains(&node.id).then_some(rows)
            };
            let named = |name| plan.nodes().filter(move |node| node.operator.name() == name);
            entry.exchanges = exchanges(plan, Scope::Remote).filter_map(measured).collect();
            entry.scans = named("scan").filter_map(measured).collect();
            entry.joins = named("join").filter_map(measured).collect();
        }
        Ok(())
    }

    fn rank_alternatives(
        &self,
        query: &Query,
        Trial { entry, planned }: &mut Trial,
        reference: &mut Option<Reference>,
    ) -> Result<()> {
        let (Some((count, seed)), Some(planned)) = (self.sample, planned) else { return Ok(()) };
        let plans = planned.optimizer.sample(&planned.logical, count, seed)?;
        let mut runs: Vec<_> = plans.into_iter().map(|plan| (plan, Vec::new())).collect();
        for round in 0..=self.repeat {
            for (number, (plan, times)) in (1..).zip(&mut runs) {
                let outcome = match round {
                    0 => self.warm_up(query, Some((plan, None)), entry.label(), reference),
                    _ => self
                        .run(query, Some((plan, None)), &mut Discard)
                        .map(|run| times.push(run.0)),
                };
                outcome.map_err(|error| error.at(format_args!("sampled plan {number}")))?;
            }
        }
        let alternatives = runs.iter().filter_map(|(plan, times)| {
            let (fingerprint, cost) = (Shape::of(plan).fingerprint(), plan.cost.total());
            let typical =
                |time: fn(&RunReport) -> f64| median(&Vec::from_iter(times.iter().map(time)));
            let (execute_ms, cpu_ms) = (typical(|run| run.execute_ms)?, typical(|run| run.cpu_ms));
            Some(Alternative { fingerprint, cost, execute_ms, cpu_ms })
        });
        entry.alternatives = alternatives.collect();
        let Samples { execute_ms, cpu_ms, .. } = &entry.samples;
        (entry.rank_correlation, entry.regret) =
            judged(entry, execute_ms, |it| Some(it.execute_ms));
        (entry.cpu_rank_correlation, entry.cpu_regret) = judged(entry, cpu_ms, |it| it.cpu_ms);
        Ok(())
    }

    /// Runs our plan, or DataFusion's if there is none. Gives ours as it ran, too.
    fn run(
        &self,
        query: &Query,
        plan: Option<Ours>,
        sink: &mut dyn Sink,
    ) -> Result<(RunReport, Option<DistributedPlan>)> {
        let Some((plan, replanner)) = plan else {
            let report = self.baseline(query, Some(sink))?.run;
            return Ok((report.expect("it had a sink, so it ran"), None));
        };
        let mut plan = plan.clone();
        Ok((self.engine().run_with(&mut plan, replanner, sink)?, Some(plan)))
    }

    fn baseline(&self, query: &Query, sink: Option<&mut dyn Sink>) -> Result<BaselineReport> {
        self.engine().baseline(&query.sql()?, &self.workload.catalog, sink)
    }

    fn engine(&self) -> &Engine {
        self.engine.expect("a benchmark that needs an engine is given one")
    }
}

impl Trial {
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.entry.error.is_none() {
            self.entry.error = caught(|| step(self)).err().map(|error| error.to_string());
        }
    }

    fn into_entry(self) -> Entry {
        let mut entry = self.entry;
        entry.frontend_us = median(&entry.samples.frontend_us);
        entry.optimize_us = median(&entry.samples.optimize_us);
        entry.execute_ms = median(&entry.samples.execute_ms);
        entry.cpu_ms = median(&entry.samples.cpu_ms);
        entry
    }
}

/// The rank correlation of the sampled plans' cost with a time, and the chosen plan's regret by it.
fn judged(
    entry: &Entry,
    own_times: &[f64],
    time: fn(&Alternative) -> Option<f64>,
) -> (Option<f64>, Option<f64>) {
    let (costs, times): (Vec<_>, Vec<_>) =
        entry.alternatives.iter().filter_map(|plan| Some((plan.cost, time(plan)?))).unzip();
    // A second timing of the chosen plan is no rival of it, and took turns with those that are.
    let is_chosen = |plan: &&Alternative| {
        entry.fingerprint.as_ref() == Some(&plan.fingerprint) && entry.cost == Some(plan.cost)
    };
    let chosen = entry.alternatives.iter().find(is_chosen).map_or_else(|| median(own_times), time);
    let regret = chosen.map(|own| own / times.iter().copied().fold(own, f64::min));
    (rank_correlation(&costs, &times), regret)
}

fn describe(plan: &DistributedPlan, entry: &mut Entry) {
    entry.cost = Some(plan.cost.total());
    entry.remote_exchanges = Some(exchanges(plan, Scope::Remote).count());
    entry.local_exchanges = Some(exchanges(plan, Scope::Local).count());
    entry.complete = plan.search.is_complete();
    entry.estimated_rows_moved = Some(estimated_rows_moved(plan));
    entry.fingerprint = Some(Shape::of(plan).fingerprint());
    entry.search = Some(SearchCounts {
        groups: plan.search.groups,
        expressions: plan.search.expressions,
        goals: plan.search.goals,
        candidates: plan.search.candidates,
        budgets_met: plan.search.budgets_met.clone(),
    });
}

/// The result, and the microseconds that it took.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let result = work()?;
    Ok((result, start.elapsed().as_nanos() as f64 / 1000.0))
}

/// Turns a panic into an error, so that one query does not end its suite.
pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panic_error(&*panic)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regret_is_the_chosen_time_over_the_fastest() {
        let plan = |name: &str, cost, execute_ms| Alternative {
            fingerprint: name.into(),
            cost,
            execute_ms,
            cpu_ms: None,
        };
        let alternatives = vec![plan("a", 1.0, 30.0), plan("b", 2.0, 20.0), plan("c", 3.0, 40.0)];
        let judge = |chosen: &str, own| {
            let (fingerprint, alternatives) = (Some(chosen.into()), alternatives.clone());
            let entry = Entry { fingerprint, cost: Some(1.0), alternatives, ..Entry::default() };
            judged(&entry, &[own], |plan| Some(plan.execute_ms))
        };
        assert_eq!(judge("a", 99.0), (Some(0.5), Some(1.5)));
        assert_eq!([judge("z", 25.0).1, judge("z", 10.0).1], [Some(1.25), Some(1.0)]);
    }

    #[test]
    fn a_panic_fails_its_trial_and_ends_its_part() {
        let mut trial = Trial { entry: Entry::default(), planned: None };
        trial.attempt(|_| panic!("index {} out of range", 7));
        trial.attempt(|_| Err(failure("a later step")));
        assert!(trial.into_entry().error.unwrap().ends_with("index 7 out of range"));
    }
}
