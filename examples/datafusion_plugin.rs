//! A DataFusion application, with a table and a function of its own, that plans through exchequer.
//!
//! `cargo run --example datafusion_plugin`

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use exchequer::plugin::WithExchequer;

#[tokio::main]
async fn main() -> Result<()> {
    let state = SessionStateBuilder::new().with_default_features().with_exchequer().build();
    let context = SessionContext::new_with_state(state);

    let column = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..100_000).map(value))) as ArrayRef
    };
    let sales = [("shop", column(|row| row % 3)), ("cents", column(|row| row % 1000))];
    context.register_batch("sales", RecordBatch::try_from_iter(sales)?)?;
    let taxed = Arc::new(|args: &[ColumnarValue]| {
        let cents = ColumnarValue::values_to_arrays(args)?.remove(0);
        let taxed: Int64Array = cents.as_primitive::<Int64Type>().unary(|cents| cents * 6 / 5);
        Ok(ColumnarValue::Array(Arc::new(taxed)))
    });
    context.register_udf(create_udf(
        "taxed",
        vec![DataType::Int64],
        DataType::Int64,
        Volatility::Immutable,
        taxed,
    ));

    let totals = "SELECT shop, sum(taxed(cents)) AS total FROM sales GROUP BY shop ORDER BY shop";
    assert!(show(&context, &format!("EXPLAIN {totals}")).await?.contains("ExchequerExec"));
    show(&context, totals).await?;

    // DataFusion plans what exchequer cannot, and EXPLAIN says why.
    let counting = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n";
    assert!(
        show(&context, &format!("EXPLAIN {counting}"))
            .await?
            .contains("leaves this query to DataFusion")
    );
    show(&context, counting).await?;
    Ok(())
}

async fn show(context: &SessionContext, sql: &str) -> Result<String> {
    let rows = pretty_format_batches(&context.sql(sql).await?.collect().await?)?.to_string();
    println!("{sql}\n{rows}\n");
    Ok(rows)
}
