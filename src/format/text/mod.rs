//! Plans as text for people.

mod expr;
mod logical;
mod node;
mod property;
mod words;

use std::fmt;

pub(crate) use words::{byte_size, counted, duration, figure, printable, row_count};

use super::Names;
use crate::plan::{DistributedPlan, Fragment, Measurement, Operator, PlanNode};

/// Levels of a tree past this one are not indented further, so the text stays linear in size.
const MAX_INDENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    Costed,
    /// With costs, and without details.
    Brief,
}

/// With `{:#}`, each node also has its cost, and costs are in readable units.
impl fmt::Display for DistributedPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, if f.alternate() { Style::Costed } else { Style::Plain })
    }
}

impl DistributedPlan {
    /// Its text with one line for each node, which has the node's rows and cost.
    pub fn brief(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write(f, Style::Brief))
    }

    /// A node's own cost, and its share of the plan's if that is worth a mention: `1.50 ms, 12%`.
    pub(crate) fn cost_words(&self, micros: f64) -> String {
        match 100.0 * micros / self.cost.total() {
            share if share >= 1.0 => format!("{}, {share:.0}%", duration(micros)),
            _ => duration(micros),
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, style: Style) -> fmt::Result {
        let names = Names::of(self);
        for fragment in &self.fragments {
            writeln!(f, "{}", printable(&names.fragment_title(fragment)))?;
            write_tree(f, self, &names, fragment, style)?;
            writeln!(f)?;
        }
        let (cost, cluster) = (self.cost, self.cluster);
        let (amount, unit): (fn(f64) -> String, _) =
            if style == Style::Plain { (figure, " µs") } else { (duration, "") };
        write!(
            f,
            "Cost {}{unit} (cpu {}, network {}, memory {}, fixed {}) on {} of {}",
            amount(cost.total()),
            amount(cost.cpu),
            amount(cost.network),
            amount(cost.memory),
            amount(cost.fixed),
            counted(cluster.workers, "worker"),
            counted(cluster.streams, "stream"),
        )?;
        if !self.search.rewrites.is_empty() {
            write!(f, "\nRewritten by: {}", printable(&self.search.rewrites.join(", ")))?;
        }
        for budget in &self.search.budgets_met {
            write!(f, "\nThe search was cut short: {}", printable(budget))?;
        }
        for change in &self.search.replans {
            write!(f, "\nPlanned again: {}", printable(change))?;
        }
        writeln!(f)
    }
}

fn write_tree(
    f: &mut fmt::Formatter<'_>,
    plan: &DistributedPlan,
    names: &Names,
    fragment: &Fragment,
    style: Style,
) -> fmt::Result {
    // What each open ancestor draws in its column: a line, while it has inputs still to come.
    let mut margin: Vec<&str> = Vec::new();
    let mut pending = vec![(&fragment.root, 0, true)];
    while let Some((node, depth, is_last)) = pending.pop() {
        margin.truncate(depth.min(MAX_INDENT));
        let (branch, below) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let title = printable(&names.title(node));
        let used = node.measured.as_ref().and_then(usage).map(|used| format!("  [{used}]"));
        let (figures, used) = (figures(node), used.unwrap_or_default());
        write!(f, "{}{branch}{title}  [{figures}]{used}", margin.concat())?;
        match style {
            Style::Plain => writeln!(f)?,
            _ => writeln!(f, "  [cost {}]", plan.cost_words(node.cost.total()))?,
        }
        margin.push(below);
        let stem = if node.inputs.is_empty() { "   " } else { "│  " };
        for detail in names.details(node).into_iter().filter(|_| style != Style::Brief) {
            writeln!(f, "{}{stem}{}", margin.concat(), printable(&detail))?;
        }
        let inputs = node.inputs.iter().rev().enumerate();
        pending.extend(inputs.map(|(from_end, input)| (input, depth + 1, from_end == 0)));
    }
    Ok(())
}

/// A node's id, and its estimated and measured size.
fn figures(node: &PlanNode) -> String {
    let mut text = format!("node {}, rows {}", node.id, row_count(node.rows));
    if let Some(measured) = &node.measured {
        text += &format!(" (actual {})", measured.rows);
    }
    if matches!(&node.operator, Operator::Exchange(exchange) if exchange.source.is_some()) {
        text += &format!(", {}", byte_size(node.bytes));
    }
    if let Some(Measurement { bytes: Some(bytes), wire_bytes, .. }) = node.measured {
        let sent = wire_bytes.map(|sent| format!(", {} on the wire", byte_size(sent as f64)));
        text += &format!(" (actual {}{})", byte_size(bytes as f64), sent.unwrap_or_default());
    }
    text
}

/// A node's measured CPU time, and its memory if it held any.
pub(crate) fn usage(measured: &Measurement) -> Option<String> {
    let cpu = format!("cpu {:.1} ms", measured.cpu?.as_secs_f64() * 1e3);
    Some(match measured.peak_memory_bytes {
        Some(bytes @ 1..) => format!("{cpu}, peak {}", byte_size(bytes as f64)),
        _ => cpu,
    })
}
