//! What must hold for a host's plans and a host's engine, tried on random queries.

use fastrand::Rng;

use super::properties::{judge, optimizer};
use super::random::{Case, Dice, for_all};
use super::reference::{Answer, Cell};
use crate::catalog::Catalog;
use crate::plan::JoinKind::*;
use crate::plan::*;
use crate::{ErrorKind, OptimizerBuilder, Result};

fn planned(optimizer: OptimizerBuilder, query: &LogicalPlan) -> Result<DistributedPlan, String> {
    optimizer.build().and_then(|it| it.optimize(query)).map_err(|it| format!("{it}\n{query}"))
}

#[test]
fn a_stored_and_normalized_plan_gives_the_right_rows() {
    for_all(200, |case| {
        let stored = LogicalPlan::from_json(&case.plan().to_json()).map_err(|it| it.to_string())?;
        assert_eq!(stored, case.plan());
        let normalized = stored.normalize().map_err(|it| it.to_string())?;
        judge(case)(&planned(optimizer(case), &normalized)?)
    });
}

#[test]
fn substitutes_give_the_right_rows() {
    // These have a mark join and no outer one, and a filter that fails where NOT IN's keys differ.
    [354, 1092].into_iter().for_each(|seed| substituted(&Case::new(seed)).unwrap());
    for_all(200, substituted);
}

fn substituted(case: &Case) -> Result<(), String> {
    use OperatorKind::*;
    let random = &mut Rng::with_seed(case.seed);
    let mut joins = Vec::from_iter(JoinKind::NAMES[2..].iter().map(|(kind, _)| *kind));
    joins.retain(|_| random.chance(0.75));
    joins.extend((!joins.contains(&Anti) && random.bool()).then_some(Left));
    let operators = random.some_of(&[Expand, LoopJoin, TopN, HashAggregate, PartitionTopN], 3);
    let engine = joins.iter().copied().fold(optimizer(case), OptimizerBuilder::without_join);
    let engine = operators.iter().copied().fold(engine, OptimizerBuilder::without_operator);
    let query = case.plan();
    let has_no_substitute = |node: &LogicalNode| match &node.operator {
        Operator::Aggregate(it) => it.calls.iter().any(|call| !call.order.is_empty()),
        Operator::Join(it) => it.filter.as_ref().is_some_and(Expr::is_volatile),
        _ => false,
    };
    let plan = match engine.build().unwrap().optimize(&query) {
        Err(it) if it.kind() == ErrorKind::NoPlan && query.nodes.iter().any(has_no_substitute) => {
            return Ok(());
        }
        found => found.map_err(|it| format!("{it}, without {joins:?} {operators:?}"))?,
    };
    for PlanNode { operator, .. } in plan.nodes() {
        assert!(!matches!(operator, Operator::Join(join) if joins.contains(&join.kind)));
        assert!(!operator.kind().is_some_and(|kind| operators.contains(&kind)));
    }
    judge(case)(&plan)
}

/// The search and the verifier each forget what is waived by their own code.
#[test]
fn plans_verify_whatever_promises_are_waived() {
    use OperatorKind::*;
    for_all(150, |case| {
        let (random, mut engine) = (&mut Rng::with_seed(case.seed), optimizer(case));
        let others =
            [HashAggregate, StreamingAggregate, Window, PartitionTopN, TopN, Limit, Expand];
        for kind in
            [HashJoin, LoopJoin, Filter, Project, RuntimeFilter, Unnest].iter().chain(&others)
        {
            if random.bool() {
                engine = engine
                    .without_promise(*kind, random.one_of(&[Promise::Order, Promise::Streams]));
            }
        }
        judge(case)(&planned(engine.random_costs(case.seed), &case.plan())?)
    });
}

/// The expected rows come from a union with a branch per outer row, whose values are literals.
#[test]
fn a_correlated_subquery_gives_each_outer_row_its_own_answer() {
    for_all(200, |case| {
        let (catalog, random) = (case.catalog(), &mut Rng::with_seed(case.seed));
        let (table, data) = (&catalog.tables()[0], case.data(random));
        if table.columns[0].data_type != DataType::BigInt || data[&table.name].is_empty() {
            return Ok(());
        }
        let build = |is_correlated: bool| {
            let mut builder = PlanBuilder::new();
            let (rows, columns) = if is_correlated {
                let (rows, own) = builder.scan_columns(table, "outer", &[0, 1])?;
                let values = [own[0], own[1]].map(|column| builder.outer(column));
                Generator::new(&mut builder, &catalog, case).attach(rows, own, &values)?
            } else {
                let branch = |row: &Vec<Cell>| {
                    let values = [0, 1].map(|at| match row[at] {
                        Cell::Number(number) => Expr::from(number),
                        _ => Literal::null(DataType::BigInt).into(),
                    });
                    let own =
                        Vec::from(["a", "b"].map(|it| builder.new_column(it, DataType::BigInt)));
                    let rows = builder.values(own.clone(), vec![values.to_vec()])?;
                    Generator::new(&mut builder, &catalog, case).attach(rows, own, &values)
                };
                let branches = data[&table.name].iter().map(branch).collect::<Result<_>>()?;
                builder.union_all(branches)?
            };
            builder.output(rows, columns.into_iter().map(|column| ("c", column)))
        };
        let [query, twin] = [true, false].map(|it| build(it).unwrap());
        let plan = planned(optimizer(case), &query)?;
        let answer = Answer::new(&twin, data.clone());
        answer.map_or(Ok(()), |it| it.check(&plan, random).map_err(|it| format!("{query}\n{it}")))
    });
}

