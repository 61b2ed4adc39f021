//! Offers a form of a plan that shuffles a table once, where joins match it with itself.
//!
//! The table's rows are stored, clustered on the keys, and each side of the joins reads them there.

use rustc_hash::FxHashMap;

use super::merge::Merger;
use super::shape::is_transparent;
use super::{FEWEST_ROWS_READ, Path, defines_an_id_twice, estimated_rows, store};
use crate::cost::cardinality::table_rows;
use crate::optimizer::normalize::tree::{Forest, Node};
use crate::plan::{ColumnId, LogicalPlan, Operator, Scan};
use crate::property::{Need, StreamNeed, WorkerNeed};

/// It can pay only if the scans overlap: together they give at most this share of their rows apart.
const MOST_ROWS_STORED: f64 = 0.75;

/// The large scans below a tree of joins, and the columns that its keys line up.
#[derive(Default)]
struct Region<'a> {
    scans: Vec<(Path, &'a Scan)>,
    parents: FxHashMap<ColumnId, ColumnId>,
}

/// The best plan so far has `moved` so many rows, which this form must have a chance to beat.
pub(crate) fn shuffle_once(plan: &LogicalPlan, moved: f64) -> Option<LogicalPlan> {
    let mut large = plan.scans();
    large.retain(|scan| is_large(scan));
    let is_repeated =
        |at: usize| large[..at].iter().any(|it| it.table.name == large[at].table.name);
    if moved < FEWEST_ROWS_READ || !(0..large.len()).any(is_repeated) || defines_an_id_twice(plan) {
        return None;
    }
    let mut forest = Forest::new(plan);
    let mut regions = Vec::new();
    for (position, tree) in forest.trees.iter().enumerate() {
        find_regions(tree, &mut vec![position], None, &mut regions);
    }
    let sets: Vec<_> = regions.into_iter().flat_map(Region::self_joins).collect();
    let mut stored_keys = Vec::new();
    for (paths, keys) in sets {
        let nodes: Vec<_> = paths.iter().map(|it| forest.trees[it[0]].at(&it[1..])).collect();
        let apart: f64 = nodes.iter().map(|it| estimated_rows(it, &forest.columns)).sum();
        if let Some(merged) = Merger::merge_all(&nodes, &mut forest.columns)
            && (FEWEST_ROWS_READ..MOST_ROWS_STORED * apart.min(moved))
                .contains(&estimated_rows(&merged.node, &forest.columns))
        {
            stored_keys.push(Vec::from_iter(keys.iter().map(|key| merged.ids.of(*key))));
            store(&mut forest, &paths, merged);
        }
    }
    let mut plan = (!stored_keys.is_empty()).then(|| forest.into_plan())?;
    for node in plan.shared.iter_mut().filter_map(|shared| shared.nodes.last_mut()) {
        let Operator::Output(output) = &mut node.operator else { continue };
        let is_given = |key: &ColumnId| output.columns.iter().any(|(_, column)| column == key);
        if let Some(keys) = stored_keys.iter().find(|keys| keys.iter().all(is_given)) {
            output.need = Some(Need::new(
                WorkerNeed::Clustered(keys.clone()),
                StreamNeed::Clustered(keys.clone()),
            ));
        }
    }
    Some(plan)
}

fn is_large(scan: &Scan) -> bool {
    table_rows(&scan.table) >= FEWEST_ROWS_READ
}

fn find_regions<'a>(
    node: &'a Node,
    path: &mut Path,
    mut within: Option<usize>,
    regions: &mut Vec<Region<'a>>,
) {
    match (&node.op, within) {
        (Operator::Scan(scan), Some(at)) if is_large(scan) => {
            regions[at].scans.push((path.clone(), scan))
        }
        (Operator::Join(join), _) => {
            let at = *within.get_or_insert(regions.len());
            regions.resize_with(regions.len().max(at + 1), Region::default);
            join.keys.iter().for_each(|(left, right)| regions[at].line_up(*left, *right));
        }
        (other, _) if !is_transparent(other) => within = None,
        _ => {}
    }
    for (position, input) in node.inputs.iter().enumerate() {
        path.push(position);
        find_regions(input, path, within, regions);
        path.pop();
    }
}

impl Region<'_> {
    fn line_up(&mut self, one: ColumnId, other: ColumnId) {
        let (one, other) = (self.root(one), self.root(other));
        self.parents.extend((one != other).then_some((one, other)));
    }

    fn root(&self, column: ColumnId) -> ColumnId {
        std::iter::successors(Some(column), |it| self.parents.get(it).copied())
            .last()
            .unwrap_or(column)
    }

    /// Each set of scans of one table that are joined on the same of its columns, with those.
    fn self_joins(mut self) -> Vec<(Vec<Path>, Vec<ColumnId>)> {
        let (mut scans, mut sets) = (std::mem::take(&mut self.scans), Vec::new());
        scans.retain(|(_, scan)| !scan.filter.as_ref().is_some_and(|it| it.is_volatile()));
        while let Some((path, first)) = scans.pop() {
            let keys_with = |other: &Scan| -> Vec<ColumnId> {
                let is_lined_up = |(own, at): &&(ColumnId, usize)| {
                    other.columns.iter().any(|it| it.1 == *at && self.root(it.0) == self.root(*own))
                };
                let is_same_table = other.table.name == first.table.name;
                first
                    .columns
                    .iter()
                    .filter(|_| is_same_table)
                    .filter(is_lined_up)
                    .map(|it| it.0)
                    .collect()
            };
            if let Some(keys) = scans.iter().map(|it| keys_with(it.1)).find(|keys| !keys.is_empty())
            {
                let others = scans.extract_if(.., |it| keys_with(it.1) == keys).map(|it| it.0);
                sets.push((others.chain([path]).collect(), keys));
            }
        }
        sets
    }
}
