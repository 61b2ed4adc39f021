//! The layouts of tables under which a workload costs least, with the optimizer as the judge.
//!
//! It is a local search. A query is planned once for each set of layouts of its own tables.

mod candidates;

use std::sync::Arc;

use candidates::Change;
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, Layout, Table};
use crate::cost::cardinality::table_rows;
use crate::optimizer::Optimizer;
use crate::plan::{LogicalPlan, Operator, PlanNode, Scope};
use crate::{Error, ErrorKind, Result};

/// The search ends once it has planned the workload this many times over.
const MAX_PLANNINGS: usize = 1_000;
/// A change must save this share of the cost, so that a tie keeps the layout that a table has.
const LEAST_GAIN: f64 = 1e-5;

/// What [`advise`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// The tables, in their best layouts.
    pub catalog: Catalog,
    /// The tables whose layouts have changed, with the one that saves most first.
    pub choices: Vec<LayoutChoice>,
    /// The workload on the tables as they were given.
    pub before: Totals,
    /// The workload on [`Self::catalog`].
    pub after: Totals,
    /// The bytes stored, over those of one copy of each table.
    pub copies: f64,
    /// How many times a query was planned.
    pub plannings: usize,
    /// Whether the search went on until no change helped.
    pub is_complete: bool,
}

/// One table's new layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayoutChoice {
    /// The table, in that layout.
    pub table: Arc<Table>,
    /// What the workload would lose if this table alone went back to the layout that it had.
    pub saves: Totals,
    /// The bytes of its further copies.
    pub extra_bytes: f64,
}

/// Estimates, summed over the queries.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// The cost of their plans, in microseconds.
    pub cost: f64,
    /// The rows that their tasks receive through remote exchanges.
    pub rows_moved: f64,
}

/// Finds a hash, range or replicated layout for each table of `catalog`, or leaves it as it is. Each
/// query comes with the optimizer that plans it, and all of those are for one cluster.
///
/// The tables together take at most `max_copies` times the bytes of one copy of each, so 1 allows
/// no replica. The result is a local optimum.
///
/// # Errors
/// If there is no query, one cannot be planned on the tables as they are, or `max_copies` is below 1.
pub fn advise(
    catalog: &Catalog,
    queries: &[(Optimizer, LogicalPlan)],
    max_copies: f64,
) -> Result<Advice> {
    let usage = |message: &str| Error::new(ErrorKind::Usage, message);
    if !(1.0..).contains(&max_copies) {
        return Err(usage("the limit on copies must be 1 or more"));
    }
    let (first, _) = queries.first().ok_or_else(|| usage("there is no query to advise on"))?;
    let workers = first.settings.cluster.workers;
    let mut judge = Judge::new(catalog, queries, workers, max_copies);
    let given: Design = vec![0; catalog.tables().len()];
    (0..queries.len()).try_for_each(|query| judge.plan(query, &given).map(drop))?;
    let changes = candidates::changes(catalog, queries.iter().map(|(_, query)| query), workers);
    let steps = Vec::from_iter(changes.into_iter().filter_map(|change| judge.step(change)));

    let mut start = given.clone();
    for table in 0..start.len() {
        if !judge.fits(&start) && judge.extra_bytes(table, 0) > 0.0 {
            start[table] = judge.version(table, Layout::Spread).unwrap_or(0);
        }
    }
    // Replicas compete for room, and neither order of taking them is always the better.
    let [one, other] = [true, false].map(|per_byte| judge.descend(start.clone(), &steps, per_byte));
    let best = if judge.totals(&other).cost < judge.totals(&one).cost { other } else { one };
    let best = judge.without_idle_changes(best, &start);
    Ok(judge.advice(&given, &best))
}

/// By table, one of its versions.
type Design = Vec<usize>;
/// Tables, each with its next version.
type Step = Vec<(usize, usize)>;

