//! A small engine on the light core. It runs plans of version 1 on simulated workers, plans again
//! in mid-query, and passes the conformance check.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use exchequer::catalog::Layout;
use exchequer::conformance::{self, Trial};
use exchequer::plan::*;
use exchequer::property::HashFunction;
use exchequer::{FinishedStage, Optimizer, Result};

fn main() -> Result<()> {
    let mut changes = 0;
    let passed = conformance::check(&Optimizer::builder(), 0..100, |trial, optimizer, plan| {
        let mut engine = Engine::new(trial, plan.cluster);
        let plan = engine.run_adaptively(optimizer, plan.clone())?;
        changes += plan.search.replans.len();
        Result::<_>::Ok(engine.result(&plan))
    })?;
    println!("{passed} plans gave the right rows, and changed {changes} times on the way");
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Cell {
    Null,
    Number(i64),
    /// An aggregate's state is simply the values that it has seen.
    State(Vec<Cell>),
}

/// A column that a row lacks is NULL.
type Row = BTreeMap<ColumnId, Cell>;
/// The rows of each stream of one worker.
type Streams = Vec<Vec<Row>>;

pub struct Engine<'a> {
    trial: &'a Trial,
    cluster: Cluster,
    /// By fragment, the streams of each of its tasks. They wait there until a reader asks.
    outputs: HashMap<usize, Vec<Streams>>,
}

impl<'a> Engine<'a> {
    pub fn new(trial: &'a Trial, cluster: Cluster) -> Self {
        Self { trial, cluster, outputs: HashMap::new() }
    }

    /// Runs the stages whose sizes could change the plan, and plans the rest, until none is left.
    pub fn run_adaptively(
        &mut self,
        optimizer: &Optimizer,
        mut plan: DistributedPlan,
    ) -> Result<DistributedPlan> {
        while let Some(&stage) = plan.checkpoints().first() {
            let rows = self.run(&plan, stage);
            plan = optimizer.replan(&plan, &[FinishedStage::new(stage, rows)])?;
        }
        Ok(plan)
    }

    /// Runs all that is left.
    pub fn result(&mut self, plan: &DistributedPlan) -> Vec<conformance::Row> {
        self.run(plan, 0);
        let Operator::Output(output) = &plan.fragments[0].root.operator else { unreachable!() };
        let values = |row| output.columns.iter().map(|(_, id)| number(get(row, *id))).collect();
        self.outputs[&0].iter().flatten().flatten().map(values).collect()
    }

    /// Runs a fragment, after those that feed it. Gives its number of rows.
    fn run(&mut self, plan: &DistributedPlan, id: usize) -> u64 {
        let fragment = plan.fragment(id).expect("the plan is verified");
        if !self.outputs.contains_key(&id) {
            for source in fragment.root.descendants().filter_map(PlanNode::source) {
                self.run(plan, source);
            }
            let tasks = (0..fragment.tasks as usize).map(|task| self.node(&fragment.root, task));
            self.outputs.insert(id, tasks.collect());
        }
        self.outputs[&id].iter().flatten().map(|rows| rows.len() as u64).sum()
    }

    fn node(&self, node: &PlanNode, task: usize) -> Streams {
        let (workers, streams) = (self.cluster.workers as usize, self.cluster.streams as usize);
        let mut inputs = Vec::from_iter(node.inputs.iter().map(|input| self.node(input, task)));
        match &node.operator {
            Operator::Scan(scan) => self.scan(scan, task),
            Operator::Values(values) => {
                let cells =
                    |row: &Vec<Expr>| Vec::from_iter(row.iter().map(|it| eval(it, &Row::new())));
                let row = |row| values.columns.iter().copied().zip(cells(row)).collect();
                vec![values.rows.iter().map(row).collect()]
            }
            Operator::SharedScan(scan) => self.outputs[&scan.source][task]
                .iter()
                .map(|it| renamed(it, &scan.columns))
                .collect(),
            Operator::Exchange(Exchange { kind, source: Some(source), .. }) => {
                let sent = self.outputs[source].concat();
                match kind {
                    ExchangeKind::Hash(_) | ExchangeKind::RoundRobin => {
                        deal(route(kind, Scope::Remote, sent, workers).swap_remove(task), streams)
                    }
                    _ => route(kind, Scope::Remote, sent, 1),
                }
            }
            Operator::Exchange(local) => {
                route(&local.kind, Scope::Local, inputs.remove(0), streams)
            }
            Operator::Union(union) => {
                let branches = inputs.iter().zip(&union.sources).flat_map(|(branch, sources)| {
                    let pairs = Vec::from_iter(union.columns.iter().copied().zip(sources.clone()));
                    branch.iter().map(move |rows| renamed(rows, &pairs))
                });
                branches.collect()
            }
            // Either all probe streams share one build stream, or the streams pair up.
            Operator::Join(own) => match &inputs[1][..] {
                [build] => join(own, &inputs[0], build),
                builds => {
                    inputs[0].chunks(1).zip(builds).flat_map(|(a, b)| join(own, a, b)).collect()
                }
            },
            other => inputs.remove(0).into_iter().map(|rows| apply(other, rows)).collect(),
        }
        .into_iter()
        .map(|rows| rows.into_iter().map(|row| only(row, node)).collect())
        .collect()
    }

