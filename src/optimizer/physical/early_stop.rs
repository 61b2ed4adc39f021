//! Prices a limit that has its rows before its input is read to the end.
//!
//! The work that goes row by row, from a scan up to the limit, is done only for a share of the rows.

use rustc_hash::FxHashMap;

use super::{Candidate, Placer};
use crate::cost::{Flow, Work};
use crate::optimizer::groups::View;
use crate::plan::{Cost, DistributedPlan, numbering};
use crate::rule::OpKind;

impl Placer<'_> {
    /// Notes how much of a new plan's cost a limit could save, or takes off what it does save.
    pub(super) fn price_early_stop(&self, placed: &mut Candidate) {
        if let Some((input, unread)) = self.unread_share(placed) {
            placed.cost -= unread * input.streamed;
        } else if self.space[placed.group].may_stop_early {
            let below: f64 = self.streamed_inputs(placed).map(|input| input.streamed).sum();
            if below > 0.0 || placed.op.kind == OpKind::Scan {
                placed.streamed = below + self.streamed_cost(placed).total();
            }
        }
    }

    /// The input of a limit, and the share of it that is never computed.
    fn unread_share<'a>(&self, placed: &Candidate<'a>) -> Option<(&'a Candidate<'a>, f64)> {
        let (View::Limit(.., range), [Some(input), _]) = (placed.op.view(), placed.inputs) else {
            return None;
        };
        let streams = f64::from(input.tasks) * self.stream_count(input.have);
        let below = std::iter::successors(Some(input), |it| self.streamed_inputs(it).next());
        let read = self.space.rows_read_for(range, below.map(|it| it.tasks).max()?, streams)?;
        Some((input, 1.0 - read / input.load.rows)).filter(|(_, unread)| *unread > 0.0)
    }

    /// An input that a runtime filter is made of is read to its end first.
    fn streamed_inputs<'a>(
        &self,
        placed: &Candidate<'a>,
    ) -> impl Iterator<Item = &'a Candidate<'a>> + use<'a> {
        let is_source = matches!(placed.inputs, [Some(left), Some(right)]
            if self.space.unfiltered(right.group).any(|it| self.space.is_filtered_by(it, left.group)));
        placed.inputs().take(if is_source { 0 } else { placed.op.streamed_inputs() })
    }

    /// The part of an operator's cost that goes with the rows that it gives.
    fn streamed_cost(&self, placed: &Candidate) -> Cost {
        let Cost { mut cpu, network, .. } = self.own_cost(placed);
        if placed.op.kind == OpKind::Join {
            let whole = self.work(placed);
            let build = Work { input: Flow::default(), output: Flow::default(), ..whole };
            let [whole, build] = [whole, build].map(|work| self.weights.price(&work).cpu);
            cpu *= if build < whole { 1.0 - build / whole } else { 0.0 };
        }
        Cost { cpu, network, ..Cost::default() }
    }
}

/// What the limits of a finished plan save at the nodes below them.
#[derive(Default)]
pub(crate) struct Savings<'a> {
    ids: FxHashMap<*const Candidate<'a>, usize>,
    by_node: FxHashMap<usize, Cost>,
}

impl<'a> Savings<'a> {
    /// Call it for each node, after its inputs.
    pub fn note(&mut self, placer: &Placer, id: usize, placed: &'a Candidate<'a>) {
        self.ids.insert(placed, id);
        if let Some((input, unread)) = placer.unread_share(placed) {
            self.save(placer, input, unread);
        }
    }

    /// Gives whether rows stream to it from a scan.
    fn save(&mut self, placer: &Placer, placed: &'a Candidate<'a>, unread: f64) -> bool {
        let mut streams = placed.op.kind == OpKind::Scan;
        for input in placer.streamed_inputs(placed) {
            streams |= crate::stack::descend(|| self.save(placer, input, unread));
        }
        if let Some(id) = self.ids.get(&std::ptr::from_ref(placed)).filter(|_| streams) {
            let Cost { cpu, network, .. } = placer.streamed_cost(placed);
            self.by_node.insert(
                *id,
                Cost { cpu: cpu * unread, network: network * unread, ..Cost::default() },
            );
        }
        streams
    }

    pub fn by_node(self) -> FxHashMap<usize, Cost> {
        self.by_node
    }
}

/// Takes the savings and the waits that overlap off the costs of the nodes, and adds those up.
pub(crate) fn settle_costs(
    plan: &mut DistributedPlan,
    savings: &FxHashMap<usize, Cost>,
    stage_wait: f64,
) {
    super::overlap::overlap_waits(plan, stage_wait);
    numbering::for_each_node(&mut plan.fragments, |node| {
        if let Some(saved) = savings.get(&node.id) {
            node.cost.cpu -= saved.cpu;
            node.cost.network -= saved.network;
        }
    });
    plan.cost = plan.nodes().fold(Cost::default(), |sum, node| sum + node.cost);
}
