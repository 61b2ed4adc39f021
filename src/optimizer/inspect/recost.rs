//! Estimates and costs a plan that no search chose, such as a saved and edited one.

use std::borrow::Cow;

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use crate::cost::CostFeatures;
use crate::optimizer::Optimizer;
use crate::optimizer::groups::{Branches, Member, Node, Op, RowCounts, Space};
use crate::optimizer::physical::{
    Candidate, Have, Load, Origin, Placer, Savings, Workers, settle_costs,
};
use crate::optimizer::settings::Settings;
use crate::plan::numbering::renumber;
use crate::plan::{
    BuildFilter, ColumnSet, Cost, DistributedPlan, Operator, PlanNode, Scope, Union,
};
use crate::rule::OpKind;
use crate::stack::descend;
use crate::{Error, ErrorKind, Result};

type Plan<'a> = &'a Candidate<'a>;

/// Sees each node as it is placed, and gives the plan that stands for it from then on.
pub(in crate::optimizer) trait Correction {
    fn correct<'a>(&mut self, _: &mut Placer<'a>, _: &PlanNode, placed: Plan<'a>) -> Plan<'a> {
        placed
    }
}

impl Correction for () {}

struct Recoster<'a> {
    correction: &'a mut dyn Correction,
    placer: Placer<'a>,
    /// By fragment, its plan, and its position among the shared ones.
    fragments: FxHashMap<usize, (Plan<'a>, usize)>,
    /// By node, its rows, its bytes and its cost.
    figures: FxHashMap<usize, (f64, f64, Cost)>,
    savings: Savings<'a>,
    /// The width of the fragment that is being costed.
    tasks: u32,
    /// Estimates keep these columns, by which they tell that a join's inputs read the same rows.
    join_keys: ColumnSet,
    /// If these are asked for, measured rows take the place of estimates.
    features: Option<Vec<CostFeatures>>,
}

impl Optimizer {
    /// Estimates and costs a verified plan again, on the cluster that it was made for.
    ///
    /// A row count for a join that the plan does not have is no error, so that one file of counts
    /// serves every join order.
    pub(crate) fn recost(&self, plan: &mut DistributedPlan) -> Result<()> {
        let Cow::Owned(mut by_position) = plan.by_position() else {
            return self.recost_with(plan, &mut ());
        };
        self.recost_with(&mut by_position, &mut ())?;
        renumber(&mut by_position.fragments, |position| plan.fragments[position].id);
        *plan = by_position;
        Ok(())
    }

    /// Fragments must be numbered by position.
    pub(in crate::optimizer) fn recost_with(
        &self,
        plan: &mut DistributedPlan,
        correction: &mut dyn Correction,
    ) -> Result<()> {
        let (figures, savings, stage_wait) = self.place_again(plan, None, correction, |done| {
            (done.figures, done.savings.by_node(), done.placer.stage_wait())
        })?;
        let mut pending: Vec<&mut PlanNode> =
            plan.fragments.iter_mut().map(|it| &mut it.root).collect();
        while let Some(node) = pending.pop() {
            (node.rows, node.bytes, node.cost) = figures[&node.id];
            pending.extend(&mut node.inputs);
        }
        settle_costs(plan, &savings, stage_wait);
        Ok(())
    }

    /// What the built-in cost model sees of each node, in the order of their ids: the data to fit
    /// weights on, or to learn a model from. Where a node was measured, its actual rows count.
    ///
    /// It fails if the plan does not verify.
    pub fn cost_features(&self, plan: &DistributedPlan) -> Result<Vec<CostFeatures>> {
        plan.verify()?;
        let mut features = self
            .place_again(plan, Some(Vec::new()), &mut (), |done| done.features)?
            .unwrap_or_default();
        features.sort_by_key(|features| features.node);
        Ok(features)
    }