    fn scan(&self, scan: &Scan, task: usize) -> Streams {
        let (table, workers) = (&scan.table, self.cluster.workers as usize);
        let cell = |value: &Option<i64>| value.map_or(Cell::Null, Cell::Number);
        let rows =
            self.trial.table(&table.name).iter().map(|row| Vec::from_iter(row.iter().map(cell)));
        let is_here = |(at, row): &(usize, Vec<Cell>)| match (&table.layout, scan.mode) {
            (Layout::Hash(keys, function), _) => {
                let keys = keys.iter().map(|key| row[*key].clone()).collect();
                place(Scope::Remote, function, keys, workers) == task
            }
            (Layout::Spread, _) | (_, ScanMode::Share) => at % workers == task,
            _ => true,
        };
        let mut rows = Vec::from_iter(rows.enumerate().filter(is_here).map(|(_, row)| row));
        for key in table.sorted_by.iter().rev() {
            rows.sort_by(|a, b| {
                by(&a[key.column], &b[key.column], key.descending, key.nulls_first)
            });
        }
        let read =
            |row: &Vec<Cell>| scan.columns.iter().map(|(id, at)| (*id, row[*at].clone())).collect();
        let rows = rows.iter().map(read).filter(|row| holds(scan.filter.as_ref(), row));
        deal(rows.collect(), self.cluster.streams as usize)
    }
}

/// The rows that each place gets, of up to `places`.
fn route(kind: &ExchangeKind, scope: Scope, mut from: Streams, places: usize) -> Streams {
    match kind {
        ExchangeKind::Gather | ExchangeKind::Broadcast => vec![from.concat()],
        ExchangeKind::RoundRobin => deal(from.concat(), places),
        ExchangeKind::Hash(hashing) => {
            let mut routed = vec![Vec::new(); places];
            for row in from.concat() {
                routed[place(scope, &hashing.function, cells(&row, &hashing.keys), places)]
                    .push(row);
            }
            routed
        }
        ExchangeKind::Merge(order) => {
            let next = || {
                let waiting = from.iter_mut().filter(|rows| !rows.is_empty());
                Some(waiting.min_by(|a, b| compare(&a[0], &b[0], order))?.remove(0))
            };
            vec![std::iter::from_fn(next).collect()]
        }
        other => unimplemented!("a {} exchange", other.name()),
    }
}

/// A table's layout and an exchange with the same function must agree.
fn place(scope: Scope, function: &HashFunction, keys: Vec<Cell>, places: usize) -> usize {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((scope, function, keys));
    function.buckets.map_or(hash, |buckets| hash % u64::from(buckets)) as usize % places
}

fn deal(rows: Vec<Row>, places: usize) -> Streams {
    (0..places).map(|place| rows.iter().skip(place).step_by(places).cloned().collect()).collect()
}

