//! The choices that a plan makes, apart from its estimates and the size of its cluster.

use std::collections::BTreeSet;

use crate::format::printable;
use crate::plan::{ColumnId, DistributedPlan, ExchangeKind, Operator, PlanNode, Scope, Step};

/// One phrase per choice, each after those of its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Shape(Vec<String>);

/// The aliases of the tables below a node.
type Tables<'a> = BTreeSet<&'a str>;

impl Shape {
    pub fn of(plan: &DistributedPlan) -> Self {
        let mut shape = Self(Vec::new());
        let mut below_fragment = vec![Tables::new(); plan.fragments.len()];
        for (position, fragment) in plan.fragments.iter().enumerate().rev() {
            below_fragment[position] = shape.add(&fragment.root, plan, &below_fragment);
        }
        shape
    }

    /// The same on every machine: it is the 64-bit FNV-1a hash of the phrases.
    pub fn fingerprint(&self) -> String {
        let hash = self.0.join("\n").bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        format!("{hash:016x}")
    }

    /// The choices that go and those that come, from one plan to another.
    pub fn changes(from: &DistributedPlan, to: &DistributedPlan) -> (Vec<String>, Vec<String>) {
        let (before, after) = (Self::of(from), Self::of(to));
        (before.without(&after), after.without(&before))
    }

    /// The choices that this plan makes more often than `other` does.
    pub fn without(&self, other: &Self) -> Vec<String> {
        let mut left = self.0.clone();
        for choice in &other.0 {
            if let Some(position) = left.iter().position(|own| own == choice) {
                left.remove(position);
            }
        }
        left
    }

    fn add<'a>(
        &mut self,
        node: &'a PlanNode,
        plan: &DistributedPlan,
        below_fragment: &[Tables<'a>],
    ) -> Tables<'a> {
        let mut inputs: Vec<_> =
            node.inputs.iter().map(|input| self.add(input, plan, below_fragment)).collect();
        inputs.extend(node.source().map(|source| below_fragment[source].clone()));
        if let Operator::Scan(scan) = &node.operator {
            inputs.push(Tables::from([&*scan.alias]));
        }
        if let Some(choice) = choice(node, plan) {
            let list = |tables: &Tables| Vec::from_iter(tables.iter().copied()).join(", ");
            let lists: Vec<_> = inputs.iter().map(|tables| format!("[{}]", list(tables))).collect();
            self.0.push(format!("{choice} of {}", lists.join(" and ")));
        }
        // The rows of a filter's source go no further.
        let passed =
            if matches!(node.operator, Operator::RuntimeFilter(_)) { 1 } else { inputs.len() };
        inputs.into_iter().take(passed).flatten().collect()
    }
}

fn choice(node: &PlanNode, plan: &DistributedPlan) -> Option<String> {
    let names = |keys: &[ColumnId]| {
        keys.iter().map(|key| &*plan.columns[*key].name).collect::<Vec<_>>().join(", ")
    };
    let name = node.operator.name();
    let stepped = |step: Step| match step {
        Step::Single => name.to_owned(),
        _ => format!("{step:?} {name}").to_lowercase(),
    };
    Some(match &node.operator {
        Operator::Project(_) | Operator::Output(_) | Operator::Values(_) => return None,
        Operator::Scan(scan) => format!("{:?} scan", scan.mode).to_lowercase(),
        Operator::Exchange(exchange) => {
            let scope = if exchange.scope == Scope::Remote { "remote" } else { "local" };
            match &exchange.kind {
                ExchangeKind::Hash(hashing) => format!("{scope} hash({})", names(&hashing.keys)),
                kind => format!("{scope} {}", kind.name()),
            }
        }
        Operator::Join(join) => format!("{} join", join.kind.name()),
        Operator::Aggregate(aggregate) => {
            let method = if aggregate.streaming { "streaming " } else { "" };
            format!("{method}{}({})", stepped(aggregate.step), names(&aggregate.keys))
        }
        Operator::TopN(limit) | Operator::Limit(limit) => stepped(limit.step),
        _ => name.to_owned(),
    })
}

/// A line for each choice that went, and for each that came.
pub(super) fn change_lines(removed: &[String], added: &[String]) -> String {
    let signed = removed.iter().map(|choice| ('-', choice)).chain(added.iter().map(|c| ('+', c)));
    signed.map(|(sign, choice)| format!("  {sign} {}\n", printable(choice))).collect()
}

pub(super) fn exchanges(plan: &DistributedPlan, scope: Scope) -> impl Iterator<Item = &PlanNode> {
    plan.nodes().filter(
        move |node| matches!(&node.operator, Operator::Exchange(found) if found.scope == scope),
    )
}

/// The estimate of `rows_moved`.
pub(super) fn estimated_rows_moved(plan: &DistributedPlan) -> f64 {
    exchanges(plan, Scope::Remote).fold(0.0, |sum, node| sum + node.rows)
}
