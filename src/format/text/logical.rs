//! A logical plan as an outline.

use std::fmt;

use super::{MAX_INDENT, printable};
use crate::format::Names;
use crate::plan::LogicalPlan;

impl fmt::Display for LogicalPlan {
    /// Writes an operator a line, each above its inputs. Shared subplans come first.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Names::new(&self.columns);
        for plan in self.shared.iter().chain([self]) {
            let mut pending = vec![(plan.nodes.len() - 1, 0)];
            while let Some((position, depth)) = pending.pop() {
                let node = &plan.nodes[position];
                let mut parts = vec![names.operator(&node.operator)];
                if let Some(scan) = node.operator.as_scan() {
                    let columns: Vec<_> = scan.columns.iter().map(|(column, _)| *column).collect();
                    parts[0] += &format!(" ({})", names.columns(&columns));
                }
                parts.extend(names.operator_details(&node.operator));
                let margin = "  ".repeat(MAX_INDENT.min(depth));
                writeln!(f, "{margin}{}", printable(&parts.join("; ")))?;
                pending.extend(node.inputs.iter().rev().map(|input| (*input, depth + 1)));
            }
        }
        Ok(())
    }
}