/// Runs an operator that works on each stream by itself.
fn apply(operator: &Operator, mut rows: Vec<Row>) -> Vec<Row> {
    if let Operator::Sort(order) | Operator::TopN(Limit { order, .. }) = operator {
        rows.sort_by(|a, b| compare(a, b, order));
    }
    match operator {
        Operator::Sort(_) | Operator::Output(_) => rows,
        Operator::Filter(condition) => {
            rows.into_iter().filter(|it| holds(Some(condition), it)).collect()
        }
        Operator::Project(computed) => {
            let add = |row: &Row| with(row, computed.iter().map(|(id, it)| (*id, eval(it, row))));
            rows.iter().map(add).collect()
        }
        Operator::TopN(limit) | Operator::Limit(limit) => {
            let count = limit.count.map_or(usize::MAX, |count| count as usize);
            rows.into_iter().skip(limit.offset as usize).take(count).collect()
        }
        Operator::SingleRow => vec![rows.pop().unwrap_or_default()],
        Operator::Aggregate(own) if own.keys.is_empty() => vec![fold(own, &rows)],
        Operator::Aggregate(own) => {
            if !own.streaming {
                rows.sort_by_key(|row| cells(row, &own.keys));
            }
            adjacent(&rows, &own.keys).map(|group| fold(own, group)).collect()
        }
        Operator::Expand(own) => {
            (0..).zip(&own.sets).flat_map(|set| expand(own, set, &rows)).collect()
        }
        Operator::Window(own) => {
            adjacent(&rows, &own.partition).flat_map(|it| window(own, it)).collect()
        }
        Operator::PartitionTopN(top) => {
            let is_kept = |all: &[Row], at| (peers(all, at, &top.order).start as u64) < top.count;
            let best = |all: &[Row]| {
                Vec::from_iter(
                    (0..all.len()).filter(|at| is_kept(all, *at)).map(|at| all[at].clone()),
                )
            };
            adjacent(&rows, &top.partition).flat_map(best).collect()
        }
        other => unimplemented!("`{}`", other.name()),
    }
}

/// Each probe row stays in its stream, and in its order.
fn join(join: &Join, probes: &[Vec<Row>], build: &[Row]) -> Streams {
    use JoinKind::*;
    let equal = if join.nulls_equal { Comparison::NotDistinct } else { Comparison::Equal };
    let (mut streams, mut is_matched) = (vec![Vec::new(); probes.len()], vec![false; build.len()]);
    for (left, given) in
        probes.iter().enumerate().flat_map(|(at, rows)| rows.iter().map(move |it| (it, at)))
    {
        let mut found = Some(false);
        for (right, is_matched) in build.iter().zip(&mut is_matched) {
            let keys =
                all(join.keys.iter().map(|(a, b)| test(equal, get(left, *a), get(right, *b))));
            let pair = with(left, right.clone());
            if keys.unwrap_or(join.kind.is_null_aware()) && holds(join.filter.as_ref(), &pair) {
                (found, *is_matched) = (any([found, keys]), true);
                streams[given]
                    .extend(matches!(join.kind, Inner | Left | Right | Full).then_some(pair));
            }
        }
        let is_given = match join.kind {
            Left | Full | Anti | NullAwareAnti => found == Some(false),
            Semi => found == Some(true),
            kind => kind.has_mark(),
        };
        streams[given].extend(is_given.then(|| with(left, join.mark.map(|id| (id, truth(found))))));
    }
    if matches!(join.kind, Right | Full | RightSemi | RightAnti) {
        let judged = build.iter().zip(is_matched).filter(|it| it.1 == (join.kind == RightSemi));
        streams[0].extend(judged.map(|(row, _)| row.clone()));
    }
    streams
}

fn fold(aggregate: &Aggregate, group: &[Row]) -> Row {
    let results = aggregate.calls.iter().map(|call| {
        let mut rows = group.to_vec();
        rows.sort_by(|a, b| compare(a, b, &call.order));
        let state =
            |row| if let Cell::State(seen) = get(row, call.state) { &seen[..] } else { &[] };
        let seen = match call.reads_state(aggregate.step) {
            true => group.iter().flat_map(state).cloned().collect(),
            false => arguments(&rows, &call.args, call.filter),
        };
        match aggregate.step {
            Step::Single | Step::Final => {
                (call.output, finish(&call.function, call.distinct, &seen))
            }
            _ => (call.state, Cell::State(seen)),
        }
    });
    with(&group.first().cloned().unwrap_or_default(), results)
}

