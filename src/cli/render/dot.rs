//! A plan in Graphviz's language.

use super::markup::shortened;
use super::{GREY, PALE, actual_rows, movement, scan_filter, thickness};
use crate::format::{Names, row_count};
use crate::plan::{DistributedPlan, PlanNode};

pub(crate) fn plan_dot(plan: &DistributedPlan) -> String {
    let (names, thickness) = (Names::of(plan), thickness(plan));
    let mut out = format!(
        "digraph plan {{\n  rankdir=BT; ranksep=0.35; fontname=Helvetica; fontsize=11;\n  \
         labelloc=b; labeljust=l; color=\"{PALE}\";\n  \
         node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];\n  \
         edge [arrowhead=none, fontname=Helvetica, fontsize=10];\n"
    );
    for fragment in &plan.fragments {
        let label = quoted([shortened(&names.fragment_title(fragment), 60)]);
        out += &format!("  subgraph cluster_{} {{\n    label={label};\n", fragment.id);
        out.extend(fragment.root.descendants().map(|node| declaration(node, plan, &names)));
        out += "  }\n";
    }
    let edge = |from: &PlanNode, to: &PlanNode, flow: &PlanNode, colour: &str| {
        let (from, to, width) = (from.id, to.id, thickness(flow));
        format!("  n{from} -> n{to} [penwidth={width:.1}, color=\"{colour}\"];\n")
    };
    for node in plan.nodes() {
        out.extend(node.inputs.iter().map(|input| edge(input, node, input, PALE)));
        let colour = movement(node).map_or(GREY, |(_, colour)| colour);
        out.extend(node.source().map(|id| edge(&plan.fragments[id].root, node, node, colour)));
    }
    out + "}\n"
}

fn declaration(node: &PlanNode, plan: &DistributedPlan, names: &Names) -> String {
    let mut rows = format!("rows {}", row_count(node.rows));
    rows.extend(actual_rows(node).map(|actual| format!(", actual {actual}")));
    let texts = [names.title(node)].into_iter().chain(scan_filter(node, names));
    let cost = format!("cost {}", plan.cost_words(node.cost.total()));
    let label = quoted(texts.map(|text| shortened(&text, 60)).chain([rows, cost]));
    let details = names.details(node).into_iter().take(20);
    let tooltip = quoted(details.map(|detail| shortened(&detail, 120)));
    let colour = movement(node).map_or(GREY, |(_, colour)| colour);
    format!("    n{} [label={label}, tooltip={tooltip}, color=\"{colour}\"];\n", node.id)
}

/// Lines as one string, in which Graphviz finds no escape and no entity.
fn quoted(lines: impl IntoIterator<Item = String>) -> String {
    let escape =
        |line: String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
