//! Teaches the optimizer a new operator and a new exchange, with no change to its code.

use exchequer::Optimizer;
use exchequer::catalog::{Table, TableColumn};
use exchequer::host::Capability;
use exchequer::plan::{DataType, Extension, PlanBuilder, SortKey};
use exchequer::property::{Distribution, Need};
use exchequer::rule::RuleSet;

const SORT_BY_RANGES: &str = "
; If each worker sorts one range of the keys, their rows need only be put end to end.
(rule sort-by-ranges
  (need (workers single) (order ?order) ?input)
  (if (is-large ?input))
  => (exchange remote (concat ?order)
       (need (workers (placed (range ?order))) (streams one) (order ?order) ?input)))";

fn main() -> exchequer::Result<()> {
    let column = |name| TableColumn::new(name, DataType::BigInt);
    let mut clicks = Table::new("clicks", vec![column("user"), column("time")]);
    clicks.rows = Some(1e9);
    clicks.columns[0].statistics.distinct = Some(1e7);
    clicks.columns[1].statistics.distinct = Some(1e8);

    let mut builder = PlanBuilder::new();
    let rows = builder.scan(&clicks.into())?;
    let (user, time) = (builder.column(&rows, "user")?, builder.column(&rows, "time")?);
    let by_time = [SortKey::ascending(time)];

    // One stream must see all of a user's clicks, next to each other and in order of time.
    let need = Need::clustered(&[user]).grouped_on(&[user]).sorted_by(&by_time);
    let mut sessionize = Extension::new("sessionize", vec![need]);
    let session = builder.new_column("session", DataType::BigInt);
    sessionize.adds = vec![session];
    (sessionize.keeps_placement, sessionize.keeps_order) = (true, true);

    let sessions = builder.extension(rows, None, sessionize)?;
    let sorted = builder.sort(sessions, by_time.into())?;
    let query = builder.output(sorted, [("user", user), ("time", time), ("session", session)])?;

    let mut rules = RuleSet::built_in();
    rules.add_distribution(&Distribution::ordered("range"))?;
    rules.add_guard("is-large", |input| input.rows() > 1e6)?;
    rules.add("engine.rules", SORT_BY_RANGES)?;
    let optimizer =
        Optimizer::builder().rules(rules).without(Capability::LocalExchanges).workers(64);
    println!("{}", optimizer.build()?.optimize(&query)?);
    Ok(())
}