fn arguments(rows: &[Row], args: &[Expr], filter: Option<ColumnId>) -> Vec<Cell> {
    let counted = rows.iter().filter(|row| holds(filter.map(Expr::from).as_ref(), row));
    counted.map(|row| args.first().map_or(Cell::Number(1), |arg| eval(arg, row))).collect()
}

fn finish(function: &str, distinct: bool, seen: &[Cell]) -> Cell {
    let mut numbers = Vec::from_iter(seen.iter().filter_map(number));
    numbers.sort();
    if distinct {
        numbers.dedup();
    }
    let (count, sum) = (numbers.len() as i64, numbers.iter().sum());
    let result = match function {
        "count" => Some(count),
        "sum" => (count > 0).then_some(sum),
        "avg" => sum.checked_div(count),
        "min" => numbers.first().copied(),
        "max" => numbers.last().copied(),
        "median" => numbers.get(numbers.len() / 2).copied(),
        "first_value" => seen.first().and_then(number),
        _ => unimplemented!("`{function}`"),
    };
    result.map_or(Cell::Null, Cell::Number)
}

fn expand(expand: &Expand, (position, set): (i64, &Vec<bool>), rows: &[Row]) -> Vec<Row> {
    let labelled = |row: Row, is_present| {
        let present = expand.present.map(|id| (id, truth(Some(is_present))));
        with(&row, present.into_iter().chain([(expand.set_id, Cell::Number(position))]))
    };
    let held = || expand.copies.iter().zip(set).filter(|(_, is_held)| **is_held);
    let copy = |row| with(row, held().map(|((id, key), _)| (*id, get(row, *key).clone())));
    let placeholder =
        expand.present.filter(|_| !set.contains(&true)).map(|_| labelled(Row::new(), false));
    rows.iter().map(|row| labelled(copy(row), true)).chain(placeholder).collect()
}

/// It does not sort: the plan has done that.
fn window(window: &Window, rows: &[Row]) -> Vec<Row> {
    let result = |call: &WindowCall, at: usize| {
        let peers = peers(rows, at, &window.order);
        let own = if call.frame.unit == FrameUnit::Rows { at..at + 1 } else { peers.clone() };
        let bound = |bound: &FrameBound, own: usize| {
            let distance =
                |it: &Literal| number(&eval(&it.clone().into(), &Row::new())).unwrap_or(0) as usize;
            match bound {
                FrameBound::Preceding(it) => {
                    it.as_ref().map_or(0, |it| own.saturating_sub(distance(it)))
                }
                FrameBound::CurrentRow => own,
                FrameBound::Following(it) => {
                    it.as_ref().map_or(usize::MAX, |it| own + distance(it))
                }
            }
            .min(rows.len())
        };
        let frame = bound(&call.frame.start, own.start)..bound(&call.frame.end, own.end);
        let ties = rows[..=at].chunk_by(|a, b| compare(a, b, &window.order).is_eq());
        match &*call.function {
            "row_number" => Cell::Number(at as i64 + 1),
            "rank" => Cell::Number(peers.start as i64 + 1),
            "dense_rank" => Cell::Number(ties.count() as i64),
            other => {
                finish(other, call.distinct, &arguments(&rows[frame], &call.args, call.filter))
            }
        }
    };
    let add = |at| with(&rows[at], window.calls.iter().map(|call| (call.output, result(call, at))));
    (0..rows.len()).map(add).collect()
}

/// The positions of the adjacent rows that tie with this one.
fn peers(rows: &[Row], at: usize, order: &[SortKey]) -> std::ops::Range<usize> {
    let ties = |other: &&Row| compare(&rows[at], other, order).is_eq();
    at - rows[..at].iter().rev().take_while(ties).count()
        ..at + rows[at..].iter().take_while(ties).count()
}