struct Judge<'a> {
    queries: &'a [(Optimizer, LogicalPlan)],
    /// By query, the tables that it reads.
    reads: Vec<Vec<usize>>,
    /// By table, itself in each layout that is tried. The first is the given one.
    versions: Vec<Vec<Arc<Table>>>,
    /// By table, the bytes of one copy.
    bytes: Vec<f64>,
    workers: f64,
    max_copies: f64,
    known: FxHashMap<(usize, Vec<usize>), Result<Totals>>,
}

impl<'a> Judge<'a> {
    fn new(
        catalog: &Catalog,
        queries: &'a [(Optimizer, LogicalPlan)],
        workers: u32,
        max_copies: f64,
    ) -> Self {
        let tables = catalog.tables();
        let reads = queries.iter().map(|(_, query)| {
            let scans = query.scans();
            let is_read = |at: &usize| scans.iter().any(|scan| scan.table.name == tables[*at].name);
            (0..tables.len()).filter(is_read).collect()
        });
        let bytes = tables.iter().map(|table| {
            let widths = table.columns.iter().map(|column| {
                column.statistics.width.unwrap_or_else(|| column.data_type.default_width())
            });
            table_rows(table) * widths.sum::<f64>()
        });
        Self {
            queries,
            reads: reads.collect(),
            versions: tables.iter().map(|table| vec![table.clone()]).collect(),
            bytes: bytes.collect(),
            workers: workers.into(),
            max_copies,
            known: FxHashMap::default(),
        }
    }

    /// `None` if the table cannot have that layout.
    fn version(&mut self, table: usize, layout: Layout) -> Option<usize> {
        let versions = &mut self.versions[table];
        if let Some(known) = versions.iter().position(|version| version.layout == layout) {
            return Some(known);
        }
        let changed = Table { layout, ..Table::clone(&versions[0]) };
        changed.check_fields().ok()?;
        versions.push(changed.into());
        Some(versions.len() - 1)
    }

    fn step(&mut self, change: Change) -> Option<Step> {
        change
            .into_iter()
            .map(|(table, layout)| Some((table, self.version(table, layout)?)))
            .collect()
    }

    fn extra_bytes(&self, table: usize, version: usize) -> f64 {
        let is_replicated = self.versions[table][version].layout == Layout::Replicated;
        if is_replicated { self.bytes[table] * (self.workers - 1.0) } else { 0.0 }
    }

    fn copies(&self, design: &Design) -> f64 {
        let extra = design.iter().enumerate().map(|(table, it)| self.extra_bytes(table, *it));
        1.0 + extra.sum::<f64>() / self.bytes.iter().sum::<f64>().max(1.0)
    }

    fn fits(&self, design: &Design) -> bool {
        self.copies(design) <= self.max_copies
    }

    fn is_spent(&self) -> bool {
        self.known.len() >= MAX_PLANNINGS * self.queries.len()
    }

    fn plan(&mut self, query: usize, design: &Design) -> Result<Totals> {
        let (reads, (optimizer, logical)) = (&self.reads[query], &self.queries[query]);
        let key = (query, reads.iter().map(|table| design[*table]).collect());
        let tables = reads.iter().map(|table| &self.versions[*table][design[*table]]);
        let planned = self.known.entry(key).or_insert_with(|| {
            let mut logical = logical.clone();
            tables.for_each(|table| rebind(&mut logical, table));
            let plan = optimizer.optimize(&logical)?;
            let moves = |node: &&PlanNode| {
                matches!(&node.operator, Operator::Exchange(it) if it.scope == Scope::Remote)
            };
            let rows_moved = plan.nodes().filter(moves).fold(0.0, |sum, node| sum + node.rows);
            Ok(Totals { cost: plan.cost.total(), rows_moved })
        });
        planned.clone()
    }

    /// Layouts that leave a query without a plan, as under a pin, are the dearest of all.
    fn totals(&mut self, design: &Design) -> Totals {
        let impossible = Totals { cost: f64::INFINITY, rows_moved: f64::INFINITY };
        (0..self.queries.len()).fold(Totals::default(), |sum, query| {
            let own = self.plan(query, design).unwrap_or(impossible);
            Totals { cost: sum.cost + own.cost, rows_moved: sum.rows_moved + own.rows_moved }
        })
    }

