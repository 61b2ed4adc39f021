use datafusion::arrow::array::RecordBatch;
use tpcdsgen::config::{SessionBuilder, Table as TpcdsTable};

use super::{assert_says, lines};
use crate::catalog::{Catalog, Table};
use crate::engine::storage::generate::Suite;
use crate::engine::storage::{Purpose, analyze, open};
use crate::frontend::sql::bridge::types::from_arrow;

#[test]
fn the_generators_give_the_columns_of_the_catalogs() {
    for (suite, catalog) in [(Suite::Tpch, Catalog::tpch(1.0)), (Suite::Tpcds, Catalog::tpcds(1.0))]
    {
        for table in catalog.unwrap().tables() {
            let schema = suite.batches(&table.name, 1.0, 1, 1).unwrap().schema();
            let fields = schema.fields().iter();
            let given = fields.map(|f| (f.name().as_str(), from_arrow(f.data_type()).unwrap()));
            let declared = table.columns.iter().map(|c| (&*c.name, c.data_type.clone()));
            assert_eq!(given.collect::<Vec<_>>(), declared.collect::<Vec<_>>());
        }
    }
}

#[test]
fn parts_add_up_to_the_whole() {
    let tpcds = ["store_sales", "catalog_sales", "web_returns", "customer"];
    for (suite, tables) in [(Suite::Tpch, &["lineitem", "orders"][..]), (Suite::Tpcds, &tpcds)] {
        for table in tables {
            let in_parts = |parts| {
                let batches =
                    (1..=parts).flat_map(|at| suite.batches(table, 0.001, at, parts).unwrap());
                lines(&batches.collect::<Result<Vec<RecordBatch>, _>>().unwrap())
            };
            let whole = in_parts(1);
            assert!(!whole.is_empty() && whole == in_parts(3), "{table}");
        }
    }
}

#[test]
fn tpcds_tables_grow_as_the_generator_makes_them() {
    let rows = |catalog: &Catalog, table: &str| catalog.table(table).unwrap().rows.unwrap();
    let base = Catalog::tpcds(1.0).unwrap();
    for scale in [0.001, 0.01, 0.1, 0.5, 2.5, 10.0, 30.0, 100.0, 450.0, 1e3, 1e5] {
        let catalog = Catalog::tpcds(scale).unwrap();
        for name in catalog.tables().iter().map(|table| &*table.name) {
            // For sales and returns, the generator counts orders and not rows.
            let table: TpcdsTable = name.replace("_returns", "_sales").parse().unwrap();
            let count = |scale| {
                let session = SessionBuilder::new().with_scale_factor(scale).build().unwrap();
                session.get_scaling().get_row_count(table) as f64
            };
            let (ours, real) =
                (rows(&catalog, name), rows(&base, name) * count(scale) / count(1.0));
            assert!((ours / real - 1.0).abs() < 0.01, "{name} at {scale}: {ours}, not {real}");
        }
    }
}

#[test]
fn built_in_statistics_are_near_those_of_the_data() {
    // Measuring also checks the keys.
    let measured = analyze("tpch:0.01", Purpose::Run).unwrap();
    let near = |left: Option<f64>, right: Option<f64>, factor: f64| {
        (1.0 / factor..factor).contains(&(left.unwrap() / right.unwrap()))
    };
    for (built_in, measured) in Catalog::tpch(0.01).unwrap().tables().iter().zip(measured.tables())
    {
        let Table { rows, columns, .. } = &**built_in;
        assert!(near(*rows, measured.rows, 1.01), "{}", measured.name);
        for (column, measured) in columns.iter().zip(&measured.columns) {
            let (ours, real) = (&column.statistics, &measured.statistics);
            // Prices follow from the part's key, and are not drawn at random.
            let factor = if column.name.ends_with("price") { 2.0 } else { 1.1 };
            assert!(
                near(ours.distinct, real.distinct, factor),
                "{}: {ours:?} {real:?}",
                column.name
            );
            assert!(
                near(ours.run_length, real.run_length, 1.1),
                "{}: {ours:?} {real:?}",
                column.name
            );
        }
    }
}

#[test]
fn planning_generates_nothing() {
    let catalog = open("TPCDS:1000000", Purpose::Plan).unwrap();
    assert!(catalog.tables().iter().all(|table| table.path.is_none()));
    assert_says(open("tpcds:1000000", Purpose::Run), &["above 100000"]);
    assert_says(open("tpcds:0.0005", Purpose::Run), &["below 0.001"]);
}