fn eval(expr: &Expr, row: &Row) -> Cell {
    let is = |expr: &Expr| number(&eval(expr, row)).map(|it| it != 0);
    match expr {
        Expr::Column(id) => get(row, *id).clone(),
        Expr::Literal(Literal { value: Value::Integer(value), .. }) => Cell::Number(*value as i64),
        Expr::Literal(Literal { value: Value::Boolean(value), .. }) => truth(Some(*value)),
        Expr::Literal(_) => Cell::Null,
        Expr::Cast(value, _) => eval(value, row),
        Expr::Compare(how, a, b) => truth(test(*how, &eval(a, row), &eval(b, row))),
        Expr::And(parts) => truth(all(parts.iter().map(is))),
        Expr::Or(parts) => truth(any(parts.iter().map(is))),
        Expr::Not(part) => truth(is(part).map(|it| !it)),
        Expr::IsNull(value) => truth(Some(eval(value, row) == Cell::Null)),
        Expr::InList(value, list) => truth(any(list
            .iter()
            .map(|it| test(Comparison::Equal, &eval(value, row), &eval(it, row))))),
        Expr::Call { function, args, .. } => {
            let mut values = args.iter().map(|arg| number(&eval(arg, row)));
            let result = match &**function {
                "+" => values.sum(),
                "/" => values.reduce(|a, b| a?.checked_div(b?)).flatten(),
                "coalesce" => values.find_map(|value| value),
                "case" => {
                    let arm =
                        args.chunks(2).find(|arm| arm.len() == 1 || is(&arm[0]) == Some(true));
                    arm.and_then(|arm| number(&eval(arm.last()?, row)))
                }
                other => unimplemented!("`{other}`"),
            };
            result.map_or(Cell::Null, Cell::Number)
        }
        other => unimplemented!("{other:?}"),
    }
}

fn test(how: Comparison, a: &Cell, b: &Cell) -> Option<bool> {
    let order = number(a).zip(number(b)).map(|(a, b)| a.cmp(&b));
    Some(match how {
        Comparison::Equal => order?.is_eq(),
        Comparison::NotEqual => order?.is_ne(),
        Comparison::Less => order?.is_lt(),
        Comparison::LessOrEqual => order?.is_le(),
        Comparison::Greater => order?.is_gt(),
        Comparison::GreaterOrEqual => order?.is_ge(),
        _ => a == b,
    })
}

fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let rank = |truth: &Option<bool>| truth.map_or(1, |it| 2 * u8::from(it));
    truths.into_iter().max_by_key(rank).unwrap_or(Some(false))
}

fn all(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.map(|truth| truth.map(|it| !it))).map(|it| !it)
}

fn holds(condition: Option<&Expr>, row: &Row) -> bool {
    condition.is_none_or(|condition| eval(condition, row) == Cell::Number(1))
}

fn truth(truth: Option<bool>) -> Cell {
    truth.map_or(Cell::Null, |it| Cell::Number(it.into()))
}

fn number(cell: &Cell) -> Option<i64> {
    if let Cell::Number(number) = cell { Some(*number) } else { None }
}

fn compare(a: &Row, b: &Row, order: &[SortKey]) -> Ordering {
    let on =
        |key: &SortKey| by(get(a, key.column), get(b, key.column), key.descending, key.nulls_first);
    order.iter().map(on).fold(Ordering::Equal, Ordering::then)
}

fn by(a: &Cell, b: &Cell, descending: bool, nulls_first: bool) -> Ordering {
    let is_reversed = if *a == Cell::Null || *b == Cell::Null { !nulls_first } else { descending };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}

/// The runs of rows that agree on `keys`.
fn adjacent<'a>(rows: &'a [Row], keys: &'a [ColumnId]) -> impl Iterator<Item = &'a [Row]> {
    rows.chunk_by(|a, b| cells(a, keys) == cells(b, keys))
}

fn get(row: &Row, column: ColumnId) -> &Cell {
    row.get(&column).unwrap_or(&Cell::Null)
}

fn cells(row: &Row, columns: &[ColumnId]) -> Vec<Cell> {
    columns.iter().map(|column| get(row, *column).clone()).collect()
}

fn with(row: &Row, added: impl IntoIterator<Item = (ColumnId, Cell)>) -> Row {
    row.clone().into_iter().chain(added).collect()
}

fn only(row: Row, node: &PlanNode) -> Row {
    row.into_iter().filter(|(column, _)| node.columns.contains(column)).collect()
}

/// Rows with the first column of each pair, which holds the second.
fn renamed(rows: &[Row], pairs: &[(ColumnId, ColumnId)]) -> Vec<Row> {
    rows.iter()
        .map(|row| pairs.iter().map(|(new, old)| (*new, get(row, *old).clone())).collect())
        .collect()
}
