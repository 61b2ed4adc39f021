//! Tests a host's engine against what our plans assume of it.
//!
//! A [`Trial`] is a seeded query with a cluster, a few rows for each table, and the result that a
//! plain interpreter gives. [`check`] plans many, mostly under random costs, so that the engine
//! meets plans that it would seldom get otherwise. `examples/own_engine.rs` passes it.
//!
//! Every column is a `BIGINT`, an `INT` or a `BOOLEAN`, which is 0 or 1 here. These functions occur:
//!
//! | Kind | Functions |
//! | --- | --- |
//! | Scalar | `+`; `/`, which rounds toward zero; `coalesce`; `case`, with pairs of a condition and a value, and then maybe a default |
//! | Aggregate | `count`, `sum`, `min`, `max`; `avg`, which rounds toward zero; `median`, the upper one of two; `first_value`, which may be NULL |
//! | Window | `row_number`, `rank`, `dense_rank`, `count`, `sum` |
//!
//! The engine must place each table's rows as its layout says, and sort each stream of a scan as the
//! table's `sorted_by` does. A table's statistics have nothing to do with its rows, so a trial also
//! tests [`Optimizer::replan`]. A seed gives the same trial within one release.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use super::random::Case;
use super::reference::{Answer, Cell};
use crate::catalog::Layout;
use crate::plan::{Cluster, DataType, DistributedPlan, Expr, LogicalPlan, Operator};
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder, Result};

/// The values of a row, by position. `None` is NULL.
pub type Row = Vec<Option<i64>>;

/// A query, its tables, and its result.
pub struct Trial {
    seed: u64,
    cluster: Cluster,
    query: LogicalPlan,
    tables: BTreeMap<Arc<str>, Vec<Row>>,
    answer: Answer,
}

/// Has `run` execute a plan for the trial of each seed, and compares its rows. `builder` says what
/// the engine can do, and `run` also gets the optimizer, to plan again with.
///
/// Gives the number of plans that ran. A trial is left out if the engine lacks what it needs.
///
/// # Errors
/// At the first wrong result or failure, with the seed, the tables and the plan.
pub fn check<E: Display>(
    builder: &OptimizerBuilder,
    seeds: Range<u64>,
    mut run: impl FnMut(&Trial, &Optimizer, &DistributedPlan) -> Result<Vec<Row>, E>,
) -> Result<usize> {
    let mut passed = 0;
    for trial in seeds.map(Trial::new) {
        let place = format!("seed {}", trial.seed);
        let optimizer = trial.optimizer(builder.clone())?;
        let is_ranged = |layout: &Layout| matches!(layout, Layout::Range(..));
        let has_ranges = trial.query.scans().iter().any(|scan| is_ranged(&scan.table.layout));
        let plan = match optimizer.optimize(&trial.query) {
            _ if has_ranges && optimizer.plan_version() < 2 => continue,
            Err(error) if error.kind() == ErrorKind::NoPlan => continue,
            plan => plan.map_err(|error| error.at(&place))?,
        };
        let rows = run(&trial, &optimizer, &plan).map_err(wrong);
        rows.and_then(|rows| trial.check(&rows)).map_err(|error| {
            wrong(format!("{place}: {error}\ntables: {:?}\n{plan}", trial.tables))
        })?;
        passed += 1;
    }
    Ok(passed)
}

impl Trial {
    /// The trial of this seed.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        loop {
            let case = Case::drawn(random.u64(..));
            let (query, data) = (case.plan(), case.data(&mut random));
            let rows = |rows: &Vec<Vec<Cell>>| rows.iter().map(|row| values(row)).collect();
            let tables = data.iter().map(|(name, own)| (name.clone(), rows(own))).collect();
            if let Some(answer) = is_plain(&query).then(|| Answer::new(&query, data)).flatten() {
                return Self { seed, cluster: case.cluster, query, tables, answer };
            }
        }
    }

    /// The query.
    pub fn query(&self) -> &LogicalPlan {
        &self.query
    }

    /// The optimizer for its cluster. For three seeds in four, that draws its costs at random.
    ///
    /// # Errors
    /// As for [`OptimizerBuilder::build`].
    pub fn optimizer(&self, builder: OptimizerBuilder) -> Result<Optimizer> {
        let builder = builder.workers(self.cluster.workers).streams(self.cluster.streams);
        let drawn = builder.clone().random_costs(self.seed).build();
        // The greedy strategy has no costs to draw.
        drawn.ok().filter(|_| !self.seed.is_multiple_of(4)).map_or_else(|| builder.build(), Ok)
    }

    /// The rows of the table of this name, with a value for each of its columns.
    pub fn table(&self, name: &str) -> &[Row] {
        self.tables.get(name).map_or(&[], Vec::as_slice)
    }

    /// A right result. Rows that tie in the query's order may come in any, or take each other's
    /// place at a limit.
    pub fn expected(&self) -> Vec<Row> {
        self.answer.rows().map(|row| values(row)).collect()
    }

    /// Checks a result, which has the columns of the plan's output.
    ///
    /// # Errors
    /// If the query does not allow these rows in this order.
    pub fn check(&self, rows: &[Row]) -> Result<()> {
        let cells = |row: &Row| row.iter().map(|it| it.map_or(Cell::Null, Cell::Number)).collect();
        match self.answer.allows(&Vec::from_iter(rows.iter().map(cells))) {
            true => Ok(()),
            false => {
                Err(wrong(format!("the rows are {rows:?}\nand should be {:?}", self.expected())))
            }
        }
    }
}

/// Whether any engine can run it: it has no floats, lists, files, extensions or volatile calls.
fn is_plain(query: &LogicalPlan) -> bool {
    let is_exotic = |it: &DataType| matches!(it, DataType::Double | DataType::Other(_));
    !query.columns.iter().any(|(_, column)| is_exotic(&column.data_type))
        && query.nodes.iter().map(|node| &node.operator).all(|operator| {
            !matches!(operator, Operator::Extension(_) | Operator::Write(_))
                && !operator.expressions().into_iter().any(Expr::is_volatile)
        })
}

fn values(row: &[Cell]) -> Row {
    row.iter().map(Cell::number).collect()
}

fn wrong(message: impl Display) -> Error {
    Error::new(ErrorKind::Execution, message.to_string())
}
