//! Estimates and costs a plan that no search chose, such as a saved and edited one.

use std::borrow::Cow;

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use crate::optimizer::Optimizer;
use crate::optimizer::groups::{Branches, GroupId, Member, Node, Op, RowCounts, Space, View};
use crate::optimizer::physical::{Candidate, Need, Origin, Placer};
use crate::plan::{ColumnSet, Cost, DistributedPlan, JoinKind, Operator, PlanNode, Scope, Union};
use crate::rule::OpKind;
use crate::stack::descend;
use crate::{Error, ErrorKind, Result};

type Plan<'a> = &'a Candidate<'a>;

struct Recoster<'a> {
    placer: Placer<'a>,
    /// By fragment, its plan, and its position among the shared ones.
    fragments: FxHashMap<usize, (Plan<'a>, usize)>,
    /// By node, its rows, its bytes and its cost.
    figures: FxHashMap<usize, (f64, f64, Cost)>,
    /// By group, the columns that it or anything below it gives.
    below: FxHashMap<GroupId, ColumnSet>,
}

impl Optimizer {
    /// Estimates and costs a verified plan again, on the cluster that it was made for.
    ///
    /// A row count for a join that the plan does not have is no error, so that one file of counts
    /// serves every join order.
    pub(crate) fn recost(&self, plan: &mut DistributedPlan) -> Result<()> {
        let arena = Bump::new();
        let mut space = Space::new(&arena, &plan.columns, plan.cluster.workers);
        space.row_counts = RowCounts::new(&self.settings.row_counts);
        let placer = Placer::new(space, plan.cluster, &self.settings.weights);
        let (fragments, figures, below) = Default::default();
        let mut recoster = Recoster { placer, fragments, figures, below };
        for fragment in plan.fragments.iter().rev() {
            let placed = recoster.node(&fragment.root)?;
            recoster.fragments.insert(fragment.id, (placed, recoster.placer.shared.len()));
            recoster.placer.shared.push(placed);
            recoster.placer.space.shared.push(placed.group);
        }
        let figures = std::mem::take(&mut recoster.figures);
        drop(recoster);
        let mut pending: Vec<&mut PlanNode> =
            plan.fragments.iter_mut().map(|it| &mut it.root).collect();
        while let Some(node) = pending.pop() {
            (node.rows, node.bytes, node.cost) = figures[&node.id];
            pending.extend(&mut node.inputs);
        }
        plan.cost = plan.nodes().fold(Cost::default(), |sum, node| sum + node.cost);
        Ok(())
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
        let placed = match &node.operator {
            Operator::Union(union) => self.union(union, &inputs, &wanted),
            _ => {
                let op = self.placer.space.terms.op(operator);
                self.place(op, &inputs, &wanted)
            }
        };
        let fault = || {
            Error::new(
                ErrorKind::Plan,
                format!("node {} cannot be costed where it stands", node.id),
            )
        };
        let placed = placed.ok_or_else(fault)?;
        let (rows, bytes) = self.placer.volume(placed, &node.columns);
        self.figures.insert(node.id, (rows, bytes, self.placer.own_cost(placed)));
        Ok(placed)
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
            let branches = Branches { columns, sources: [united.1, sources[next]] };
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

    fn place(&mut self, op: Op, inputs: &[Plan<'a>], wanted: &ColumnSet) -> Option<Plan<'a>> {
        let groups: Vec<_> = inputs.iter().map(|input| input.group).collect();
        let group = match op.kind.is_enforcer() {
            true => groups[0],
            false => {
                let node = self.without_reduction(Node::new(op, &groups));
                let node = self.without_partial_ranking(node);
                self.add_group(node, wanted)
            }
        };
        let origin = Origin { rule: "", need: &Need::ANY, rewrite: None };
        let placed = self.placer.place(
            op,
            group,
            [inputs.first().copied(), inputs.get(1).copied()],
            origin,
        )?;
        Some(self.placer.space.arena.alloc(placed))
    }

    fn add_group(&mut self, node: Node, wanted: &ColumnSet) -> GroupId {
        let space = &mut self.placer.space;
        let group = space.add_group(Member::given(node), wanted);
        space.update_width(group);
        let mut below = space[group].columns.clone();
        node.inputs().iter().for_each(|input| below.add_all(&self.below[input]));
        self.below.insert(group, below);
        group
    }

    /// A join as it was before one input was reduced by a part of the other. It gives the same
    /// rows, and its estimate does not count that part's filters twice.
    fn without_reduction(&mut self, mut node: Node) -> Node {
        let View::Join(kind, _) = node.op.view() else { return node };
        let sides: &[usize] = match kind {
            JoinKind::Inner => &[1, 0],
            JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => &[0],
            JoinKind::Full => &[],
            _ => &[1],
        };
        for &side in sides {
            let other = self.below[&node.inputs[1 - side]].clone();
            let whole = self.unreduced(node.inputs[side], &other);
            if std::mem::replace(&mut node.inputs[side], whole) != whole {
                break;
            }
        }
        node
    }

    /// A filter on a rank, over all rows and not just those that a partial step has left.
    fn without_partial_ranking(&mut self, node: Node) -> Node {
        let space = &self.placer.space;
        let below = |node: Node, kind| {
            let input = space[*node.inputs().first()?].origin();
            (input.op.kind == kind).then_some(input)
        };
        let window = below(node, OpKind::Window).filter(|_| node.op.kind == OpKind::Filter);
        let partial = window.and_then(|window| below(window, OpKind::PartitionTopN));
        let Some((window, partial)) = window.zip(partial) else { return node };
        let wanted = space[node.inputs[0]].required.clone();
        Node::new(node.op, &[self.add_group(Node::new(window.op, partial.inputs()), &wanted)])
    }

    /// A group without its semi joins against a second copy of these columns.
    fn unreduced(&mut self, group: GroupId, copied: &ColumnSet) -> GroupId {
        let has_copy = |group: GroupId| self.below[&group].intersects(copied);
        if !has_copy(group) {
            return group;
        }
        let origin = self.placer.space[group].origin();
        if let View::Join(kind @ (JoinKind::Semi | JoinKind::RightSemi), _) = origin.op.view() {
            let kept = origin.inputs[usize::from(kind == JoinKind::RightSemi)];
            if !has_copy(kept) {
                return kept;
            }
        }
        let mut node = origin;
        for (position, input) in origin.inputs().iter().enumerate() {
            node.inputs[position] = descend(|| self.unreduced(*input, copied));
        }
        let wanted = self.placer.space[group].required.clone();
        if node == origin { group } else { self.add_group(node, &wanted) }
    }
}
