//! Places a logical plan by guessing, and keeps each guess that the verifier accepts.
//!
//! It knows no rule, so it finds the plans that the verifier should refuse and does not.

use fastrand::Rng;

use super::random::{Dice, hash_function};
use super::tree::{cut, exchange, node, over};
use crate::catalog::Layout;
use crate::plan::*;
use crate::property::Hashing;

const GUESSES_PER_OPERATOR: usize = 60;

/// Gives none if the guesses lead nowhere, as they do from a replicated result.
pub(super) fn guessed(
    plan: &LogicalPlan,
    cluster: Cluster,
    random: &mut Rng,
) -> Option<DistributedPlan> {
    let root = Guesser { plan, cluster, random }.place(plan.nodes.len() - 1)?;
    Some(cut(root, cluster, plan.columns.clone()))
}

struct Guesser<'a> {
    plan: &'a LogicalPlan,
    cluster: Cluster,
    random: &'a mut Rng,
}

impl Guesser<'_> {
    fn place(&mut self, position: usize) -> Option<PlanNode> {
        let LogicalNode { operator, inputs } = &self.plan.nodes[position];
        let inputs: Vec<_> = inputs.iter().map(|at| self.place(*at)).collect::<Option<_>>()?;
        let mut columns = Vec::from_iter(inputs.iter().flat_map(|input| input.columns.clone()));
        operator.for_each_defined(&mut |column| columns.push(column));
        let mut read = ColumnSet::default();
        for later in &self.plan.nodes[position + 1..] {
            later.operator.for_each_read(&mut |column| _ = read.insert(column));
        }
        columns.retain(|column| read.contains(*column));
        match operator {
            Operator::Write(write) => columns = vec![write.file, write.rows],
            Operator::Commit(commit) => columns = vec![commit.total],
            _ => {}
        }
        let whole = node(operator.clone(), inputs, columns);
        // Early guesses move little, so that they lean on what the verifier derives.
        (0..GUESSES_PER_OPERATOR).find_map(|failures| {
            let guess = self.guess(whole.clone(), (0.1 + failures as f64 * 0.08).min(0.85));
            self.is_accepted(&guess).then_some(guess)
        })
    }

    /// Whether a subplan verifies. Only the end that is put on it for that may be at fault.
    fn is_accepted(&self, subplan: &PlanNode) -> bool {
        let verify = |root| cut(root, self.cluster, self.plan.columns.clone()).verify();
        if let Operator::Output(_) = subplan.operator {
            return verify(subplan.clone()).is_ok();
        }
        let mut end = over(subplan.clone(), Operator::Output(Output::new(vec![], vec![])));
        end.rule = Some("end".into());
        verify(end).err().is_none_or(|error| error.to_string().contains("by rule `end`"))
    }

    fn guess(&mut self, mut whole: PlanNode, eagerness: f64) -> PlanNode {
        if self.random.chance(0.4) {
            split(&mut whole);
        }
        match &mut whole.operator {
            Operator::Scan(scan) if scan.table.layout == Layout::Replicated => {
                scan.mode =
                    self.random.one_of(&[ScanMode::Stored, ScanMode::OneCopy, ScanMode::Share]);
            }
            Operator::Aggregate(aggregate) => aggregate.streaming = self.random.chance(0.3),
            _ => {}
        }
        // Inputs share these draws, or they would seldom be hashed alike.
        let draws = self.random.u64(..);
        for (position, input) in std::mem::take(&mut whole.inputs).into_iter().enumerate() {
            let (keys, order) = interests(&whole.operator, position);
            whole.inputs.push(self.moved(input, &keys, order, eagerness, Rng::with_seed(draws)));
        }
        whole
    }

    fn moved(
        &mut self,
        mut input: PlanNode,
        keys: &[ColumnId],
        order: Vec<SortKey>,
        eagerness: f64,
        mut shared: Rng,
    ) -> PlanNode {
        let keys = if keys.is_empty() { input.columns.clone() } else { keys.to_vec() };
        for scope in [Scope::Remote, Scope::Local] {
            let count = shared.usize(1..=2);
            let hashing = Hashing {
                keys: shared.some_of(&keys, count),
                function: hash_function(&mut shared),
            };
            let kind = match self.random.u8(..10) {
                0..4 => ExchangeKind::Hash(hashing),
                4 => ExchangeKind::RoundRobin,
                5 if !order.is_empty() => ExchangeKind::Merge(order.clone()),
                5 | 6 if scope == Scope::Remote => ExchangeKind::Broadcast,
                _ => ExchangeKind::Gather,
            };
            if self.random.chance(eagerness) {
                input = exchange(input, scope, kind);
            }
        }
        if !order.is_empty() && self.random.chance(eagerness) {
            let skipped = self.random.one_of(&[0, 0, 0, 1]);
            input = over(input, Operator::Sort(order[skipped..].to_vec()));
        }
        input
    }
}

/// Makes the node a final step above a partial one, if it has steps.
fn split(whole: &mut PlanNode) {
    let mut partial = whole.clone();
    match (&mut whole.operator, &mut partial.operator) {
        (Operator::Aggregate(last), Operator::Aggregate(first)) => {
            (first.step, last.step) = (Step::Partial, Step::Final);
            let states = first.calls.iter().map(|call| call.state);
            partial.columns = first.keys.iter().copied().chain(states).collect();
        }
        (Operator::TopN(last), Operator::TopN(first))
        | (Operator::Limit(last), Operator::Limit(first)) => {
            (first.step, last.step) = (Step::Partial, Step::Final);
            (first.offset, first.count) = (0, last.count.map(|count| count + last.offset));
            partial.columns = partial.inputs[0].columns.clone();
        }
        _ => return,
    }
    whole.inputs = vec![partial];
}

/// The keys and the order that may help an operator, for one of its inputs.
fn interests(operator: &Operator, input: usize) -> (Vec<ColumnId>, Vec<SortKey>) {
    let (keys, order) = match operator {
        Operator::Join(join) => {
            return (join.keys.iter().map(|&(left, right)| [left, right][input]).collect(), vec![]);
        }
        Operator::Union(union) => return (union.sources[input].clone(), vec![]),
        Operator::Aggregate(aggregate) => (&aggregate.keys[..], &[][..]),
        Operator::Extension(extension) => (&extension.needs[input].grouped[..], &[][..]),
        Operator::Window(window) => (&window.partition[..], &window.order[..]),
        Operator::Limit(Limit { order, .. }) | Operator::Output(Output { order, .. }) => {
            (&[][..], &order[..])
        }
        _ => Default::default(),
    };
    (keys.to_vec(), keys.iter().copied().map(SortKey::ascending).chain(order.to_vec()).collect())
}
