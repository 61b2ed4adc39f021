//! Follows a recipe to a logical plan.

use std::sync::Arc;

use fastrand::Rng;

use super::Dice;
use super::expr::{Exprs, call, constant, literal};
use super::recipe::{Kind, Recipe};
use crate::Result;
use crate::catalog::Table;
use crate::plan::*;
use crate::property::{Need, StreamNeed, WorkerNeed};

pub(super) fn build(recipe: &Recipe, tables: &[Arc<Table>]) -> Result<LogicalPlan> {
    let number = tables[0].columns[0].data_type.clone();
    let mut query =
        Query { builder: PlanBuilder::new(), tables, number, random: Rng::with_seed(0) };
    let rows = query.follow(&recipe.inputs[0])?;
    query.random.seed(recipe.seed);
    query.output(rows)
}

struct Query<'a> {
    builder: PlanBuilder,
    tables: &'a [Arc<Table>],
    /// The type of every column that is drawn from.
    number: DataType,
    random: Rng,
}

/// A subplan, and the columns that steps above may read.
struct Rows {
    relation: Relation,
    /// Never empty. The last keys used come first, so that steps often have keys in common.
    numbers: Vec<ColumnId>,
    /// Marks and set ids.
    others: Vec<ColumnId>,
}

impl Rows {
    fn new(relation: Relation, numbers: Vec<ColumnId>) -> Self {
        Self { relation, numbers, others: Vec::new() }
    }

    fn all(&self) -> Vec<ColumnId> {
        [&self.numbers[..], &self.others].concat()
    }

    /// Puts columns first, whether or not they are new.
    fn favouring(mut self, columns: &[ColumnId]) -> Self {
        self.numbers.retain(|column| !columns.contains(column));
        self.numbers.splice(..0, columns.iter().copied());
        self
    }
}

