//! Takes the values out of samples, and keeps what the estimates of one query need.

use rustc_hash::FxHashMap;

use super::evaluate::Evaluator;
use super::overlap::{codes_name, identities};
use crate::catalog::{Catalog, Cells, Numbers, Sample, Table};
use crate::plan::{Expr, Scan};

/// The tables with samples that say only which rows pass each test of `scans`, and which agree.
pub(crate) fn without_sampled_values(catalog: &Catalog, scans: &[&Scan]) -> Vec<Table> {
    let mut codes = FxHashMap::default();
    let tables = catalog.tables().iter().map(|table| {
        let own =
            Vec::from_iter(scans.iter().copied().filter(|scan| scan.table.name == table.name));
        let sample = table.sample.as_deref().filter(|_| !own.is_empty());
        Table {
            sample: sample.map(|it| concealed(it, &own, &mut codes).into()),
            ..Table::clone(table)
        }
    });
    tables.collect()
}

fn concealed(sample: &Sample, scans: &[&Scan], codes: &mut FxHashMap<u64, usize>) -> Sample {
    let mut concealed = Sample { columns: Vec::new(), ..sample.clone() };
    let mut add = |name: String, values: Numbers| {
        if concealed.column(&name).is_none() {
            concealed.columns.push((name.into(), Cells { values, texts: None }));
        }
    };
    for scan in scans {
        let evaluator = Evaluator { scan, sample };
        let mut pending = Vec::from_iter(&scan.filter);
        while let Some(test) = pending.pop() {
            if matches!(test, Expr::And(_) | Expr::Or(_) | Expr::Not(_)) {
                pending.extend(test.operands());
            } else if let Some(results) = evaluator.results(test) {
                add(evaluator.spell(test), Numbers(results));
            }
        }
        for name in scan.columns.iter().map(|(_, position)| &scan.table.columns[*position].name) {
            let Some(cells) = sample.column(name).or(sample.column(&codes_name(name))) else {
                continue;
            };
            let mut code = |identity| {
                let next = codes.len();
                *codes.entry(identity).or_insert(next) as f64
            };
            add(
                codes_name(name),
                identities(cells).map(|it| it.map_or(f64::NAN, &mut code)).collect(),
            );
        }
    }
    concealed
}
