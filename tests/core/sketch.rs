//! A plan as a few lines: only its operators, in one tree across fragments.

use exchequer::plan::*;

pub fn sketch(plan: &DistributedPlan) -> String {
    let mut text = String::new();
    let shared = plan.fragments.iter().filter(|fragment| fragment.output.is_none());
    shared.for_each(|fragment| add(plan, &fragment.root, 0, &mut text));
    text
}

/// A chain of operators goes on one line, and the inputs of a join or a union each on their own.
fn add(plan: &DistributedPlan, top: &PlanNode, depth: usize, text: &mut String) {
    let (mut chain, mut node) = (Vec::new(), top);
    loop {
        chain.extend(title(plan, node));
        node = match (&node.operator, node.inputs.as_slice()) {
            (Operator::Exchange(Exchange { source: Some(id), .. }), _) => &plan.fragments[*id].root,
            (_, [input]) => input,
            _ => break,
        };
    }
    *text += &format!("{}{}\n", "  ".repeat(depth), chain.join(" <- "));
    node.inputs.iter().for_each(|input| add(plan, input, depth + 1, text));
}

fn title(plan: &DistributedPlan, node: &PlanNode) -> Option<String> {
    let names = |columns: &[ColumnId]| {
        let names: Vec<&str> = columns.iter().map(|column| &*plan.columns[*column].name).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    };
    let step = |step| {
        if step == Step::Single { String::new() } else { format!("{step:?} ").to_lowercase() }
    };
    let name = node.operator.name();
    Some(match &node.operator {
        Operator::Project(_) | Operator::Output(_) => return None,
        Operator::Scan(scan) => scan.alias.to_string(),
        Operator::Join(join) => format!("{} join", join.kind.name()),
        Operator::TopN(limit) | Operator::Limit(limit) => format!("{}{name}", step(limit.step)),
        Operator::Aggregate(aggregate) => {
            let method = if aggregate.streaming { "streaming " } else { "" };
            format!("{}{method}{name}{}", step(aggregate.step), names(&aggregate.keys))
        }
        Operator::Exchange(Exchange { scope, kind, .. }) => {
            let keys =
                if let ExchangeKind::Hash(hash) = kind { names(&hash.keys) } else { String::new() };
            match scope {
                Scope::Remote => format!("{}{keys}", kind.name().to_uppercase()),
                Scope::Local => format!("local {}{keys}", kind.name()),
            }
        }
        _ => name.into(),
    })
}
