//! Aggregates, grouping sets and windows, over one stream.

use super::Run;
use super::row::{Cell, Row, arrangement, groups, ties};
use super::scalar::cell;
use crate::plan::*;

impl Run<'_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate, mut rows: Vec<Row>) -> Vec<Row> {
        let Aggregate { step, keys, streaming, .. } = aggregate;
        if keys.is_empty() {
            return vec![fold_group(aggregate, &rows)];
        }
        if *streaming {
            return groups(&rows, keys).map(|group| fold_group(aggregate, group)).collect();
        }
        // A step that does not finish may flush its table at any time.
        let finishes = matches!(step, Step::Single | Step::Final);
        let batch = if finishes || self.random.bool() { usize::MAX } else { 3 };
        let mut folded = Vec::new();
        for batch in rows.chunks_mut(batch) {
            self.sort(batch, &arrangement(keys, &[]));
            folded.extend(groups(batch, keys).map(|group| fold_group(aggregate, group)));
        }
        self.random.shuffle(&mut folded);
        folded
    }
}

fn fold_group(aggregate: &Aggregate, group: &[Row]) -> Row {
    let Aggregate { step, keys, calls, .. } = aggregate;
    let results = calls.iter().map(|call| {
        let seen = match call.reads_state(*step) {
            false => {
                let mut rows = Vec::from_iter(group);
                rows.sort_by(|first, second| first.compare(second, &call.order));
                arguments(rows, &call.args, call.filter)
            }
            true => group.iter().flat_map(|row| row.get(call.state).items()).cloned().collect(),
        };
        match step {
            Step::Single | Step::Final => {
                (call.output, finish(&call.function, call.distinct, seen))
            }
            _ => (call.state, Cell::List(seen)),
        }
    });
    let keys = keys.iter().map(|key| (*key, *key));
    group.first().map(|row| row.renamed(keys)).unwrap_or_default().with(results)
}

fn arguments<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    args: &[Expr],
    filter: Option<ColumnId>,
) -> Vec<Cell> {
    let passes = |row: &&Row| filter.is_none_or(|filter| row.get(filter).truth() == Some(true));
    let argument = |row: &Row| match args {
        [] => Cell::count(1),
        [Expr::Column(column)] => row.get(*column).clone(),
        [Expr::Literal(literal)] => cell(literal),
        _ => panic!("the interpreter's aggregate functions take one argument"),
    };
    rows.into_iter().filter(passes).map(argument).collect()
}

fn finish(function: &str, distinct: bool, seen: Vec<Cell>) -> Cell {
    let mut numbers = Vec::from_iter(seen.iter().filter_map(Cell::number));
    numbers.sort();
    if distinct {
        numbers.dedup();
    }
    let (count, sum) = (numbers.len(), numbers.iter().sum());
    let result = match function {
        "count" => Some(count as i64),
        "sum" => (count > 0).then_some(sum),
        "avg" => sum.checked_div(count as i64),
        "min" => numbers.first().copied(),
        "max" => numbers.last().copied(),
        "median" => numbers.get(count / 2).copied(),
        "first_value" => seen.first().and_then(Cell::number),
        _ => panic!("the interpreter has no aggregate function `{function}`"),
    };
    result.map_or(Cell::Null, Cell::Number)
}

pub(super) fn expand(expand: &Expand, rows: &[Row]) -> Vec<Row> {
    let mut expanded = Vec::new();
    for (position, set) in expand.sets.iter().enumerate() {
        let labelled = |row: Row, is_present| {
            let present = expand.present.map(|id| (id, Cell::from_truth(Some(is_present))));
            row.with([(expand.set_id, Cell::count(position))]).with(present)
        };
        for row in rows {
            let held = expand.copies.iter().zip(set).filter(|(_, is_held)| **is_held);
            expanded.push(labelled(row.beside(&row.renamed(held.map(|(pair, _)| *pair))), true));
        }
        if expand.present.is_some() && !set.contains(&true) {
            expanded.push(labelled(Row::default(), false));
        }
    }
    expanded
}

/// Where a row stands in its partition, counting from 0.
struct Standing {
    position: usize,
    /// The positions of the rows that tie with it.
    peers: std::ops::Range<usize>,
    earlier_ties: usize,
}

fn standings(partition: &[Row], order: &[SortKey]) -> Vec<Standing> {
    let mut standings = Vec::new();
    for (earlier_ties, tied) in ties(partition, order).enumerate() {
        let peers = standings.len()..standings.len() + tied.len();
        let standing = |position| Standing { position, peers: peers.clone(), earlier_ties };
        standings.extend(peers.clone().map(standing));
    }
    standings
}

pub(super) fn window(window: &Window, rows: &[Row]) -> Vec<Row> {
    let mut given = Vec::new();
    for partition in groups(rows, &window.partition) {
        for (row, standing) in partition.iter().zip(standings(partition, &window.order)) {
            let result = |call: &WindowCall| match &*call.function {
                "row_number" => Cell::count(standing.position + 1),
                "rank" => Cell::count(standing.peers.start + 1),
                "dense_rank" => Cell::count(standing.earlier_ties + 1),
                function => {
                    let seen =
                        arguments(frame(call, partition, &standing), &call.args, call.filter);
                    finish(function, call.distinct, seen)
                }
            };
            let results = window.calls.iter().map(|call| (call.output, result(call)));
            given.push(row.clone().with(results));
        }
    }
    given
}

fn frame<'a>(call: &WindowCall, partition: &'a [Row], standing: &Standing) -> &'a [Row] {
    use FrameBound::{CurrentRow, Following, Preceding};
    match (call.frame.unit, &call.frame.start, &call.frame.end) {
        (_, Preceding(None), Following(None)) => partition,
        (FrameUnit::Range, Preceding(None), CurrentRow) => &partition[..standing.peers.end],
        (FrameUnit::Rows, Preceding(Some(distance)), Following(None)) => {
            &partition[standing.position.saturating_sub(distance.position().unwrap() as usize)..]
        }
        (FrameUnit::Rows, Preceding(None), Preceding(Some(distance))) => {
            &partition
                [..(standing.position + 1).saturating_sub(distance.position().unwrap() as usize)]
        }
        _ => panic!("the interpreter has no frame {:?}", call.frame),
    }
}

/// Whether two tied rows may get different results.
pub(super) fn splits_ties(call: &WindowCall) -> bool {
    &*call.function == "row_number" || call.frame.start != FrameBound::Preceding(None)
}

pub(super) fn partition_top_n(top: &PartitionTopN, rows: &[Row]) -> Vec<Row> {
    let ranked = groups(rows, &top.partition)
        .flat_map(|partition| partition.iter().zip(standings(partition, &top.order)));
    let kept = ranked.filter(|(_, standing)| (standing.peers.start as u64) < top.count);
    kept.map(|(row, _)| row.clone()).collect()
}
