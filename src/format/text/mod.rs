//! Plans as text for people.

mod expr;
mod node;
mod property;

use std::fmt;

use super::Names;
use crate::plan::{DistributedPlan, Fragment, Operator, PlanNode};

/// Levels of a tree past this one are not indented further, so the text stays linear in size.
const MAX_INDENT: usize = 64;

impl fmt::Display for DistributedPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Names::of(self);
        for fragment in &self.fragments {
            writeln!(f, "{}", printable(&names.fragment_title(fragment)))?;
            write_tree(f, &names, fragment)?;
            writeln!(f)?;
        }
        let (cost, cluster) = (self.cost, self.cluster);
        write!(
            f,
            "Cost {} µs (cpu {}, network {}, memory {}, fixed {}) on {} of {}",
            figure(cost.total()),
            figure(cost.cpu),
            figure(cost.network),
            figure(cost.memory),
            figure(cost.fixed),
            counted(cluster.workers, "worker"),
            counted(cluster.streams, "stream"),
        )?;
        if !self.search.rewrites.is_empty() {
            write!(f, "\nRewritten by: {}", printable(&self.search.rewrites.join(", ")))?;
        }
        for budget in &self.search.budgets_met {
            write!(f, "\nThe search was cut short: {}", printable(budget))?;
        }
        writeln!(f)
    }
}

fn write_tree(f: &mut fmt::Formatter<'_>, names: &Names, fragment: &Fragment) -> fmt::Result {
    // What each open ancestor draws in its column: a line, while it has inputs still to come.
    let mut margin: Vec<&str> = Vec::new();
    let mut pending = vec![(&fragment.root, 0, true)];
    while let Some((node, depth, is_last)) = pending.pop() {
        margin.truncate(depth.min(MAX_INDENT));
        let (branch, below) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let title = printable(&names.title(node));
        writeln!(f, "{}{branch}{title}  [{}]", margin.concat(), figures(node))?;
        margin.push(below);
        let stem = if node.inputs.is_empty() { "   " } else { "│  " };
        for detail in names.details(node) {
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
    if let Some(bytes) = node.measured.as_ref().and_then(|measured| measured.bytes) {
        text += &format!(" (actual {})", byte_size(bytes as f64));
    }
    text
}

/// A figure with its thousands marked, and with decimals only where they matter.
pub(crate) fn figure(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e13 {
        return format!("{value:.2e}");
    }
    if value.abs() < 99.95 && value.fract() != 0.0 {
        return if value.abs() < 9.995 { format!("{value:.2}") } else { format!("{value:.1}") };
    }
    let mut text = format!("{:.0}", value.abs());
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    if value < 0.0 { format!("-{text}") } else { text }
}

/// A number of rows in a few characters: `7`, `9500`, `12.3K`, `6.00M`.
pub(crate) fn row_count(rows: f64) -> String {
    match rows {
        _ if rows > 0.0 && rows < 0.5 => "<1".into(),
        ..9999.5 => format!("{:.0}", rows.abs()),
        _ => scaled(rows, &["K", "M", "G", "T"]).unwrap_or_else(|| format!("{rows:.2e}")),
    }
}

/// A number of bytes in a few characters: `64 B`, `1.50 MB`.
pub(crate) fn byte_size(bytes: f64) -> String {
    match bytes {
        // An empty sum of floats is a negative zero.
        ..999.5 => format!("{:.0} B", bytes.abs()),
        _ => scaled(bytes, &[" kB", " MB", " GB", " TB", " PB"])
            .unwrap_or_else(|| format!("{bytes:.2e} B")),
    }
}

/// Three digits and a unit, each a thousand times the one before.
fn scaled(mut number: f64, units: &[&str]) -> Option<String> {
    units.iter().find_map(|unit| {
        number /= 1000.0;
        let decimals = usize::from(number < 9.995) + usize::from(number < 99.95);
        (number < 999.5).then(|| format!("{number:.decimals$}{unit}"))
    })
}

/// `1 query`, `2 queries`.
pub(crate) fn counted(count: impl fmt::Display, noun: &str) -> String {
    match (count.to_string().as_str(), noun.strip_suffix('y')) {
        ("1", _) => format!("1 {noun}"),
        (count, Some(stem)) => format!("{count} {stem}ies"),
        (count, None) => format!("{count} {noun}s"),
    }
}

/// Control characters in a user's text would break a line, or drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { line.extend(letter.escape_default()) } else { line.push(letter) }
    }
    line
}
