//! Presto's way of placing exchanges, as a baseline.
//!
//! Joins are ordered by their rows alone. Then, from the leaves up, each operator gets a remote
//! exchange and a local one wherever its input misses what it requires, and a partial step is
//! pushed below them. No alternative is costed. Presto adds the local exchanges in a second pass;
//! they change nothing across workers, so one pass gives the same plan.

mod enforce;
mod join;

use crate::optimizer::groups::{Branches, GroupId, Handle, Keys, Member, Node, Op, Route, View};
use crate::optimizer::physical::{Candidate, Need, Origin, Placement, Placer, Workers};
use crate::plan::ScanMode;
use crate::rule::{Function, OpKind, Phase, RuleIndex};
use crate::stack::descend;

/// The rules that stand for steps of Presto's. Disabling one disables the step.
pub(crate) const RULES: [&str; 2] = ["split-aggregate", "split-distinct"];

type Plan<'a> = &'a Candidate<'a>;

struct Greedy<'p, 'a> {
    placer: &'p mut Placer<'a>,
    splits_aggregates: bool,
    /// By group, its member with the least sum of joined rows below it, and that sum.
    orders: Vec<Option<(Member, f64)>>,
}

/// `None` if a host's operator declares needs that cannot be met together.
pub(crate) fn plan<'a>(
    placer: &mut Placer<'a>,
    rules: &RuleIndex,
    root: GroupId,
) -> Option<Plan<'a>> {
    let splits_aggregates = rules.names().any(|name| name == RULES[0]);
    let orders = vec![None; placer.space.groups.len()];
    let mut greedy = Greedy { placer, splits_aggregates, orders };
    for body in greedy.placer.space.shared.clone() {
        let stored = greedy.plan(body, Keys::NONE)?;
        greedy.placer.shared.push(stored);
    }
    greedy.plan(root, Keys::NONE)
}