    fn place_again<T>(
        &self,
        plan: &DistributedPlan,
        features: Option<Vec<CostFeatures>>,
        correction: &mut dyn Correction,
        finish: impl FnOnce(Recoster) -> T,
    ) -> Result<T> {
        let (arena, settings) =
            (Bump::new(), Settings { cluster: plan.cluster, ..self.settings.clone() });
        let mut space = Space::new(&arena, &plan.columns, plan.cluster.workers);
        space.calendars = settings.calendars;
        space.adopt_filter_column();
        space.naming =
            settings.naming(|| plan.nodes().filter_map(|it| it.operator.as_scan()).collect());
        let (fragments, figures, savings, mut join_keys) = <(_, _, _, ColumnSet)>::default();
        for node in plan.nodes() {
            if let Operator::Join(join) = &node.operator {
                join_keys.extend(join.keys.iter().flat_map(|&(left, right)| [left, right]));
            }
        }
        let mut recoster = Recoster {
            correction,
            placer: Placer::new(space, &settings),
            fragments,
            figures,
            savings,
            tasks: 1,
            join_keys,
            features,
        };
        for fragment in plan.fragments.iter().rev() {
            (recoster.tasks, recoster.placer.is_given) = (fragment.tasks, true);
            // A guess at rows that have been counted could only spoil what is known of their values.
            let guesses = !fragment.is_finished();
            let space = &mut recoster.placer.space;
            space.row_counts = RowCounts::new(if guesses { &settings.row_counts } else { &[] });
            space.hooks.estimator =
                settings.estimator.as_deref().filter(|_| guesses).map(|it| it as _);
            let placed = recoster.node(&fragment.root)?;
            recoster.fragments.insert(fragment.id, (placed, recoster.placer.shared.len()));
            recoster.placer.shared.push(placed);
            recoster.placer.space.shared.push(placed.group);
        }
        recoster.placer.space.hooks.outcome()?;
        Ok(finish(recoster))
    }
}

