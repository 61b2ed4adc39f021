//! Plans and benchmarks as DOT, SVG and HTML.
//!
//! Everything is laid out here, so a page runs no script and fetches nothing. All text goes through
//! [`markup::escape`] or its DOT twin on its way out.

mod benchmark;
mod chart;
mod diagram;
mod dot;
mod layout;
mod markup;
mod page;
mod pair;
mod stages;
mod svg;

pub(super) use benchmark::benchmark_page;
pub(super) use diagram::{Diagram, diagrams_page, diagrams_svg};
pub(super) use dot::plan_dot;
pub(super) use page::plan_page;
pub(super) use pair::{pair_page, pair_svg};
pub(super) use stages::stages_text;
pub(super) use svg::plan_svg;

use crate::format::{Names, row_count};
use crate::plan::{DistributedPlan, ExchangeKind, Operator, PlanNode};

// Okabe and Ito's colours, which readers with a colour deficiency can tell apart.
const BLUE: &str = "#0072b2";
const ORANGE: &str = "#e69f00";
const GREEN: &str = "#009e73";
const PURPLE: &str = "#cc79a7";
const RED: &str = "#d55e00";
const SKY: &str = "#56b4e9";
const INK: &str = "#1c2127";
const GREY: &str = "#66707a";
const PALE: &str = "#c3cad1";
/// Behind the figures of what costs most.
const HEAT: &str = "#f6c9a8";

/// The name and colour of the way in which a node gets rows from elsewhere, if it does.
fn movement(node: &PlanNode) -> Option<(&'static str, &'static str)> {
    match &node.operator {
        Operator::SharedScan(_) => Some(("shared", SKY)),
        Operator::RuntimeFilter(_) | Operator::BuildFilter(_) => Some(("filter", RED)),
        Operator::Exchange(exchange) => Some(match exchange.kind {
            ExchangeKind::Hash(_) => ("hash", BLUE),
            ExchangeKind::Broadcast => ("broadcast", ORANGE),
            ExchangeKind::RoundRobin => ("round robin", GREEN),
            ExchangeKind::Merge(_) => ("merge", PURPLE),
            ref other => (other.name(), GREY),
        }),
        _ => None,
    }
}

/// The condition of a scan, if it has one.
fn scan_filter(node: &PlanNode, names: &Names) -> Option<String> {
    Some(format!("where {}", names.expr(node.operator.as_scan()?.filter.as_ref()?)))
}

/// The share of a plan's cost that this much is.
fn share_of_cost(cost: f64, plan: &DistributedPlan) -> f64 {
    (cost / plan.cost.total().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
}

/// Measured rows if there are any, and otherwise the estimate.
fn rows(node: &PlanNode) -> f64 {
    node.measured.as_ref().map_or(node.rows, |measured| measured.rows as f64)
}

fn actual_rows(node: &PlanNode) -> Option<String> {
    node.measured.as_ref().map(|measured| row_count(measured.rows as f64))
}

/// The width of the line that carries a node's rows. It grows with their square root, since on a
/// linear scale all but the largest flow would be hairlines.
fn thickness(plan: &DistributedPlan) -> impl Fn(&PlanNode) -> f64 + use<> {
    let most = plan.nodes().map(rows).fold(1.0, f64::max);
    move |node| 1.5 + 10.5 * (rows(node) / most).sqrt()
}
