//! Fits the width of each stage to its work.
//!
//! A width in every have would multiply the candidates. So the search only guesses at them, and this
//! then moves them up and down a ladder while the whole plan gets cheaper. Each trial places the
//! operators again, so partial steps, skew and memory all count.

use rustc_hash::FxHashMap;

use super::stages::{gangs, is_bound_to_workers};
use crate::ErrorKind;
use crate::optimizer::hints::Choice;
use crate::optimizer::physical::{Candidate, Placer, Workers};
use crate::plan::{DistributedPlan, Exchange, ExchangeKind, Fragment, Operator, PlanNode};
use crate::rule::OpKind;

/// How many rungs a width moves at once, from the first round to the last. Two rungs double it.
const STRIDES: [isize; 3] = [4, 2, 1];
/// The trials end once they have visited this many operators.
const MOST_VISITS: usize = 1_000_000;
/// The width of a hop of a tree that is left out.
const LEFT_OUT: u32 = 0;

type Plan<'a> = &'a Candidate<'a>;

/// One operator of the plan as it was first cut.
pub(super) struct Step<'a> {
    pub placed: Plan<'a>,
    pub fragment: usize,
    /// The shared subplan that it is the top of.
    pub stores: Option<usize>,
}

/// Fragments that share a width. The first stands for all.
#[derive(Clone, Copy, Default)]
struct Gang {
    least: u32,
    is_free: bool,
    /// The gang that it sends its rows to.
    reader: Option<usize>,
    /// Whether it is a hop of a tree, which only hands rows on.
    is_hop: bool,
}

#[derive(Clone)]
struct Trial<'a> {
    /// By gang.
    widths: Vec<u32>,
    /// By step.
    plans: Vec<Plan<'a>>,
    cost: f64,
}

struct Fitter<'p, 'a> {
    placer: &'p mut Placer<'a>,
    steps: &'p [Step<'a>],
    /// By step, its inputs and its gang.
    inputs: Vec<[Option<usize>; 2]>,
    gang_of: Vec<usize>,
    gangs: Vec<Gang>,
    rungs: Vec<u32>,
    visits: usize,
}

/// The plan at the best widths found, unless it has those already. Shared subplans change in place.
pub(super) fn fit<'a>(
    placer: &mut Placer<'a>,
    plan: &DistributedPlan,
    steps: &[Step<'a>],
    choices: &[Choice],
) -> Option<Plan<'a>> {
    let settings = placer.settings;
    let asks = |&Step { placed: &Candidate { op, .. }, .. }: &Step| {
        op.is_narrowing() || op.asked_width().is_some() || placer.space.stored_by(op).is_some()
    };
    let is_asked = steps.iter().any(asks) || choices.iter().any(|it| it.width().is_some());
    let is_left_open = settings.fits_widths() || settings.chance().is_some();
    if !settings.has_widths() || plan.cluster.workers == 1 || !(is_asked || is_left_open) {
        return None;
    }
    let (mut fitter, widths) = Fitter::new(placer, plan, steps, choices);
    let plans = steps.iter().map(|step| step.placed).collect();
    let first = Trial { widths: widths.clone(), plans, cost: f64::INFINITY };
    let widths = match settings.chance() {
        Some(noise) => fitter.drawn(widths, |gang| noise.draw([gang as u64])),
        None if is_left_open => fitter.cheapest(&first, !choices.iter().any(Choice::pins_rule)),
        None => widths,
    };
    let fitted = fitter.trial(&first, widths);
    let is_same =
        |(step, plan): (&Step, &Plan)| step.placed.tasks == plan.tasks && step.placed.op == plan.op;
    let is_unchanged = steps.iter().zip(&fitted.plans).all(is_same);
    fitted.plans.last().copied().filter(|_| !is_unchanged || plan.is_narrow())
}