type Rows = (Relation, Vec<ColumnId>);

/// Draws the same subquery whatever stands for the outer values.
struct Generator<'a> {
    builder: &'a mut PlanBuilder,
    catalog: &'a Catalog,
    random: Rng,
}

impl<'a> Generator<'a> {
    fn new(builder: &'a mut PlanBuilder, catalog: &'a Catalog, case: &Case) -> Self {
        Self { builder, catalog, random: Rng::with_seed(case.seed) }
    }

    /// Joins a subquery to `rows`. Gives their columns, and then any that it adds.
    fn attach(&mut self, rows: Relation, mut own: Vec<ColumnId>, outer: &[Expr]) -> Result<Rows> {
        let (subquery, inner) = self.subquery(outer)?;
        let (rows, added) = match self.random.u8(..5) {
            0 => self.builder.exists(rows, subquery)?,
            1 | 2 => self.builder.in_subquery(rows, own[0], subquery, inner[0])?,
            3 => (self.builder.scalar_subquery(rows, subquery)?, inner[0]),
            _ => {
                let join = Join::new(self.random.one_of(&[Inner, Left]), Vec::new());
                (self.builder.join(rows, subquery, join)?, inner[0])
            }
        };
        if self.builder.columns()[added].data_type == DataType::Boolean && self.random.bool() {
            let other = self.condition(&own, outer);
            let tests = [
                added.into(),
                Expr::Not(Box::new(added.into())),
                Expr::Or(vec![added.into(), other]),
            ];
            return Ok((self.builder.filter(rows, self.random.one_of(&tests))?, own));
        }
        own.push(added);
        Ok((rows, own))
    }

    fn subquery(&mut self, outer: &[Expr]) -> Result<Rows> {
        let table = self.random.one_of(self.catalog.tables());
        let (mut rows, mut own) = self.builder.scan_columns(&table, "inner", &[0, 1])?;
        for _ in 0..self.random.usize(1..=3) {
            match self.random.u8(..if outer.len() > 2 { 7 } else { 8 }) {
                0..3 => {
                    let condition = self.condition(&own, outer);
                    rows = self.builder.filter(rows, condition)?;
                }
                3 => {
                    let args = vec![own[0].into(), self.random.one_of(outer)];
                    let sum = Expr::call("+", args, DataType::BigInt);
                    (rows, own) =
                        self.builder.project(rows, [("sum", sum), ("b", own[1].into())])?;
                }
                4 | 5 => {
                    let (function, keys) =
                        (self.random.one_of(&["count", "max"]), self.random.usize(..2));
                    let call =
                        self.builder.call("n", function, vec![own[0].into()], DataType::BigInt);
                    let result = call.output;
                    rows = self.builder.aggregate(rows, &own[1..1 + keys], vec![call])?;
                    own = vec![result, if keys == 0 { result } else { own[1] }];
                }
                6 => {
                    rows = self
                        .builder
                        .sort(rows, own.iter().copied().map(SortKey::ascending).collect())?;
                    rows = self.builder.limit(rows, 0, Some(self.random.u64(1..3)))?;
                }
                _ => {
                    let (nested, inner) = self.subquery(&[outer, &[1i64.into()]].concat())?;
                    let kind = self.random.one_of(&[Semi, Anti, Left, Right, Full, NullAwareAnti]);
                    let join = Join::new(kind, vec![(own[0], inner[0])]);
                    rows = self.builder.join(rows, nested, join)?;
                }
            }
        }
        Ok((rows, own))
    }

    fn condition(&mut self, own: &[ColumnId], outer: &[Expr]) -> Expr {
        use Comparison::*;
        let comparison = self.random.one_of(&[Equal, Equal, Equal, Less, NotEqual]);
        Expr::from(self.random.one_of(own)).compare(comparison, self.random.one_of(outer))
    }
}
