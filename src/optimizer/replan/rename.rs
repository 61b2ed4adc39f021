//! Gives each definition of a column its own id.
//!
//! A rule that reads a subplan twice gives both readings the same ids. The search can bear that only
//! in the plans that its own rules make.

use rustc_hash::FxHashMap;

use crate::optimizer::normalize::tree::Node;
use crate::plan::{ColumnId, ColumnSet, Columns, LogicalNode, LogicalPlan, Operator};
use crate::stack::descend;

/// The new id of each column that a node gives.
type Ids = FxHashMap<ColumnId, ColumnId>;

struct Renamer<'a> {
    columns: &'a mut Columns,
    taken: ColumnSet,
    plan: LogicalPlan,
}

/// Each tree ends in an output, whose columns keep their ids.
pub(super) fn with_unique_ids(
    columns: &Columns,
    shared: impl Iterator<Item = Node>,
    main: Node,
) -> LogicalPlan {
    let mut columns = columns.clone();
    let mut flatten = |tree: Node| {
        let mut kept = ColumnSet::default();
        tree.op.for_each_read(&mut |column| _ = kept.insert(column));
        let plan = LogicalPlan::new(Columns::default(), Vec::new());
        let mut renamer = Renamer { columns: &mut columns, taken: kept.clone(), plan };
        renamer.add(tree, &kept);
        renamer.plan
    };
    let (mut shared, main) = (Vec::from_iter(shared.map(&mut flatten)), flatten(main));
    shared.iter_mut().for_each(|plan| plan.columns = columns.clone());
    LogicalPlan { columns, shared, ..main }
}

impl Renamer<'_> {
    /// Appends a tree, in which the `kept` columns are those that reach the output.
    fn add(&mut self, node: Node, kept: &ColumnSet) -> Ids {
        let (mut operator, mut defined) = (node.op, Vec::new());
        operator.for_each_defined(&mut |column| defined.push(column));
        let passes_keys = matches!(operator, Operator::Aggregate(_) | Operator::Output(_));
        let (mut inputs, mut given) = (Vec::new(), Vec::new());
        for (side, input) in node.inputs.into_iter().enumerate() {
            let passes = passes_keys || operator.passes(side);
            let is_passed = |it: &_| passes && input.columns.contains(*it) && !defined.contains(it);
            let passed = kept.iter().filter(is_passed).collect();
            given.push(descend(|| self.add(input, &passed)));
            inputs.push(self.plan.nodes.len() - 1);
        }
        // Where both inputs have an id, the one that passes it on is meant.
        let mut sides = Vec::from_iter(0..given.len());
        sides.sort_by_key(|side| operator.passes(*side));
        let mut ids: Ids = sides.into_iter().flat_map(|side| given[side].clone()).collect();
        for column in defined {
            let is_first = kept.contains(column) || self.taken.insert(column);
            let own =
                if is_first { column } else { self.columns.add(self.columns[column].clone()) };
            ids.insert(column, own);
        }

        let new = |ids: &Ids, column: ColumnId| ids.get(&column).copied().unwrap_or(column);
        match &mut operator {
            Operator::SharedScan(scan) => {
                scan.columns.iter_mut().for_each(|(own, _)| *own = ids[own]);
            }
            Operator::Union(union) => {
                union.columns.iter_mut().for_each(|own| *own = ids[own]);
                for (sources, ids) in union.sources.iter_mut().zip(&given) {
                    sources.iter_mut().for_each(|source| *source = new(ids, *source));
                }
            }
            Operator::Join(join) => {
                for (left, right) in &mut join.keys {
                    (*left, *right) = (new(&given[0], *left), new(&given[1], *right));
                }
                join.filter.iter_mut().for_each(|filter| filter.rename(&mut |it| new(&ids, it)));
                join.mark = join.mark.map(|mark| ids[&mark]);
            }
            other => other.rename(&mut |column| new(&ids, column)),
        }
        self.plan.labels.extend(node.label.map(|label| (self.plan.nodes.len(), label)));
        self.plan.nodes.push(LogicalNode { operator, inputs });
        ids.retain(|column, _| node.columns.contains(*column));
        ids
    }
}
