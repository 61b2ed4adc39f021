//! The page of a plan: its picture, and a panel per operator that a click shows.

use super::markup::{self, escape, paragraph};
use super::stages;
use super::svg::{BAD_Q_ERROR, FONT, draw};
use crate::cli::input::Query;
use crate::cli::shape::{estimated_rows_moved, exchanges};
use crate::format::{Names, byte_size, counted, duration, figure};
use crate::plan::{Cost, DistributedPlan, Fragment, PlanNode, Scope};

pub(crate) fn plan_page(
    plan: &DistributedPlan,
    query: Option<&Query>,
    only_stages: bool,
) -> String {
    let names = Names::of(plan);
    let mut body: String =
        summary(plan, only_stages).iter().map(|sentence| paragraph(sentence)).collect();
    if let Some(sql) = query.and_then(|query| query.sql().ok()) {
        body += &format!("<details><summary>SQL</summary><pre>{}</pre></details>\n", escape(&sql));
    }
    body += "<input type=\"checkbox\" id=\"fit\"> <label for=\"fit\">Fit to the window</label>\n";
    body += &if only_stages { stages::draw(plan) } else { draw(plan, &names, true) }.svg(FONT);
    for fragment in plan.fragments.iter().filter(|_| !only_stages) {
        body.extend(fragment.root.descendants().map(|node| panel(node, fragment, &names)));
    }
    let title = query.map_or("Saved plan".into(), |query| format!("Plan of {}", query.name));
    markup::page(&title, "plan", &body)
}

fn summary(plan: &DistributedPlan, only_stages: bool) -> Vec<String> {
    let mut facts = format!(
        "{} on {} of {}. Cost {}. Rows moved: {} estimated",
        counted(plan.fragments.len(), "fragment"),
        counted(plan.cluster.workers, "worker"),
        counted(plan.cluster.streams, "stream"),
        cost(plan.cost),
        figure(estimated_rows_moved(plan).round()),
    );
    let mut guide = String::from(
        "Rows flow upwards and to the left, on lines whose width grows with the square root of their \
         number. A join's build side branches off. Click an operator for its details, and an \
         exchange for the need and the have that placed it.",
    );
    if plan.nodes().any(|node| node.measured.is_some()) {
        let measured = exchanges(plan, Scope::Remote).filter_map(|node| node.measured.as_ref());
        facts += &format!(", {} actual", figure(measured.map(|m| m.rows).sum::<u64>() as f64));
        guide += &format!(" A red count is {BAD_Q_ERROR} or more times off its estimate.");
    }
    let budgets = plan.search.budgets_met.iter();
    let budgets = budgets.map(|budget| format!("The search was cut short: {budget}"));
    [facts + "."].into_iter().chain((!only_stages).then_some(guide)).chain(budgets).collect()
}

fn cost(cost: Cost) -> String {
    let [total, cpu, network, memory, fixed] =
        [cost.total(), cost.cpu, cost.network, cost.memory, cost.fixed].map(duration);
    format!("{total} (CPU {cpu}, network {network}, memory {memory}, fixed {fixed})")
}

fn panel(node: &PlanNode, fragment: &Fragment, names: &Names) -> String {
    let mut rows = format!("{} estimated", figure(node.rows));
    let mut bytes = format!("{} estimated", byte_size(node.bytes));
    let mut per_task = String::new();
    if let Some(measured) = &node.measured {
        rows += &format!(", {} actual", figure(measured.rows as f64));
        bytes.extend(measured.bytes.map(|bytes| format!(", {} actual", byte_size(bytes as f64))));
        bytes.extend(
            measured.wire_bytes.map(|sent| format!(", {} on the wire", byte_size(sent as f64))),
        );
        let counts = measured.rows_per_task.iter().map(|rows| figure(*rows as f64));
        per_task = counts.collect::<Vec<_>>().join(" · ");
    }
    let gap = node.enforcement.as_deref();
    let facts = [
        ("Need", gap.map(|gap| names.need(&gap.need)).unwrap_or_default()),
        ("Have", gap.map(|gap| names.have(&gap.have)).unwrap_or_default()),
        ("Details", names.operator_details(&node.operator).join("\n")),
        ("Rule", node.rule.as_deref().unwrap_or_default().to_owned()),
        ("Rows", rows),
        ("Rows per task", per_task),
        ("Bytes", bytes),
        ("Cost", cost(node.cost)),
        ("Used", node.measured.as_ref().and_then(crate::format::usage).unwrap_or_default()),
        ("Columns", names.columns(&node.columns)),
        ("Node", format!("{} of {}", node.id, names.fragment_title(fragment))),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts = facts.map(|(name, value)| format!("<dt>{name}</dt><dd>{}</dd>", escape(value)));
    // A link to an id that nothing has closes the panel without scrolling.
    format!(
        "<aside id=\"node-{}\"><a href=\"#closed\">Close</a><h2>{}</h2><dl>{}</dl></aside>\n",
        node.id,
        escape(&names.title(node)),
        facts.collect::<String>(),
    )
}
