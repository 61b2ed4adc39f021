//! Builds a plan, optimizes it, and walks its fragments.

use exchequer::Optimizer;
use exchequer::catalog::{Table, TableColumn};
use exchequer::plan::{DataType, PlanBuilder};

fn main() -> exchequer::Result<()> {
    let mut shop = TableColumn::new("shop", DataType::Int);
    shop.statistics.distinct = Some(200_000.0);
    let mut sales = Table::new("sales", vec![shop]);
    sales.rows = Some(5e8);

    // SELECT shop, count(*) AS sold FROM sales GROUP BY shop
    let mut builder = PlanBuilder::new();
    let rows = builder.scan(&sales.into())?;
    let shop = builder.column(&rows, "shop")?;
    let count = builder.call("sold", "count", vec![], DataType::BigInt);
    let result = [("shop", shop), ("sold", count.output)];
    let groups = builder.aggregate(rows, &[shop], vec![count])?;
    let query = builder.output(groups, result)?;

    let plan = Optimizer::builder().workers(16).build()?.optimize(&query)?;
    for fragment in &plan.fragments {
        let names: Vec<_> = fragment.root.descendants().map(|node| node.operator.name()).collect();
        println!("fragment {} in {} task(s): {}", fragment.id, fragment.tasks, names.join(" <- "));
    }
    Ok(())
}