impl Query<'_> {
    fn follow(&mut self, recipe: &Recipe) -> Result<Rows> {
        let inputs = recipe.inputs.iter().map(|input| self.follow(input));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut next = || inputs.remove(0);
        self.random.seed(recipe.seed);
        match recipe.kind {
            Kind::Scan(table) => self.scan(table),
            Kind::Values => self.values(),
            Kind::Filter => self.filter(next()),
            Kind::Project => self.project(next()),
            Kind::Aggregate => self.aggregate(next()),
            Kind::GroupingSets => self.grouping_sets(next()),
            Kind::Limit => self.limit(next()),
            Kind::Window => self.window(next()),
            Kind::Unnest => self.unnest(next()),
            Kind::Join => self.join(next(), next()),
            Kind::Subquery => self.subquery(next(), next()),
            Kind::Union => self.union(next(), next()),
            Kind::Extension => self.extension(next(), None),
            Kind::BinaryExtension => self.extension(next(), Some(next())),
            Kind::Output => unreachable!("only the root is an output"),
        }
    }

    fn exprs<'a>(&'a mut self, columns: &'a [ColumnId]) -> Exprs<'a> {
        Exprs { columns, number: &self.number, random: &mut self.random }
    }

    /// As many of the columns as one of `counts` says.
    fn keys(&mut self, columns: &[ColumnId], counts: &[usize]) -> Vec<ColumnId> {
        let count = self.random.one_of(counts);
        self.random.some_of(columns, count)
    }

    fn order(&mut self, columns: &[ColumnId], counts: &[usize]) -> Vec<SortKey> {
        let count = self.random.one_of(counts);
        self.random.order(columns, count)
    }

    fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.builder.columns().iter().len())
    }

    fn new_number(&mut self, prefix: &str) -> ColumnId {
        self.builder.new_column(&self.name(prefix), self.number.clone())
    }

    fn scan(&mut self, table: usize) -> Result<Rows> {
        let table = &self.tables[table];
        let mut positions = Vec::from_iter(0..table.columns.len());
        if self.random.chance(0.1) {
            positions.remove(self.random.usize(..positions.len()));
        }
        let alias = self.name(&table.name);
        let (relation, numbers) = self.builder.scan_columns(table, &alias, &positions)?;
        let rows = Rows::new(relation, numbers);
        if self.random.chance(0.25) { self.filter(rows) } else { Ok(rows) }
    }

    fn values(&mut self) -> Result<Rows> {
        let numbers = vec![self.new_number("x"), self.new_number("x")];
        let count = self.random.usize(..4);
        let mut cell = || constant(&self.number, &mut self.random);
        let rows = (0..count).map(|_| vec![cell(), cell()]).collect();
        Ok(Rows::new(self.builder.values(numbers.clone(), rows)?, numbers))
    }

    fn filter(&mut self, rows: Rows) -> Result<Rows> {
        let is_mark = |id: &&ColumnId| self.builder.columns()[**id].data_type == DataType::Boolean;
        let condition = match (rows.others.iter().find(is_mark), self.random.u8(..4)) {
            (Some(mark), 0) => Expr::from(*mark),
            (Some(mark), 1) => Expr::Not(Expr::from(*mark).into()),
            _ => self.exprs(&rows.numbers).condition(),
        };
        Ok(Rows { relation: self.builder.filter(rows.relation, condition)?, ..rows })
    }

    fn project(&mut self, rows: Rows) -> Result<Rows> {
        let count = self.random.usize(1..=2);
        let named = |at| (self.name(["p", "q"][at]), self.exprs(&rows.numbers).value());
        let computed = Vec::from_iter((0..count).map(named));
        let (relation, added) = self.builder.project(rows.relation, computed)?;
        Ok(Rows { relation, ..rows }.favouring(&added))
    }

    /// Calls, and the rows with any column that a call is filtered by.
    fn calls(&mut self, mut rows: Rows, count: usize) -> Result<(Rows, Vec<AggregateCall>)> {
        let mut calls = Vec::new();
        let shared = self.random.one_of(&rows.numbers);
        let all_distinct = self.random.chance(0.1);
        for _ in 0..count {
            let functions = ["count", "count", "sum", "sum", "sum", "min", "max", "avg"];
            let function = match self.random.chance(0.08) {
                true => self.random.one_of(&["median", "first_value"]),
                false => self.random.one_of(&functions),
            };
            let column =
                if self.random.bool() { shared } else { self.random.one_of(&rows.numbers) };
            let (name, number) = (self.name(function), self.number.clone());
            let mut call = self.builder.call(&name, function, vec![column.into()], number);
            match function {
                "count" if !all_distinct && self.random.bool() => call.args.clear(),
                "median" => call.mergeable = false,
                "first_value" => call.order = self.random.order(&[column], 1),
                _ => call.distinct = all_distinct || self.random.chance(0.05),
            }
            if self.random.chance(0.08) {
                let mask = [(self.name("mask"), self.exprs(&rows.numbers).condition())];
                let (relation, added) = self.builder.project(rows.relation, mask)?;
                (rows.relation, call.filter) = (relation, Some(added[0]));
            }
            calls.push(call);
        }
        Ok((rows, calls))
    }

    fn aggregate(&mut self, rows: Rows) -> Result<Rows> {
        let mut keys = self.keys(&rows.numbers, &[0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4]);
        let count = self.random.one_of(&[0, 1, 1, 1, 2, 2]).max(keys.is_empty().into());
        let (mut rows, calls) = self.calls(rows, count)?;
        let numbers = keys.iter().copied().chain(calls.iter().map(|call| call.output)).collect();
        rows.others.truncate((keys.len() < 4 && self.random.bool()).into());
        keys.extend(&rows.others);
        let relation = self.builder.aggregate(rows.relation, &keys, calls)?;
        Ok(Rows { relation, numbers, ..rows })
    }

    fn grouping_sets(&mut self, rows: Rows) -> Result<Rows> {
        let keys = self.keys(&rows.numbers, &[1, 2, 2, 3]);
        let count = self.random.usize(1..=3);
        let set = |_| keys.iter().map(|_| self.random.chance(0.6)).collect();
        let sets: Vec<Vec<bool>> = (0..count).map(set).collect();
        let count = self.random.usize(..3);
        let (rows, calls) = self.calls(rows, count)?;
        let results = Vec::from_iter(calls.iter().map(|call| call.output));
        let (relation, mut numbers) =
            self.builder.grouping_sets(rows.relation, &keys, &sets, calls)?;
        let others = numbers.split_off(keys.len());
        Ok(Rows { relation, numbers: [numbers, results].concat(), others })
    }

    fn limit(&mut self, rows: Rows) -> Result<Rows> {
        let order = self.order(&rows.numbers, &[0, 1, 1, 2, 3, 4]);
        let offset = self.random.one_of(&[0, 0, 0, 1, 2]);
        let count = self.random.chance(0.9).then(|| self.random.one_of(&[0, 1, 1, 2, 3, 3, 5, 5]));
        let keys = Vec::from_iter(order.iter().map(|key| key.column));
        let sorted = self.builder.sort(rows.relation, order)?;
        let relation = self.builder.limit(sorted, offset, count)?;
        // If only the keys are read, ties leave no doubt about the answer.
        Ok(match !keys.is_empty() && self.random.bool() {
            true => Rows::new(relation, keys),
            false => Rows { relation, ..rows }.favouring(&keys),
        })
    }

    fn window(&mut self, rows: Rows) -> Result<Rows> {
        let partition = self.keys(&rows.numbers, &[0, 1, 1, 1, 2]);
        let order = self.order(&rows.numbers, &[0, 1, 1, 2]);
        let functions = ["rank", "rank", "row_number", "row_number", "dense_rank", "sum", "count"];
        let function = self.random.one_of(&functions);
        let mut call = WindowCall::new(function, Vec::new(), self.new_number(function));
        if matches!(function, "sum" | "count") {
            call.args.push(self.random.one_of(&rows.numbers).into());
            match self.random.u8(..3) {
                0 => (call.frame.unit, call.frame.end) = (FrameUnit::Range, FrameBound::CurrentRow),
                1 => call.frame.start = FrameBound::Preceding(Some(1i64.into())),
                _ => {}
            }
        }
        let result = call.output;
        let mut keys = partition.clone();
        keys.extend(order.iter().map(|key| key.column).filter(|key| !partition.contains(key)));
        keys.push(result);
        let mut relation = self.builder.window(rows.relation, partition, order, vec![call])?;
        if self.random.chance(0.4) {
            use Comparison::{Equal, Greater, Less, LessOrEqual};
            let comparison = self.random.one_of(&[LessOrEqual, LessOrEqual, Less, Equal, Greater]);
            let bound = literal(self.random.i64(1..4), &self.number);
            relation =
                self.builder.filter(relation, Expr::from(result).compare(comparison, bound))?;
        }
        Ok(match function == "row_number" && self.random.chance(0.8) {
            true => Rows::new(relation, keys),
            false => Rows { relation, ..rows }.favouring(&keys),
        })
    }

    fn unnest(&mut self, rows: Rows) -> Result<Rows> {
        let items = self.keys(&rows.numbers, &[1, 2]).into_iter().map(Expr::from).collect();
        let list = [(self.name("list"), call("known", items, &DataType::Other("List".into())))];
        let (relation, lists) = self.builder.project(rows.relation, list)?;
        let item = self.new_number("item");
        let relation = self.builder.unnest(relation, vec![(item, lists[0])], self.random.bool())?;
        Ok(Rows { relation, ..rows }.favouring(&[item]))
    }

    fn join(&mut self, left: Rows, right: Rows) -> Result<Rows> {
        let kind = match self.random.u8(..10) {
            0..4 => JoinKind::Inner,
            4 => JoinKind::Left,
            _ => self.random.one_of(&JoinKind::NAMES).0,
        };
        let count = self.random.one_of(&[0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 4]);
        let [left_keys, right_keys] = [&left, &right]
            .map(|side| self.random.some_of(&side.numbers, count.max(kind.is_null_aware().into())));
        let mut join = Join::new(kind, left_keys.into_iter().zip(right_keys).collect());
        join.nulls_equal = !kind.is_null_aware() && self.random.chance(0.12);
        if self.random.chance(if count == 0 { 0.6 } else { 0.2 }) {
            let read = [&left, &right].map(|side| self.random.one_of(&side.numbers));
            join.filter = Some(self.exprs(&read).condition());
        }
        let name = self.name("mark");
        join.mark = kind.has_mark().then(|| self.builder.new_column(&name, DataType::Boolean));

        let (mut numbers, mut others) = (Vec::new(), Vec::from_iter(join.mark));
        for (side, is_given) in [(&left, kind.gives_left()), (&right, kind.gives_right())] {
            numbers.extend(side.numbers.iter().filter(|_| is_given));
            others.extend(side.others.iter().filter(|_| is_given));
        }
        let keys = join.keys.iter().flat_map(|&(left, right)| [left, right]);
        let keys = Vec::from_iter(keys.filter(|key| numbers.contains(key)));
        let relation = self.builder.join(left.relation, right.relation, join)?;
        let rows = Rows { relation, numbers, others };
        Ok(if self.random.chance(0.7) { rows.favouring(&keys) } else { rows })
    }

    fn subquery(&mut self, rows: Rows, mut subquery: Rows) -> Result<Rows> {
        if self.random.chance(0.8) {
            let (input, calls) = self.calls(subquery, 1)?;
            let numbers = vec![calls[0].output];
            subquery = Rows::new(self.builder.aggregate(input.relation, &[], calls)?, numbers);
        }
        let relation = self.builder.scalar_subquery(rows.relation, subquery.relation)?;
        Ok(Rows { relation, ..rows }.favouring(&subquery.numbers[..1]))
    }

    fn union(&mut self, first: Rows, second: Rows) -> Result<Rows> {
        let mut branches = vec![first, second];
        if self.random.chance(0.15) {
            let table = self.random.usize(..self.tables.len());
            branches.push(self.scan(table)?);
        }
        let width = self.random.usize(1..=3);
        let branches = branches.into_iter().map(|Rows { relation, mut numbers, .. }| {
            if self.random.chance(0.3) {
                self.random.shuffle(&mut numbers);
            }
            (relation, numbers.into_iter().cycle().take(width).collect())
        });
        let (relation, numbers) = self.builder.union_all(branches.collect())?;
        Ok(Rows::new(relation, numbers))
    }

    /// The interpreter gives it a meaning that shows whether its needs were met.
    fn extension(&mut self, rows: Rows, second: Option<Rows>) -> Result<Rows> {
        let keys = self.keys(&rows.numbers, &[1, 2]);
        let needs = match second {
            None => vec![Need {
                workers: WorkerNeed::Clustered(keys.clone()),
                streams: StreamNeed::Clustered(keys.clone()),
                grouped: keys.clone(),
                sorted: Vec::new(),
            }],
            Some(_) => {
                let (workers, streams) = (WorkerNeed::Replicated, StreamNeed::One);
                vec![Need::default(), Need { workers, streams, ..Need::default() }]
            }
        };
        let size = self.new_number("size");
        let mut extension = Extension { adds: vec![size], ..Extension::new("size", needs) };
        extension.keeps_placement = self.random.chance(0.7);
        extension.keeps_order = extension.keeps_placement && self.random.bool();
        let second = second.map(|second| second.relation);
        let relation = self.builder.extension(rows.relation, second, extension)?;
        Ok(Rows { relation, ..rows }.favouring(&[size]).favouring(&keys))
    }

    fn output(mut self, rows: Rows) -> Result<LogicalPlan> {
        let named = |columns: Vec<ColumnId>| {
            columns.into_iter().enumerate().map(|(at, column)| (format!("out{at}"), column))
        };
        let (all, mut relation) = (rows.all(), rows.relation);
        let mut columns = self.keys(&all, &[1, 2, 3, usize::MAX, usize::MAX]);
        if self.random.chance(0.04) {
            let total;
            (relation, total) = self.builder.write(relation, named(columns), "out", "csv")?;
            columns = vec![total];
        } else if self.random.chance(0.25) {
            let order = self.order(&all, &[1, 1, 2]);
            relation = self.builder.sort(relation, order)?;
        }
        self.builder.output(relation, named(columns))
    }
}
