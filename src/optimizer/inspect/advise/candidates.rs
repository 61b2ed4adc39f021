//! The layouts that are worth a try, found from the keys on which a workload joins, groups and sorts.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, Layout};
use crate::cost::cardinality::{Estimate, Quantiles};
use crate::plan::{ColumnId, ColumnSet, Literal, LogicalPlan, Operator, Scan, SortKey};
use crate::property::{Bounds, HashFunction};

/// New layouts for tables, by their positions in the catalog.
pub(super) type Change = Vec<(usize, Layout)>;

/// A column of a query, as one of a table.
#[derive(Clone, Copy)]
struct Stored<'a> {
    scan: &'a Scan,
    id: ColumnId,
    table: usize,
    position: usize,
}

/// Hashes come first, and so win a tie with ranges. A join gains most when both sides change, so
/// there are changes of two tables too.
pub(super) fn changes<'a>(
    catalog: &Catalog,
    queries: impl Iterator<Item = &'a LogicalPlan>,
    workers: u32,
) -> Vec<Change> {
    let (mut hashes, mut ranges) = (Vec::new(), Vec::new());
    for query in queries {
        let stored = stored_columns(catalog, query);
        let nodes = query.shared.iter().chain([query]).flat_map(|plan| &plan.nodes);
        // Each has a list of columns for each table that it changes.
        for sides in nodes.flat_map(|node| key_lists(&node.operator, &stored)) {
            let hashed = sides.iter().map(|keys| {
                let positions = keys.iter().map(|key| key.position).collect();
                (keys[0].table, Layout::Hash(positions, HashFunction::default()))
            });
            add(&mut hashes, hashed.collect());
            // The larger table is the one to keep even.
            let rows = |key: &Stored| key.scan.table.rows.unwrap_or(0.0);
            let largest =
                sides.iter().map(|keys| keys[0]).max_by(|a, b| rows(a).total_cmp(&rows(b)));
            let single = largest.filter(|_| sides[0].len() == 1);
            if let Some(bounds) = single.and_then(|key| bounds(key, query, workers)) {
                let ranged =
                    |key: Stored| (key.table, Layout::Range(vec![key.position], bounds.clone()));
                add(&mut ranges, sides.iter().map(|keys| ranged(keys[0])).collect());
            }
        }
    }
    let plain = (0..catalog.tables().len())
        .flat_map(|table| [Layout::Replicated, Layout::Spread].map(|layout| vec![(table, layout)]));
    hashes.into_iter().chain(ranges).chain(plain).collect()
}

/// Adds a change, and that of each of its tables alone.
fn add(all: &mut Vec<Change>, mut change: Change) {
    change.sort_by_key(|(table, _)| *table);
    let is_self_join = change.windows(2).any(|pair| pair[0].0 == pair[1].0);
    let alone = Vec::from_iter(change.iter().map(|own| vec![own.clone()]));
    for change in alone.into_iter().chain((!is_self_join).then_some(change)) {
        if !all.contains(&change) {
            all.push(change);
        }
    }
}

fn stored_columns<'a>(
    catalog: &Catalog,
    query: &'a LogicalPlan,
) -> FxHashMap<ColumnId, Stored<'a>> {
    let mut stored = FxHashMap::default();
    for scan in query.scans() {
        if let Some(table) = catalog.tables().iter().position(|it| it.name == scan.table.name) {
            let column = |&(id, position): &_| (id, Stored { scan, id, table, position });
            stored.extend(scan.columns.iter().map(column));
        }
    }
    stored
}

fn key_lists<'a>(
    operator: &Operator,
    stored: &FxHashMap<ColumnId, Stored<'a>>,
) -> Vec<Vec<Vec<Stored<'a>>>> {
    let find = |column: &ColumnId| stored.get(column).copied();
    let leading = |order: &[SortKey]| Vec::from_iter(order.first().map(|key| vec![key.column]));
    let each = |keys: &[ColumnId]| Vec::from_iter(keys.iter().map(|key| vec![*key]));
    // Each has the columns that must agree: one, or for a join one of each side.
    let keys = match operator {
        Operator::Join(join) => join.keys.iter().map(|&(left, right)| vec![left, right]).collect(),
        Operator::Aggregate(aggregate) => each(&aggregate.keys),
        Operator::Window(window) if window.partition.is_empty() => leading(&window.order),
        Operator::Window(window) => each(&window.partition),
        Operator::Sort(order) => leading(order),
        Operator::Output(output) => leading(&output.order),
        _ => Vec::new(),
    };
    let keys = keys.iter().map(|key| Vec::from_iter(key.iter().filter_map(find)));
    let mut keys = Vec::from_iter(keys.filter(|key| !key.is_empty()));
    let tables = |key: &Vec<Stored>| Vec::from_iter(key.iter().map(|it| it.table));
    keys.sort_by_key(|key| (tables(key), key[0].position));
    keys.dedup_by_key(|key| (tables(key), key[0].position));
    let together = keys.chunk_by(|one, other| tables(one) == tables(other));
    let lists = keys.chunks(1).chain(together.filter(|keys| keys.len() > 1));
    let by_side = |keys: &[Vec<Stored<'a>>]| {
        Vec::from_iter(
            (0..keys[0].len()).map(|side| Vec::from_iter(keys.iter().map(|key| key[side]))),
        )
    };
    let repeats = |keys: &Vec<Stored>| {
        crate::catalog::first_repeat(keys.iter().map(|key| key.position)).is_some()
    };
    lists.map(by_side).filter(|sides| !sides.iter().any(repeats)).collect()
}

/// The bounds that give each worker as many rows of the whole table, if its values are known.
fn bounds(key: Stored, query: &LogicalPlan, workers: u32) -> Option<Bounds> {
    let whole = Scan { filter: None, ..key.scan.clone() };
    let estimate = Estimate::of_scan(&whole, &ColumnSet::from_iter([key.id]), false);
    let (data_type, table) = (&query.columns[key.id].data_type, &*whole.table);
    let quantiles = estimate.quantiles(key.id, data_type, Some((table, key.position)))?;
    let mut bounds =
        Quantiles::bounds(&[(SortKey::ascending(key.id), quantiles)], workers as usize);
    bounds.retain(|bound| !bound.iter().any(Literal::is_null));
    bounds.dedup();
    (!bounds.is_empty()).then(|| Arc::from(bounds))
}