impl<'a> Recoster<'a> {
    fn node(&mut self, node: &'a PlanNode) -> Result<Plan<'a>> {
        let inputs = node.inputs.iter().map(|input| descend(|| self.node(input)));
        let mut inputs: Vec<Plan> = inputs.collect::<Result<_>>()?;
        let source = node.source().map(|source| self.fragments[&source]);
        let wanted: ColumnSet = node.columns.iter().copied().collect();
        let mut operator = Cow::Borrowed(&node.operator);
        match (&node.operator, source) {
            (Operator::Exchange(exchange), Some((fed, _))) if exchange.scope == Scope::Remote => {
                inputs.push(fed)
            }
            (Operator::SharedScan(scan), Some((_, source))) => {
                operator = Cow::Owned(Operator::SharedScan(crate::plan::SharedScan {
                    source,
                    ..scan.clone()
                }));
            }
            _ => {}
        }
        let fault = || {
            Error::new(
                ErrorKind::Plan,
                format!("node {} cannot be costed where it stands", node.id),
            )
        };
        let mut cost = Cost::default();
        for link in self.placer.space.terms.extension_links(&node.operator) {
            let given = node.inputs[0].columns.iter().copied().collect();
            let placed = self.place(link, &inputs[..2], &given).ok_or_else(fault)?;
            cost = cost + self.placer.own_cost(placed);
            inputs.splice(..2, [placed]);
        }
        self.placer.space.hooks.next_label = node.label;
        let placed = match &node.operator {
            Operator::Union(union) => self.union(union, &inputs, &wanted),
            Operator::BuildFilter(BuildFilter { kind, keys, .. }) => {
                let keys = self.placer.space.terms.keys.intern(keys);
                let op = Op::new(OpKind::BuildFilter, [*kind as u32, keys.0, inputs[0].group.0]);
                self.place(op, &[], &wanted).map(|build| self.placer.beside(build, inputs[0]))
            }
            _ => {
                let op = self.placer.space.terms.op(operator);
                self.place(op, &inputs, &wanted)
            }
        };
        let mut placed = self.correction.correct(&mut self.placer, node, placed.ok_or_else(fault)?);
        if let Some(measured) = node.measured.as_ref().filter(|_| self.features.is_some()) {
            placed = self.with_rows(placed, measured.rows as f64);
        }
        if let Some(features) = &mut self.features {
            let filters_probe = matches!(&node.operator, Operator::Join(it) if it.filters_probe);
            let amounts = self.placer.weights.amounts(&self.placer.work(placed), filters_probe);
            let cpu = node.measured.as_ref().and_then(|measured| measured.cpu);
            features.push(CostFeatures { node: node.id, amounts, cpu });
        }
        let (rows, bytes) = self.placer.volume(placed, &node.columns);
        self.figures.insert(node.id, (rows, bytes, cost + self.placer.own_cost(placed)));
        self.savings.note(&self.placer, node.id, placed);
        Ok(placed)
    }

    /// The same plan, known to give so many rows with their copies.
    fn with_rows(&mut self, placed: Plan<'a>, all: f64) -> Plan<'a> {
        let rows = (all * placed.load.rows / self.placer.volume(placed, &[]).0).max(1.0);
        let group = &mut self.placer.space[placed.group];
        group.estimate = group.estimate.clone().with_rows(rows);
        self.placer.space.arena.alloc(Candidate { load: Load { rows, ..placed.load }, ..*placed })
    }

    /// A chain of unions of two. A lone branch is united with itself, and given its own rows back.
    fn union(
        &mut self,
        union: &Union,
        inputs: &[Plan<'a>],
        wanted: &ColumnSet,
    ) -> Option<Plan<'a>> {
        let lists = &mut self.placer.space.terms.keys;
        let columns = lists.intern(&union.columns);
        let sources: Vec<_> = union.sources.iter().map(|sources| lists.intern(sources)).collect();
        let mut united = (*inputs.first()?, sources[0]);
        for next in usize::from(inputs.len() > 1)..inputs.len() {
            let branches =
                Branches { columns, sources: [united.1, sources[next]], is_reunion: false };
            let op = Op::new(OpKind::Union, [self.placer.space.terms.branches.intern(branches).0]);
            united = (self.place(op, &[united.0, inputs[next]], wanted)?, columns);
        }
        if let [only] = inputs {
            let group = &mut self.placer.space[united.0.group];
            group.estimate = group.estimate.clone().with_rows(only.load.rows);
            return Some(self.placer.space.arena.alloc(Candidate { load: only.load, ..*united.0 }));
        }
        Some(united.0)
    }

    fn place(&mut self, op: Op, inputs: &[Plan<'a>], given: &ColumnSet) -> Option<Plan<'a>> {
        let groups: Vec<_> = inputs.iter().map(|input| input.group).collect();
        let group = match op.kind.is_enforcer() {
            true => groups[0],
            false => {
                let wanted = given.iter().chain(self.join_keys.iter()).collect();
                let group =
                    self.placer.space.add_group(Member::given(Node::new(op, &groups)), &wanted);
                self.placer.space[group].required.keep_only(given);
                self.placer.space.update_width(group);
                group
            }
        };
        let (inputs, arena) =
            ([0, 1].map(|side| inputs.get(side).copied()), self.placer.space.arena);
        // The rows of a stage of one task are single, but just as well spread over that one.
        let spread = |input: Plan<'a>| match input.have.workers {
            Workers::Single => {
                let have = Have { workers: Workers::Unknown, ..input.have };
                arena.alloc(Candidate { have, ..*input })
            }
            _ => input,
        };
        let mut place = |inputs| self.placer.place_on(self.tasks, op, group, inputs, Origin::NONE);
        let placed = place(inputs).or_else(|| place(inputs.map(|it| it.map(spread))))?;
        Some(self.placer.space.arena.alloc(placed))
    }
}
