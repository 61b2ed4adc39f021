//! Prints the q-error of estimates against true row counts.
//!
//! `cargo bench --bench cardinality -- CATALOG.json COUNTS.csv` runs it. The counts have a header,
//! and then a kind, the true rows and a `SELECT COUNT(*)` query in each line. Each query's figures go
//! to standard error.

use std::collections::BTreeMap;

use exchequer::Optimizer;
use exchequer::catalog::Catalog;
use exchequer::sql::SqlPlanner;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let [catalog, counts] = &Vec::from_iter(arguments)[..] else {
        println!("cardinality takes a catalog and a file of counts");
        return Ok(());
    };
    let planner = SqlPlanner::new(&Catalog::from_json(&std::fs::read_to_string(catalog)?)?)?;
    let optimizer = Optimizer::builder().workers(1).streams(1).build()?;
    let mut errors = BTreeMap::<String, Vec<f64>>::new();
    for line in csv::Reader::from_path(counts)?.deserialize() {
        let (kind, actual, sql): (String, f64, String) = line?;
        let plan = optimizer.optimize(&planner.plan(&sql.replacen("COUNT(*)", "1", 1))?)?;
        let (estimate, actual) = (plan.fragments[0].root.rows, actual.max(1.0));
        let error = (estimate / actual).max(actual / estimate);
        eprintln!("{error:.2} {estimate:.0} {actual} {sql}");
        errors.entry(kind).or_default().push(error);
    }
    for (kind, mut errors) in errors {
        errors.sort_by(f64::total_cmp);
        let [median, p90, worst] = [50, 90, 100].map(|it| errors[(errors.len() - 1) * it / 100]);
        let count = errors.len();
        println!(
            "{kind}: {count} queries, median {median:.2}, 90th percentile {p90:.2}, worst {worst:.1}"
        );
    }
    Ok(())
}
