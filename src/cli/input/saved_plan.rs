//! A plan from a file, in place of a query.

use std::sync::Arc;

use super::{Planner, Planning, RowCount, Settings};
use crate::catalog::Catalog;
use crate::cli::usage;
use crate::engine::storage::{self, Purpose};
use crate::error::did_you_mean;
use crate::plan::{DistributedPlan, Operator, PlanNode, Scan};
use crate::stack::descend;
use crate::{Error, ErrorKind, Result};

/// Verifies a plan, on the tables of `--data` if that is given, and costs it again.
pub(super) fn open(
    name: &str,
    text: &str,
    options: &Planning,
    purpose: Purpose,
) -> Result<DistributedPlan> {
    let mut plan = DistributedPlan::from_json(text)?.by_position().into_owned();
    let (workers, streams) = (plan.cluster.workers, plan.cluster.streams);
    let settings = Settings { workers, streams, ..Settings::default() }.with(options)?;
    if settings.cluster() != plan.cluster {
        return Err(usage(format!(
            "the plan is for {workers} workers of {streams} streams, and not {} of {}",
            settings.workers, settings.streams
        )));
    }
    if settings.steers_search() || settings.strategy != Planner::Cost {
        return Err(usage(
            "a saved plan is not searched for, so it takes no strategy, rule or pin",
        ));
    }
    plan.verify()?;
    if options.names_tables() {
        let declaration = options.ddl.declaration();
        bind(&mut plan, &storage::open_declared(options.data.as_deref(), &declaration, purpose)?)?;
    }
    recost(name, &mut plan, settings)?;
    Ok(plan)
}

/// Makes a plan read these tables, and verifies it: they may lack a key or a layout that it relies on.
pub(crate) fn bind(plan: &mut DistributedPlan, catalog: &Catalog) -> Result<()> {
    plan.fragments.iter_mut().try_for_each(|it| rebind_below(&mut it.root, catalog))?;
    plan.verify()
}

pub(crate) fn recost(name: &str, plan: &mut DistributedPlan, mut settings: Settings) -> Result<()> {
    settings.row_counts = row_counts_for(name, plan, settings.row_counts)?;
    settings.optimizer()?.recost(plan)
}

/// Of the counts of a suite, a plan takes those of the query that its file is named after.
fn row_counts_for(
    name: &str,
    plan: &DistributedPlan,
    mut counts: Vec<RowCount>,
) -> Result<Vec<RowCount>> {
    let named = || counts.iter().filter_map(|count| count.query.as_deref());
    if named().next().is_some() && !named().any(|query| query == name) {
        return Err(usage(format!("the row counts are for a suite that has no query `{name}`")));
    }
    counts.retain(|count| count.query.as_ref().is_none_or(|query| query == name));
    let scans = Vec::from_iter(plan.nodes().filter_map(|node| node.operator.as_scan()));
    match counts.iter().find(|count| !count.fits(&scans)) {
        Some(count) => Err(usage(format!("{count} names a table that the plan does not read"))),
        None => Ok(counts.iter().flat_map(|count| count.by_alias(&scans)).collect()),
    }
}

fn rebind_below(node: &mut PlanNode, catalog: &Catalog) -> Result<()> {
    if let Operator::Scan(scan) = &mut node.operator {
        rebind(scan, catalog).map_err(|cause| Error::new(ErrorKind::Catalog, cause))?;
    }
    node.inputs.iter_mut().try_for_each(|input| descend(|| rebind_below(input, catalog)))
}

fn rebind(scan: &mut Scan, catalog: &Catalog) -> Result<(), String> {
    let name = &scan.table.name;
    let table = catalog.table(name).ok_or_else(|| {
        let hint = did_you_mean(name, catalog.tables().iter().map(|table| &*table.name));
        format!("the plan reads the table `{name}`, which --data lacks{hint}")
    })?;
    for (_, position) in &mut scan.columns {
        let read = &scan.table.columns[*position];
        let found = table.columns.iter().position(|column| column.name == read.name);
        let found = found.filter(|found| table.columns[*found].data_type == read.data_type);
        *position = found.ok_or_else(|| {
            let (column, data_type) = (&read.name, &read.data_type);
            format!("the plan reads `{name}.{column}` of type {data_type}, which --data lacks")
        })?;
    }
    scan.table = Arc::clone(table);
    Ok(())
}
