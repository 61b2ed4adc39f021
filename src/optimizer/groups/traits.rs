//! The logical properties of a group that are one bit each.

use super::{Node, Space, View, Whole};
use crate::catalog::Layout;
use crate::plan::Operator;
use crate::rule::{OpKind, Phase};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// Its rows are unmerged partial results, so their number depends on placement.
    pub is_partial: bool,
    /// Computing it twice gives the same rows.
    pub is_deterministic: bool,
    /// It reads only replicated tables.
    pub is_stored_everywhere: bool,
    /// Something in it gives an order without a sort.
    pub may_be_ordered: bool,
    /// It is a finished grouping with keys or a window with partitions, below any filters,
    /// projections and unions.
    pub is_summary: bool,
    /// It is a join, or a union of which some branch is.
    pub is_join: bool,
}

impl Space<'_> {
    pub(super) fn derive_traits(&self, node: Node) -> Traits {
        let inputs = || node.inputs().iter().map(|input| self[*input].traits);
        let mut traits = Traits {
            is_partial: inputs().any(|input| input.is_partial),
            is_deterministic: inputs().all(|input| input.is_deterministic),
            is_stored_everywhere: inputs().all(|input| input.is_stored_everywhere),
            may_be_ordered: inputs().any(|input| input.may_be_ordered),
            is_summary: false,
            is_join: false,
        };
        let is_unfinished = |phase| !matches!(phase, Phase::Single | Phase::Final);
        let is_stable = |condition| !self.terms.conjuncts(condition).any(|part| part.is_volatile);
        // The order of the rows shows in a sum of floats, and in functions that we do not know.
        let ignores_order = |function: &str, result| {
            matches!(function, "count" | "sum" | "avg" | "min" | "max") && self.is_exact(result)
        };
        let is_repeatable = match node.op.view() {
            View::Filter(condition) => {
                traits.is_summary = inputs().any(|input| input.is_summary);
                // A filter on ranks is the final step of a top-N per partition.
                traits.is_partial &= self[node.inputs[0]].origin.node.op.kind != OpKind::Window;
                is_stable(condition)
            }
            View::Join(_, on) => {
                traits.is_join = true;
                is_stable(self.terms.joins[on].filter)
            }
            View::Union(_) => {
                traits.is_join = inputs().any(|input| input.is_join);
                traits.is_summary = inputs().any(|input| input.is_summary);
                true
            }
            View::Aggregate { phase, keys, calls, .. } => {
                traits.is_partial = is_unfinished(phase);
                traits.is_summary = !keys.is_empty() && !traits.is_partial;
                self.terms.calls_of(calls).all(|call| ignores_order(&call.function, call.output))
            }
            View::TopN(phase, ..) | View::Limit(phase, ..) => {
                traits.is_partial = is_unfinished(phase);
                traits.may_be_ordered |= node.op.kind == OpKind::TopN;
                false
            }
            View::PartitionTopN(..) => {
                traits.is_partial = true;
                false
            }
            View::Window(partition, _, details) => {
                traits.may_be_ordered = true;
                traits.is_summary = !partition.is_empty() && !traits.is_partial;
                matches!(&*self.terms.details(details).value, Operator::Window(window)
                    if window.sees_whole_partitions()
                        && window.calls.iter().all(|call| ignores_order(&call.function, call.output)))
            }
            View::Scan(..) if let Some(stored) = self.stored_by(node.op) => return stored.traits,
            View::Scan(_, details) => {
                let table = &self.terms.scan(details).table;
                traits.is_stored_everywhere = table.layout == Layout::Replicated;
                traits.may_be_ordered = !table.sorted_by.is_empty();
                !self.terms.details(details).is_volatile
            }
            View::Whole(details) => {
                match self.terms.whole(details) {
                    Whole::Extension(extension) => {
                        traits.may_be_ordered |= !extension.sorts_by.is_empty();
                        traits.is_deterministic &= extension.is_deterministic;
                        traits.is_stored_everywhere = false;
                    }
                    Whole::Project(_) => traits.is_summary = inputs().any(|input| input.is_summary),
                    Whole::SharedScan(_) | Whole::Values(_) => traits.is_stored_everywhere = false,
                    Whole::Expand(_) | Whole::Unnest | Whole::Write(_) | Whole::Commit => {}
                }
                !self.terms.details(details).is_volatile
            }
            View::BuildFilter(..) => {
                traits.is_stored_everywhere = false;
                true
            }
            View::RuntimeFilter(_) => {
                traits = Traits { is_stored_everywhere: false, ..self[node.inputs[0]].traits };
                true
            }
            View::Sort(_) | View::SingleRow | View::Output(..) | View::Exchange(..) => true,
        };
        traits.is_deterministic &= is_repeatable && !traits.is_partial;
        traits.is_stored_everywhere &= traits.is_deterministic;
        traits
    }
}
