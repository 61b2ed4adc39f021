//! What an application brings with it: tables, functions, rules, and other ways to ask.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{
    Accumulator, ColumnarValue, LogicalPlan, ScalarUDF, Volatility, create_udaf, create_udf,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::prelude::{CsvReadOptions, DataFrame, col, lit};

use super::Application;
use crate::Optimizer;
use crate::engine::tests::harness::{Database, difference, write_csv};

/// It takes only the encoding of strings that we do not use.
fn letters(name: &str) -> ScalarUDF {
    let count = Arc::new(|args: &[ColumnarValue]| {
        let texts = ColumnarValue::values_to_arrays(args)?.remove(0);
        let counts = texts.as_string::<i32>().iter().map(|text| text.map(|it| it.len() as i64));
        Ok(ColumnarValue::Array(Arc::new(counts.collect::<Int64Array>())))
    });
    create_udf(name, vec![DataType::Utf8], DataType::Int64, Volatility::Immutable, count)
}

#[derive(Debug)]
struct AllLetters(i64);

impl Accumulator for AllLetters {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.0 += args[0].as_string::<i32>().iter().flatten().map(str::len).sum::<usize>() as i64;
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0 += states[0].as_primitive::<Int64Type>().iter().flatten().sum::<i64>();
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.0.into()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.0.into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

fn with_functions(mut session: SessionStateBuilder) -> SessionStateBuilder {
    let (count, start) = (
        DataType::Int64,
        Arc::new(|_: datafusion::logical_expr::function::AccumulatorArgs| {
            Ok(Box::new(AllLetters(0)) as _)
        }),
    );
    let all = create_udaf(
        "all_letters",
        vec![DataType::Utf8],
        count.clone().into(),
        Volatility::Immutable,
        start,
        vec![count].into(),
    );
    session.aggregate_functions().get_or_insert_default().push(all.into());
    session.scalar_functions().get_or_insert_default().push(letters("letters").into());
    session
}

#[test]
fn its_functions_and_tables_work_alone_and_on_workers() {
    let (database, folder) = (Database::cases(), tempfile::tempdir().unwrap());
    write_csv(folder.path(), "notes", "id,note", (1..=3000).map(|id| format!("{id},n{}", id % 7)));
    let query = |one: &str, all: &str| {
        format!(
            "SELECT {one}(channel), {all} FROM sales, notes, shops
             WHERE sales.id = notes.id AND store = shop AND note <> 'n3' GROUP BY 1"
        )
    };
    let expected = "SELECT length(channel), sum(length(channel)) FROM sales
        WHERE id % 7 <> 3 AND store IN (1, 2) GROUP BY 1 HAVING count(channel) > 0";
    for workers in [0, 3] {
        let application =
            Application::new(&database, workers, Optimizer::builder(), with_functions);
        let (context, notes) = (&application.context, folder.path().join("notes.csv"));
        let register =
            context.register_csv("notes", notes.to_str().unwrap(), CsvReadOptions::new());
        application.threads.block_on(register).unwrap();
        let sql = query("letters", "all_letters(channel)") + " HAVING count(channel) > 0";
        let outcome =
            application.sql(&format!("CREATE TABLE shops (shop INT) AS VALUES (1), (2); {sql}"));
        assert_eq!(outcome.plan.contains("remote"), workers > 0, "{}", outcome.plan);
        assert_eq!(difference(outcome.ours(), database.oracle(expected).unwrap()), None);
    }
}

#[test]
fn what_we_cannot_plan_is_left_to_datafusion_with_the_reason() {
    let application = Application::alone(&Database::cases());
    application.context.register_udf(letters("lower"));
    for (sql, reason, answer) in [
        ("SELECT lower('abc')", "a function in place of the built-in `lower`", "3"),
        (
            "WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 4) SELECT sum(i) FROM n",
            "Recursive",
            "10",
        ),
    ] {
        let (outcome, given) = (application.sql(sql), application.reason(sql).unwrap());
        assert!(!outcome.is_ours() && given.contains(reason), "{given}");
        assert_eq!(outcome.rows.unwrap(), [[answer]]);
    }
    assert_eq!(application.reason("SELECT count(*) FROM sales"), None);
}

#[test]
fn statements_around_a_query_work() {
    let application = Application::alone(&Database::cases());
    let insert = "CREATE TABLE few AS SELECT id FROM sales WHERE id <= 3; INSERT INTO few SELECT id FROM sales WHERE id > 2998";
    assert_eq!(application.sql(insert).ours(), [["2"]]);
    assert_eq!(application.sql("SELECT sum(id) FROM few").ours(), [["6005"]]);
    let prepared =
        "PREPARE below(INT) AS SELECT count(*) FROM sales WHERE id < $1; EXECUTE below(8)";
    assert_eq!(application.sql(prepared).ours(), [["7"]]);
    assert!(
        application.sql("EXPLAIN ANALYZE SELECT count(*) FROM sales").ours()[0][1]
            .contains("scan sales")
    );
}

#[test]
fn data_frames_work_even_when_built_on_optimized_plans() {
    let application = Application::alone(&Database::cases());
    let sales = application.threads.block_on(application.context.table("sales")).unwrap();
    let ids = sales
        .select([col("id"), letters("unregistered").call(vec![lit("ab")]).alias("two")])
        .unwrap();
    let last = ids.sort(vec![col("id").sort(false, true)]).unwrap().limit(0, Some(3)).unwrap();
    assert_eq!(application.run(last.clone()).ours(), [["3000", "2"], ["2999", "2"], ["2998", "2"]]);
    let optimized =
        DataFrame::new(application.context.state(), last.into_optimized_plan().unwrap());
    assert_eq!(
        application.run(optimized.filter(col("id").lt(lit(2999))).unwrap()).ours(),
        [["2998", "2"]]
    );
}

/// Changes what queries mean, as a rule for access control would.
#[derive(Debug)]
struct AtMostTwo;

impl OptimizerRule for AtMostTwo {
    fn name(&self) -> &str {
        "at_most_two"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        mut plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Limit(limit) = &mut plan {
            limit.fetch = Some(lit(2i64).into());
        }
        Ok(Transformed::yes(plan))
    }
}

#[test]
fn its_optimizer_rules_still_hold() {
    let with_rule = |mut session: SessionStateBuilder| {
        session.optimizer().get_or_insert_default().rules.push(Arc::new(AtMostTwo));
        session
    };
    let before = Application::new(&Database::cases(), 0, Optimizer::builder(), with_rule);
    let after = Application::alone(&Database::cases());
    after.context.add_optimizer_rule(Arc::new(AtMostTwo));
    for application in [before, after] {
        assert_eq!(application.sql("SELECT id FROM sales LIMIT 9").ours().len(), 2);
    }
}