impl<'a> Greedy<'_, 'a> {
    fn chosen(&mut self, group: GroupId) -> (Member, f64) {
        if let Some(known) = self.orders[group.0 as usize] {
            return known;
        }
        let mut best = (self.placer.space[group].origin, f64::INFINITY);
        self.orders[group.0 as usize] = Some(best);
        for member in self.placer.space[group].members.clone() {
            let below: f64 =
                member.node.inputs().iter().map(|input| descend(|| self.chosen(*input)).1).sum();
            // Presto rewrites a distinct aggregate whenever it can.
            if below < best.1 || member.rule.is_some() {
                best = (member, below);
            }
        }
        best.1 += self.placer.space[group].estimate.rows;
        self.orders[group.0 as usize] = Some(best);
        best
    }

    /// `preferred` are the keys that an operator above would like the rows to be clustered on.
    fn plan(&mut self, group: GroupId, preferred: Keys) -> Option<Plan<'a>> {
        let member = self.chosen(group).0;
        let plan = descend(|| self.plan_node(group, member.node, preferred))?;
        let origin = Origin { rewrite: member.rule, ..plan.origin };
        Some(self.placer.space.arena.alloc(Candidate { origin, ..*plan }))
    }

    fn plan_node(
        &mut self,
        group: GroupId,
        Node { op, inputs }: Node,
        preferred: Keys,
    ) -> Option<Plan<'a>> {
        let serial = Need::across(Placement::One, Placement::One);
        let clustered = |keys| Need::across(Placement::Clustered(keys), Placement::Clustered(keys));
        let (need, preferred) = match (op.view(), op.kind) {
            (View::Scan(_, details), _) => {
                let stored = self.put(op, group, &[])?;
                let share = Op::new(OpKind::Scan, [ScanMode::Share as u32, details.0]);
                let is_copied = stored.have.workers == Workers::Replicated;
                return if is_copied { self.put(share, group, &[]) } else { Some(stored) };
            }
            (_, OpKind::Values | OpKind::SharedScan | OpKind::LeafExtension) => {
                return self.put(op, group, &[]);
            }
            (View::Join(kind, on), _) => return self.join(group, kind, on, inputs),
            (View::Union(branches), _) => {
                return self.union(group, op, branches, inputs, preferred);
            }
            (_, OpKind::Extension | OpKind::BinaryExtension) => {
                return self.extension(group, op, inputs);
            }
            (View::Aggregate { phase, keys, calls, .. }, _) => {
                let is_mergeable =
                    self.placer.space.call(Function::Mergeable, [calls.0, 0, 0, 0]) == Some(1);
                if is_mergeable && self.splits_aggregates && phase == Phase::Single {
                    return self.split(group, op, op, inputs[0], clustered(keys));
                }
                (clustered(keys), keys)
            }
            (View::TopN(_, sorted, range) | View::Limit(_, sorted, range), kind) => {
                match self.placer.space.call(Function::Through, [range.0, 0, 0, 0]) {
                    Some(through) if kind == OpKind::TopN || sorted.is_empty() => {
                        let partial = Op::new(kind, [0, sorted.0, through]);
                        return self.split(group, op, partial, inputs[0], serial);
                    }
                    _ if kind == OpKind::TopN => (serial, Keys::NONE),
                    _ => (Need { sorted, ..serial }, Keys::NONE),
                }
            }
            (View::Window(keys, sorted, _), _) => {
                (Need { grouped: keys, sorted, ..clustered(keys) }, keys)
            }
            (View::Output(_, details), _)
                if let Some(need) = self.placer.space.terms.declared_need(details, 0).cloned() =>
            {
                (self.placer.import_need(&need), Keys::NONE)
            }
            (View::Output(sorted, _), _) if sorted.is_empty() => {
                (Need::across(Placement::One, Placement::Any), Keys::NONE)
            }
            (View::Output(sorted, _), _) => (Need { sorted, ..serial }, Keys::NONE),
            (_, OpKind::SingleRow | OpKind::Commit) => (serial, Keys::NONE),
            (View::Whole(details), OpKind::Write) => {
                match self.placer.space.call(Function::WrittenOrder, [details.0, 0, 0, 0])? {
                    0 => (Need::across(Placement::Any, Placement::Spread), Keys::NONE),
                    order => (Need { sorted: Handle::new(order), ..serial }, Keys::NONE),
                }
            }
            _ => {
                let own =
                    self.placer.space.call(Function::Within, [inputs[0].0, preferred.0, 0, 0])?;
                (Need::ANY, Keys::new(own))
            }
        };
        let mut input = self.plan(inputs[0], preferred)?;
        if need.asks_order() && need.workers == Placement::One {
            input = self.sort_in_parallel(input, need)?;
        }
        let input = self.enforce(input, need)?;
        self.put(op, group, &[input])
    }

    /// An operator whose partial step goes below whatever exchanges it needs, if it needs any.
    fn split(
        &mut self,
        group: GroupId,
        op: Op,
        partial: Op,
        input: GroupId,
        need: Need,
    ) -> Option<Plan<'a>> {
        let input = self.plan(input, Keys::NONE)?;
        if self.meets(input, need) {
            return self.put(op, group, &[input]);
        }
        let in_phase = |op: Op, phase: Phase| {
            Op::new(op.kind, [phase as u32, op.arguments[1], op.arguments[2]])
        };
        let (partial, last) = (in_phase(partial, Phase::Partial), in_phase(op, Phase::Final));
        let space = &mut self.placer.space;
        let wanted = space.wanted_below(last, &space[group].required);
        let states = space.add_step(group, Node::new(partial, &[input.group]), &wanted);
        let partial = self.put_by("push-partial-step", &Need::ANY, partial, states, &[input])?;
        let moved = self.enforce(partial, need)?;
        self.put(last, group, &[moved])
    }

    fn extension(&mut self, group: GroupId, op: Op, inputs: [GroupId; 2]) -> Option<Plan<'a>> {
        let mut plans: Vec<Plan> = Vec::new();
        for (side, &input) in inputs[..op.kind.inputs()].iter().enumerate().rev() {
            let declared =
                self.placer.space.terms.declared_need(Handle::new(op.arguments[0]), side);
            let mut need = self.placer.import_need(&declared?.clone());
            let mut plan = self.plan(input, need.workers.keys())?;
            // The first input must be on the workers of the second.
            let is_single = |plan: Plan| plan.have.workers == Workers::Single;
            match plans.first().map(|second| (is_single(second), is_single(plan), need.workers)) {
                Some((true, false, Placement::Any)) => need.workers = Placement::One,
                Some((false, true, Placement::Any)) => need.workers = Placement::Spread,
                Some((false, true, Placement::Clustered(keys))) => {
                    plan =
                        self.enforce(plan, Need::across(Placement::Keyed(keys), Placement::Any))?;
                }
                _ => {}
            }
            plans.insert(0, self.enforce(plan, need)?);
        }
        self.put(op, group, &plans)
    }

    fn union(
        &mut self,
        group: GroupId,
        op: Op,
        branches: Handle<Branches>,
        inputs: [GroupId; 2],
        preferred: Keys,
    ) -> Option<Plan<'a>> {
        let keys = [0, 1]
            .map(|side| self.placer.space.sources(branches, side, preferred).unwrap_or(Keys::NONE));
        let mut plans = [self.plan(inputs[0], keys[0])?, self.plan(inputs[1], keys[1])?];
        let is_single = plans.map(|plan| plan.have.workers == Workers::Single);
        if !keys[0].is_empty() && is_single != [true; 2] {
            plans = self.pair(plans, keys, false)?;
        } else if is_single[0] != is_single[1] {
            let side = usize::from(is_single[1]);
            let spread = Need::across(Placement::Spread, Placement::Any);
            plans[side] = self.remote(plans[side], Route::RoundRobin, spread)?;
        }
        self.put(op, group, &plans)
    }

    fn put(&mut self, op: Op, group: GroupId, inputs: &[Plan<'a>]) -> Option<Plan<'a>> {
        self.put_by("greedy", &Need::ANY, op, group, inputs)
    }

    fn put_by(
        &mut self,
        step: &'a str,
        need: &Need,
        op: Op,
        group: GroupId,
        inputs: &[Plan<'a>],
    ) -> Option<Plan<'a>> {
        let arena = self.placer.space.arena;
        let origin = Origin { rule: step, need: arena.alloc(*need), rewrite: None };
        let inputs = [inputs.first().copied(), inputs.get(1).copied()];
        Some(arena.alloc(self.placer.place(op, group, inputs, origin)?))
    }
}
