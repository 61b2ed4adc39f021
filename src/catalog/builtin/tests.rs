use crate::catalog::{Catalog, ColumnStatistics};

fn rows(catalog: &Catalog, table: &str) -> f64 {
    catalog.table(table).unwrap().rows.unwrap()
}

fn statistics<'a>(catalog: &'a Catalog, column: &str) -> &'a ColumnStatistics {
    let mut columns = catalog.tables().iter().flat_map(|table| &table.columns);
    &columns.find(|other| &*other.name == column).unwrap().statistics
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.03, "{actual} is not near {expected}");
}

#[test]
fn every_scale_gives_possible_statistics() {
    for scale in [0.0001, 0.001, 0.01, 0.37, 1.0, 2.5, 30.0, 1000.0, 1e5, 1e9] {
        for catalog in [Catalog::tpch(scale).unwrap(), Catalog::tpcds(scale).unwrap()] {
            assert_eq!(Catalog::from_json(&catalog.to_json()), Ok(catalog), "{scale}");
        }
    }
}

#[test]
fn a_scale_out_of_range_is_refused() {
    for scale in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e10] {
        assert!(Catalog::tpch(scale).unwrap_err().to_string().contains("scale factor"));
    }
}

#[test]
fn tpch_keys_grow_and_codes_do_not() {
    let catalog = Catalog::tpch(100.0).unwrap();
    assert_eq!(rows(&catalog, "orders"), 150e6);
    assert_eq!(rows(&catalog, "nation"), 25.0);
    for (column, distinct) in [
        ("o_orderkey", 150e6),
        ("l_orderkey", 150e6),
        ("o_custkey", 10e6),
        ("l_suppkey", 1e6),
        ("o_clerk", 1e5),
        ("c_name", 15e6),
        ("c_nationkey", 25.0),
        ("l_shipdate", 2526.0),
        ("l_shipmode", 7.0),
    ] {
        assert_near(statistics(&catalog, column).distinct.unwrap(), distinct);
    }
    assert_eq!(statistics(&catalog, "l_partkey").max, Some(20_000_000i64.into()));
}

#[test]
fn tpcds_has_the_rows_of_the_specification() {
    let catalog = Catalog::tpcds(1000.0).unwrap();
    assert_eq!(catalog.tables().len(), 24);
    for (table, expected) in [
        ("customer", 12e6),
        ("item", 300e3),
        ("store", 1002.0),
        ("inventory", 783e6),
        ("date_dim", 73049.0),
    ] {
        assert_eq!(rows(&catalog, table), expected, "{table}");
    }
    assert_near(rows(&catalog, "store_sales"), 2_879_987_999.0);
}

/// The expected counts are those of the generated data.
#[test]
fn tpcds_columns_grow_as_the_data_does() {
    for (scale, column, distinct) in [
        (0.1, "ss_ticket_number", 20_000.0),
        (0.1, "ss_cdemo_sk", 19_899.0),
        (10.0, "i_item_id", 51_000.0),
        (10.0, "i_category", 10.0),
        (10.0, "ca_state", 51.0),
        (1000.0, "s_state", 21.0),
    ] {
        let catalog = Catalog::tpcds(scale).unwrap();
        assert_near(statistics(&catalog, column).distinct.unwrap(), distinct);
    }
}

#[test]
fn runs_lengthen_only_where_the_table_is_in_their_order() {
    let catalog = Catalog::tpcds(100.0).unwrap();
    assert_near(statistics(&catalog, "ss_ticket_number").run_length.unwrap(), 12.0);
    // A week has a row for each of 102,000 items in 15 warehouses.
    assert_near(statistics(&catalog, "inv_date_sk").run_length.unwrap(), 102_000.0 * 15.0);
}

#[test]
fn partsupp_has_a_key_only_where_the_data_does() {
    let has_key =
        |scale| !Catalog::tpch(scale).unwrap().table("partsupp").unwrap().primary_key.is_empty();
    assert_eq!([0.001, 0.01, 0.015, 1.0].map(has_key), [false, true, false, true]);
}