impl<'p, 'a> Fitter<'p, 'a> {
    /// Also gives the widths to start from.
    fn new(
        placer: &'p mut Placer<'a>,
        plan: &DistributedPlan,
        steps: &'p [Step<'a>],
        choices: &[Choice],
    ) -> (Self, Vec<u32>) {
        let (firsts, workers) = (gangs(plan), plan.cluster.workers);
        let (mut gangs, mut widths) = (vec![Gang::default(); firsts.len()], vec![1; firsts.len()]);
        let mut asked = vec![None; firsts.len()];
        for Step { placed, fragment, .. } in steps {
            let gang = firsts[*fragment];
            gangs[gang].is_free = placed.have.workers != Workers::Single;
            widths[gang] = widths[gang].max(placed.tasks);
            asked[gang] = asked[gang].max(placed.op.asked_width());
        }
        for fragment in &plan.fragments {
            let gang = firsts[fragment.id];
            if is_bound_to_workers(fragment) && std::mem::take(&mut gangs[gang].is_free) {
                widths[gang] = workers;
            }
            for (kind, source) in fragment.root.descendants().filter_map(remote_exchange) {
                if let ExchangeKind::Grid(grid) = kind {
                    gangs[gang].least = gangs[gang].least.max(grid.cells());
                }
                gangs[firsts[source]].reader = Some(gang);
                gangs[firsts[source]].is_hop = matches!(
                    (remote_exchange(&plan.fragments[source].root), kind),
                    (Some((ExchangeKind::Collect(_), _)), _)
                        | (Some((ExchangeKind::Broadcast, _)), ExchangeKind::Relay)
                );
            }
        }
        for step in steps {
            if let Some(stored) = placer.space.stored_by(step.placed.op) {
                let gang = firsts[step.fragment];
                (gangs[gang].is_free, widths[gang]) = (false, stored.site.0);
            }
        }
        // A pin that names tables goes before one that names none, and that before a rule.
        let mut pins = Vec::from_iter(choices.iter().filter_map(|it| Some((it, it.width()?))));
        pins.sort_by_key(|(_, (_, tables))| tables.len());
        for (choice, (tasks, tables)) in pins {
            for fragment in
                plan.fragments.iter().filter(|it| tables.is_empty() || scans_any(it, tables))
            {
                let gang = firsts[fragment.id];
                let is_possible = if gangs[gang].is_free {
                    tasks >= gangs[gang].least
                } else {
                    tasks == widths[gang]
                };
                if !is_possible && !tables.is_empty() {
                    let cause = format!(
                        "fragment {} must have {}",
                        fragment.id,
                        crate::format::counted(widths[gang], "task")
                    );
                    placer.space.hooks.fail(ErrorKind::NoPlan, choice.fault(&cause).to_string());
                }
                asked[gang] = Some(tasks);
            }
        }
        for ((gang, width), asked) in gangs.iter_mut().zip(&mut widths).zip(asked) {
            if let Some(asked) = asked.filter(|_| gang.is_free) {
                (*width, gang.is_free) = (asked.min(workers), false);
            }
            *width = gang.least.max(*width);
        }
        let mut positions = FxHashMap::default();
        let inputs = steps.iter().enumerate().map(|(position, step)| {
            let inputs =
                step.placed.inputs.map(|it| positions.get(&std::ptr::from_ref(it?)).copied());
            positions.insert(std::ptr::from_ref(step.placed), position);
            inputs
        });
        let (inputs, gang_of) =
            (inputs.collect(), steps.iter().map(|it| firsts[it.fragment]).collect());
        let rungs =
            (1..).flat_map(|power| [1 << power, 3 << (power - 1)]).take_while(|it| *it < workers);
        let rungs = [1].into_iter().chain(rungs).chain([workers]).collect();
        (Self { placer, steps, inputs, gang_of, gangs, rungs, visits: 0 }, widths)
    }

    /// Gives half of the free gangs any width. A draw is from -1 to 1.
    fn drawn(&self, mut widths: Vec<u32>, draw: impl Fn(usize) -> f64) -> Vec<u32> {
        let workers = f64::from(self.placer.cluster.workers);
        for (at, gang) in
            self.gangs.iter().enumerate().filter(|(at, it)| it.is_free && draw(*at) > 0.0)
        {
            widths[at] = gang.least.max((draw(at) * workers).ceil() as u32);
        }
        widths
    }

    fn cheapest(&mut self, first: &Trial<'a>, may_drop_hops: bool) -> Vec<u32> {
        let mut best = self.trial(first, first.widths.clone());
        let free = Vec::from_iter((0..self.gangs.len()).filter(|at| self.gangs[*at].is_free));
        // An exchange is priced by its wider end, so neither end may gain by moving alone.
        let pairs = free.iter().filter_map(|at| Some(vec![*at, self.gangs[*at].reader?]));
        let pairs = pairs.filter(|pair| self.gangs[pair[1]].is_free);
        let moves = [free.clone()].into_iter().filter(|all| all.len() > 2);
        let moves = Vec::from_iter(moves.chain(free.iter().map(|at| vec![*at])).chain(pairs));
        for (round, stride) in STRIDES.into_iter().enumerate() {
            for gangs in &moves {
                for stride in [-stride, stride] {
                    let before = best.cost;
                    while let widths = self.shifted(&best.widths, gangs, stride)
                        && self.improves(&mut best, widths)
                    {}
                    if best.cost < before {
                        break;
                    }
                }
            }
            for &hop in free.iter().filter(|_| may_drop_hops && round > 0) {
                let mut widths = best.widths.clone();
                widths[hop] = LEFT_OUT;
                _ = self.gangs[hop].is_hop && self.improves(&mut best, widths);
            }
        }
        best.widths
    }

    fn shifted(&self, widths: &[u32], gangs: &[usize], stride: isize) -> Vec<u32> {
        let mut widths = widths.to_vec();
        for &gang in gangs {
            if widths[gang] != LEFT_OUT {
                let rung = self.rungs.partition_point(|rung| *rung < widths[gang]);
                let rung = rung.saturating_add_signed(stride).min(self.rungs.len() - 1);
                widths[gang] = self.rungs[rung].max(self.gangs[gang].least);
            }
        }
        widths
    }

    fn improves(&mut self, best: &mut Trial<'a>, widths: Vec<u32>) -> bool {
        if widths == best.widths || self.visits > MOST_VISITS {
            return false;
        }
        let trial = self.trial(best, widths);
        let is_cheaper = trial.cost < best.cost;
        if is_cheaper {
            *best = trial;
        }
        is_cheaper
    }

    /// Places again the steps that differ from those of `known`, and all above them.
    fn trial(&mut self, known: &Trial<'a>, widths: Vec<u32>) -> Trial<'a> {
        let mut plans: Vec<Plan> = Vec::with_capacity(self.steps.len());
        for (at, Step { placed, stores, .. }) in self.steps.iter().enumerate() {
            let (gang, old) = (self.gang_of[at], known.plans[at]);
            let inputs = [0, 1]
                .map(|side| self.inputs[at][side].map(|it| plans[it]).or(placed.inputs[side]));
            let is_replicated = placed.have.workers == Workers::Replicated;
            // Without its hop, a relay's place goes to the broadcast, and a collect's to its input.
            let is_left_out = match self.inputs[at][0] {
                Some(input) if is_replicated => {
                    widths[gang] != LEFT_OUT
                        && widths[self.gang_of[input]] == LEFT_OUT
                        && self.steps[input].placed.have.workers == Workers::Replicated
                }
                _ => widths[gang] == LEFT_OUT,
            };
            let tasks = match (widths[gang], self.gangs[gang].reader) {
                (LEFT_OUT, Some(reader)) => widths[reader],
                (own, _) => own,
            };
            let address = |input: Option<Plan>| input.map(std::ptr::from_ref).map(<*const _>::addr);
            let is_known = (old.op, old.tasks) == (placed.op, tasks)
                && old.inputs.map(address) == inputs.map(address);
            let plan = match placed.op.kind {
                _ if is_left_out => inputs[0].unwrap_or(placed),
                kind if is_known && kind != OpKind::SharedScan => old,
                OpKind::BuildFilter => self.placer.beside(placed, &Candidate { tasks, ..**placed }),
                _ => self.placer.again(placed, tasks, inputs),
            };
            stores.iter().for_each(|position| self.placer.shared[*position] = plan);
            plans.push(plan);
        }
        self.visits += plans.len();
        let cost = plans.last().map_or(0.0, |root| self.placer.cost_with_shared(root));
        Trial { widths, plans, cost }
    }
}

fn remote_exchange(node: &PlanNode) -> Option<(&ExchangeKind, usize)> {
    let Operator::Exchange(Exchange { kind, source, .. }) = &node.operator else { return None };
    Some((kind, (*source)?))
}

fn scans_any(fragment: &Fragment, tables: &[String]) -> bool {
    let scans = fragment.root.descendants().filter_map(|node| node.operator.as_scan());
    scans
        .flat_map(|scan| [&scan.alias, &scan.table.name])
        .any(|name| tables.contains(&name.to_lowercase()))
}
