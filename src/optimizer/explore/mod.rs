//! Exploration: finds the logical plans that are equivalent to the query.
//!
//! The query and its join orders go into an e-graph, the logical rules rewrite that to a fixpoint,
//! and each class is then extracted as a group of the memo.

mod demand;
mod egraph;
mod import;
mod join_order;
mod promising;
mod rewrite;
#[cfg(test)]
mod tests;

use egraph::EGraph;

use crate::Result;
use crate::optimizer::groups::{GroupId, Node, Space};
use crate::plan::{ColumnSet, LogicalPlan, Scan};
use crate::rule::{Pass, RuleIndex};

/// Puts a query into the e-graph.
struct Importer<'a> {
    egraph: EGraph<'a>,
    budgets_met: Vec<String>,
}

pub(crate) struct Explored<'a> {
    pub space: Space<'a>,
    pub root: GroupId,
    pub budgets_met: Vec<String>,
}

/// The width at which to search, for a query that handles so many rows.
pub(crate) type UsefulWidth<'w> = Option<&'w dyn Fn(f64) -> u32>;

/// Explores `shared` and then `main`.
pub(crate) fn explore<'a>(
    space: Space<'a>,
    rules: &RuleIndex,
    (shared, main): (&'a [LogicalPlan], &'a LogicalPlan),
    useful_width: UsefulWidth,
) -> Result<Explored<'a>> {
    let mut importer = Importer { egraph: egraph::new(space), budgets_met: Vec::new() };
    let mut roots = Vec::new();
    for plan in shared {
        let output = importer.import_plan(plan);
        let body = importer.space()[output].origin.node.inputs[0];
        importer.space_mut().shared.push(body);
        roots.push(output);
    }
    roots.push(importer.import_plan(main));
    importer.space_mut().close_row_counts()?;
    let Importer { mut egraph, mut budgets_met } = importer;
    rewrite::saturate(&mut egraph, rules, Pass::Rewrites, &mut budgets_met);
    // A table's layout holds its stage to all workers.
    let is_laid_out = |scan: &Scan| !scan.table.layout.keys().is_empty();
    if let Some(width) = useful_width.filter(|_| !egraph.analysis.space.scans().any(is_laid_out)) {
        egraph.analysis.space.workers = width(promising::rows_handled(&egraph, &roots));
    }
    if rules.logical(Pass::Filters, u32::MAX).next().is_some() {
        promising::mark(&mut egraph, &roots);
        rewrite::saturate(&mut egraph, rules, Pass::Filters, &mut budgets_met);
    }
    let mut bodies = std::mem::take(&mut egraph.analysis.space.shared);
    bodies.iter_mut().chain(&mut roots).for_each(|it| *it = egraph::survivor(&egraph, *it));
    let mut space = egraph::extract(egraph);
    space.shared = bodies;
    demand::propagate(&mut space, &roots);
    Ok(Explored { space, root: roots[roots.len() - 1], budgets_met })
}

impl<'a> Importer<'a> {
    fn space(&self) -> &Space<'a> {
        &self.egraph.analysis.space
    }

    fn space_mut(&mut self) -> &mut Space<'a> {
        &mut self.egraph.analysis.space
    }

    fn add(&mut self, node: Node, wanted: &ColumnSet) -> GroupId {
        egraph::add(&mut self.egraph, node, wanted)
    }

    fn add_labelled(&mut self, node: Node, wanted: &ColumnSet, label: Option<u64>) -> GroupId {
        self.space_mut().hooks.next_label = label;
        let group = self.add(node, wanted);
        self.space_mut().hooks.next_label = None;
        group
    }
}
