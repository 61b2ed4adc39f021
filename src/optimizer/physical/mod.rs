//! Puts one operator on top of placed inputs: derives its physical properties, how many rows it
//! gives, how evenly they lie, and what it costs.
//!
//! The memo, the greedy baseline and the costing of saved plans all build plans through this, so
//! their costs compare. Nothing here chooses between plans, or checks that one is sound.

mod derive;
mod early_stop;
mod grid;
mod have;
mod hosted;
mod load;
mod lower_bound;
mod need;
mod overlap;
mod stored;
mod width;
mod work;

pub(crate) use early_stop::{Savings, settle_costs};
pub(crate) use have::{Have, NeedTest, Streams, Workers};
pub(crate) use load::Load;
pub(crate) use need::{Need, Placement};

use crate::ErrorKind;
use crate::cost::{CostModel, CostWeights, Work};
use crate::host::Lacks;
use crate::optimizer::groups::{GroupId, Op, Space, View};
use crate::optimizer::settings::Settings;
use crate::plan::{Cluster, Cost, OperatorKind, Promise};
use crate::rule::{OpKind, RuleId};

pub(crate) struct Placer<'a> {
    pub space: Space<'a>,
    pub settings: &'a Settings,
    pub cluster: Cluster,
    pub weights: &'a CostWeights,
    /// The host's model, which takes the place of the weights.
    pub model: Option<&'a dyn CostModel>,
    pub lacks: Lacks,
    pub waived: &'a [(OperatorKind, Promise)],
    /// The plan chosen for each shared subplan so far.
    pub shared: Vec<&'a Candidate<'a>>,
    /// Whether it places a finished plan, whose stages of one task may read from anywhere.
    pub is_given: bool,
    statistics: load::Statistics,
}

/// A placed plan for a group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate<'a> {
    /// Of the whole plan.
    pub cost: f64,
    /// The part of that which a limit above could save.
    pub streamed: f64,
    /// The part that is waits for one stage after another, which those of another input overlap.
    pub waits: f64,
    /// How many workers run its top operator.
    pub tasks: u32,
    pub have: Have,
    pub load: Load,
    /// A bit for each pinned or forbidden thing that the plan does.
    pub marks: u32,
    /// Whether it reunites parts of a group's rows or of their ranks, here or below. No verifier could tell that keys
    /// and dependencies hold across the parts, so the plan may not rely on any.
    pub is_reunited: bool,
    pub op: Op,
    pub group: GroupId,
    pub inputs: Inputs<'a>,
    pub origin: Origin<'a>,
}

pub(crate) type Inputs<'a> = [Option<&'a Candidate<'a>>; 2];

/// Why an operator was placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin<'a> {
    pub rule: &'a str,
    /// The need that the rule answered.
    pub need: &'a Need,
    /// The logical rule whose result it implements.
    pub rewrite: Option<RuleId>,
}

impl Origin<'_> {
    /// For an operator that no rule placed.
    pub const NONE: Self = Self { rule: "", need: &Need::ANY, rewrite: None };
}

impl<'a> Candidate<'a> {
    pub fn inputs(&self) -> impl Iterator<Item = &'a Candidate<'a>> + use<'a> {
        self.inputs.into_iter().flatten()
    }
}

impl<'a> Placer<'a> {
    pub fn new(space: Space<'a>, settings: &'a Settings) -> Self {
        let Settings { cluster, ref weights, lacks, ref waived, .. } = *settings;
        let model = settings.model.as_deref().map(|own| own as _);
        let (shared, statistics) = Default::default();
        Self {
            space,
            settings,
            cluster,
            weights,
            model,
            lacks,
            waived,
            shared,
            is_given: false,
            statistics,
        }
    }

    /// As [`Self::place`], in a stage of this width, unless the operator runs on one worker.
    #[inline]
    pub fn place_on(
        &mut self,
        tasks: u32,
        op: Op,
        group: GroupId,
        inputs: Inputs<'a>,
        origin: Origin<'a>,
    ) -> Option<Candidate<'a>> {
        let have = self.derive_have(op, group, inputs)?;
        let have = self.on_host(op, group, inputs, have)?;
        let tasks = if have.workers == Workers::Single { 1 } else { tasks };
        let load = self.derive_load(op, group, inputs, have, tasks);
        let is_reunited = match op.view() {
            View::Union(branches) => self.space.terms.branches[branches].is_reunion,
            _ => op.kind == OpKind::Project && self.space[group].has(OpKind::Window),
        };
        let mut placed = Candidate {
            cost: 0.0,
            streamed: 0.0,
            waits: 0.0,
            tasks,
            have,
            load,
            marks: 0,
            is_reunited,
            op,
            group,
            inputs,
            origin,
        };
        let own = self.own_cost(&placed);
        placed.cost = own.total();
        for input in inputs.into_iter().flatten() {
            placed.cost += input.cost;
            placed.marks |= input.marks;
            placed.is_reunited |= input.is_reunited;
        }
        self.price_waits(&mut placed, own);
        if self.space.has_early_stop {
            self.price_early_stop(&mut placed);
        }
        Some(placed)
    }

    /// A plan's top operator in a stage of this width, on these inputs.
    pub fn again(
        &mut self,
        plan: &'a Candidate<'a>,
        tasks: u32,
        inputs: Inputs<'a>,
    ) -> &'a Candidate<'a> {
        let placed = self.place_on(tasks, plan.op, plan.group, inputs, plan.origin);
        placed.map_or(plan, |placed| self.space.arena.alloc(placed))
    }

    /// The building of a filter, on the workers that turn out to hold its source.
    pub fn beside(&mut self, build: &Candidate<'a>, source: &Candidate) -> &'a Candidate<'a> {
        let placed = self.place_on(source.tasks, build.op, build.group, [None; 2], build.origin);
        let workers = Some(source.have.workers).filter(|workers| !workers.is_spread());
        let have = Have { workers: workers.unwrap_or(Workers::Unknown), ..build.have };
        self.space.arena.alloc(Candidate { have, ..placed.unwrap_or(*build) })
    }

    /// The cost of a plan's top operator.
    #[inline]
    pub fn own_cost(&self, placed: &Candidate) -> Cost {
        let work = self.work(placed);
        match self.model {
            None => self.weights.price(&work),
            Some(model) => self.host_cost(model, placed.op, &work),
        }
    }

    #[cold]
    fn host_cost(&self, model: &dyn CostModel, op: Op, work: &Work) -> Cost {
        let operator = self.space.terms.operator(op);
        let cost = model.cost(&operator, work);
        let parts = [cost.cpu, cost.network, cost.memory, cost.fixed, cost.total()];
        let Some(wrong) = parts.into_iter().find(|part| !(0.0..f64::INFINITY).contains(part))
        else {
            return cost;
        };
        let (name, rows) = (operator.name(), work.output.rows);
        let message = format!("the cost model gave {wrong} for a `{name}` of {rows:.0} rows");
        self.space.hooks.fail(ErrorKind::Host, message);
        Cost::default()
    }
}