    /// What `next` saves over `design`, if it fits and is worth a change.
    fn gain(&mut self, design: &Design, next: &Design) -> Option<f64> {
        if !self.fits(next) || self.is_spent() {
            return None;
        }
        let (before, after) = (self.totals(design).cost, self.totals(next).cost);
        (after < before * (1.0 - LEAST_GAIN)).then_some(before - after)
    }

    /// Takes steps that save, in rounds, the best first. Replicas wait until nothing else helps.
    fn descend(&mut self, mut design: Design, steps: &[Step], per_byte: bool) -> Design {
        let after = |design: &Design, step: &Step| {
            let mut next = design.clone();
            step.iter().for_each(|&(table, version)| next[table] = version);
            next
        };
        let (replicas, free): (Vec<_>, Vec<_>) =
            steps.iter().cloned().partition(|step| self.extra_bytes(step[0].0, step[0].1) > 0.0);
        // By table, the layout that it had before it was replicated.
        let mut fallback = design.clone();
        'rounds: loop {
            let is_replica = |table: &usize| self.extra_bytes(*table, design[*table]) > 0.0;
            let (held, others): (Vec<_>, Vec<_>) = (0..design.len()).partition(is_replica);
            others.into_iter().for_each(|table| fallback[table] = design[table]);
            let swaps = held.iter().flat_map(|&table| {
                let undone = (table, fallback[table]);
                replicas.iter().map(move |step| vec![step[0], undone])
            });
            for steps in [&free, &replicas, &Vec::from_iter(swaps)] {
                let mut ranked = Vec::new();
                for step in steps {
                    let room = if per_byte { self.extra_bytes(step[0].0, step[0].1) } else { 0.0 };
                    let gain = self.gain(&design, &after(&design, step));
                    ranked.extend(gain.map(|gain| (gain / room.max(1.0), step)));
                }
                ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
                let before = design.clone();
                for (_, step) in ranked {
                    let next = after(&design, step);
                    if self.gain(&design, &next).is_some() {
                        design = next;
                    }
                }
                if design != before {
                    continue 'rounds;
                }
            }
            return design;
        }
    }

    /// A later change may have made an earlier one needless.
    fn without_idle_changes(&mut self, mut design: Design, start: &Design) -> Design {
        for table in 0..design.len() {
            let mut undone = design.clone();
            undone[table] = start[table];
            if self.fits(&undone) && self.totals(&undone).cost <= self.totals(&design).cost {
                design = undone;
            }
        }
        design
    }

    fn advice(mut self, given: &Design, best: &Design) -> Advice {
        let (is_complete, before, after) =
            (!self.is_spent(), self.totals(given), self.totals(best));
        let mut choices = Vec::new();
        for (table, &version) in best.iter().enumerate().filter(|(_, version)| **version != 0) {
            let mut undone = best.clone();
            undone[table] = 0;
            let Totals { cost, rows_moved } = self.totals(&undone);
            choices.push(LayoutChoice {
                table: self.versions[table][version].clone(),
                saves: Totals {
                    cost: cost - after.cost,
                    rows_moved: rows_moved - after.rows_moved,
                },
                extra_bytes: self.extra_bytes(table, version),
            });
        }
        choices.sort_by(|one, other| other.saves.cost.total_cmp(&one.saves.cost));
        let tables =
            self.versions.iter().zip(best).map(|(all, chosen)| Table::clone(&all[*chosen]));
        let (catalog, copies, plannings) = (tables.collect(), self.copies(best), self.known.len());
        Advice { catalog, choices, before, after, copies, plannings, is_complete }
    }
}

fn rebind(plan: &mut LogicalPlan, table: &Arc<Table>) {
    plan.shared.iter_mut().for_each(|shared| rebind(shared, table));
    for node in &mut plan.nodes {
        if let Operator::Scan(scan) = &mut node.operator
            && scan.table.name == table.name
        {
            scan.table = table.clone();
        }
    }
}
