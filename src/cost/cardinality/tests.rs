//! The expected counts for TPC-H are those of its data at scale factor 1.

use std::sync::{Arc, LazyLock};

use quickcheck::{Arbitrary, Gen};

use super::Estimate;
use crate::catalog::{Catalog, Cells, Degrees, Link, Sample, Table};
use crate::plan::Comparison::*;
use crate::plan::*;

static TPCH: LazyLock<Catalog> = LazyLock::new(|| Catalog::tpch(1.0).unwrap());

/// Derives estimates operator by operator, with columns found by name.
#[derive(Default)]
struct Planner {
    columns: Columns,
    all: ColumnSet,
}

impl Planner {
    fn add(&mut self, name: &str, data_type: DataType) -> ColumnId {
        let id = self.columns.add_computed(name, data_type);
        self.all.insert(id);
        id
    }

    /// The latest column of that name.
    fn id(&self, name: &str) -> ColumnId {
        self.columns.iter().filter(|(_, column)| *column.name == *name).last().expect(name).0
    }

    fn ids(&self, names: &str) -> Vec<ColumnId> {
        names.split_whitespace().map(|name| self.id(name)).collect()
    }

    fn derive(&self, operator: Operator, inputs: &[&Estimate]) -> Estimate {
        Estimate::derive(&operator, inputs, &self.all, &self.columns)
    }

    fn scan(&mut self, table: &Arc<Table>) -> Estimate {
        let columns = table.columns.iter().enumerate();
        let columns =
            columns.map(|(at, it)| (self.add(&it.name, it.data_type.clone()), at)).collect();
        let (table, alias) = (table.clone(), table.name.clone());
        let scan = Scan { table, alias, columns, filter: None, mode: ScanMode::Stored };
        self.derive(Operator::Scan(scan), &[])
    }

    fn tpch<const N: usize>(&mut self, names: [&str; N]) -> [Estimate; N] {
        names.map(|name| self.scan(TPCH.table(name).unwrap()))
    }

    /// Scans a table given by the fields of its catalog entry.
    fn table(&mut self, fields: &str) -> Estimate {
        let json = format!(r#"{{"version": 1, "tables": [{{"name": "t", {fields}}}]}}"#);
        self.scan(&Catalog::from_json(&json).unwrap().tables()[0])
    }

    fn test(&self, column: &str, comparison: Comparison, value: &str) -> Expr {
        let id = self.id(column);
        let value = Literal::parse(value, self.columns[id].data_type.clone()).unwrap();
        Expr::Column(id).compare(comparison, value)
    }

    fn filter<const N: usize>(&self, input: &Estimate, conjuncts: [Expr; N]) -> Estimate {
        self.derive(Operator::Filter(Expr::all(conjuncts).unwrap()), &[input])
    }

    /// `keys` holds a left and a right name for each pair.
    fn join_as(&self, kind: JoinKind, left: &Estimate, right: &Estimate, keys: &str) -> Estimate {
        let keys = self.ids(keys).chunks(2).map(|pair| (pair[0], pair[1])).collect();
        self.derive(Operator::Join(Join::new(kind, keys)), &[left, right])
    }

    fn join(&self, left: &Estimate, right: &Estimate, keys: &str) -> Estimate {
        self.join_as(JoinKind::Inner, left, right, keys)
    }

    fn group(&self, input: &Estimate, keys: &str, calls: Vec<AggregateCall>) -> Estimate {
        let aggregate =
            Aggregate { step: Step::Single, keys: self.ids(keys), calls, streaming: false };
        self.derive(Operator::Aggregate(aggregate), &[input])
    }

    fn call(&mut self, function: &str, argument: &str) -> AggregateCall {
        let argument = self.id(argument);
        let result = self.columns[argument].data_type.clone();
        let (state, output) = (self.add("state", DataType::State), self.add(function, result));
        let call = PlanBuilder::new().call("", function, vec![argument.into()], DataType::Int);
        AggregateCall { state, output, ..call }
    }
}

#[track_caller]
fn assert_near(estimate: f64, actual: f64, factor: f64) {
    assert!(estimate.max(actual) / estimate.min(actual) <= factor, "{estimate} for {actual}");
}

fn without_keys(name: &str) -> Arc<Table> {
    let table = Table::clone(TPCH.table(name).unwrap());
    Arc::new(Table { primary_key: Vec::new(), foreign_keys: Vec::new(), ..table })
}

const SKEWED: &str = r#""rows": 1000000, "columns": [{"name": "shop", "type": "INT", "distinct": 901,
    "null_fraction": 0.1, "min": 1, "max": 901, "frequent": [{"value": 7, "fraction": 0.4}]}]"#;

#[test]
fn bounds_on_one_column_make_one_range() {
    let mut p = Planner::default();
    let [lineitem] = p.tpch(["lineitem"]);
    let between = |column, low, high| {
        p.filter(
            &lineitem,
            [p.test(column, GreaterOrEqual, low), p.test(column, LessOrEqual, high)],
        )
    };
    assert_near(between("l_shipdate", "1994-01-01", "1994-12-31").rows, 909_455.0, 1.1);
    assert_near(between("l_discount", "0.05", "0.07").rows, lineitem.rows * 3.0 / 11.0, 1.01);
    assert_eq!(between("l_quantity", "30", "20").rows, 1.0);
}

#[test]
fn a_histogram_tells_where_the_other_values_lie() {
    let mut p = Planner::default();
    let posts = p.table(
        r#""rows": 1000, "columns": [{"name": "views", "type": "DOUBLE", "distinct": 500,
        "frequent": [{"value": 0, "fraction": 0.2}], "histogram": [0, 10, 20, 40, 100000]}]"#,
    );
    let test = |comparison, bound| p.test("views", comparison, bound);
    assert_near(p.filter(&posts, [test(Less, "15")]).rows, 200.0 + 300.0, 1.001);
    assert_near(p.filter(&posts, [test(Greater, "5"), test(Less, "30")]).rows, 400.0, 1.001);
    // The last bucket is a tail.
    assert_near(p.filter(&posts, [test(Greater, "420")]).rows, 10.0, 1.01);
    let few = p.filter(&posts, [test(Less, "15")]);
    assert_near(p.filter(&few, [test(Less, "20")]).rows, few.rows, 1.001);
}

#[test]
fn an_implied_condition_keeps_every_row() {
    let mut p = Planner::default();
    let [part] = p.tpch(["part"]);
    let either = Expr::Or(vec![
        Expr::And(vec![p.test("p_brand", Equal, "Brand#12"), p.test("p_size", Less, "6")]),
        Expr::And(vec![p.test("p_brand", Equal, "Brand#23"), p.test("p_size", Greater, "40")]),
    ]);
    for (first, second) in [
        (p.test("p_size", Less, "10"), p.test("p_size", Less, "20")),
        (p.test("p_size", Equal, "10"), p.test("p_size", GreaterOrEqual, "10")),
        (p.test("p_brand", Equal, "Brand#12"), p.test("p_brand", Equal, "Brand#12")),
        (either.clone(), either),
    ] {
        let once = p.filter(&part, [first]);
        assert!(once.rows < part.rows / 4.0);
        assert_near(p.filter(&once, [second]).rows, once.rows, 1.001);
    }
}

#[test]
fn frequent_values_and_nulls_have_their_own_shares() {
    let mut p = Planner::default();
    let (sales, shop) = (p.table(SKEWED), p.id("shop"));
    assert_near(p.filter(&sales, [p.test("shop", Equal, "7")]).rows, 400_000.0, 1.001);
    assert_near(p.filter(&sales, [p.test("shop", Equal, "8")]).rows, 500_000.0 / 900.0, 1.001);
    assert_near(p.filter(&sales, [Expr::IsNull(Box::new(shop.into()))]).rows, 100_000.0, 1.001);
    assert_eq!(sales.top_share(&[shop]), 0.4);
    assert_eq!(
        sales.frequent(shop, &DataType::Int),
        [(7.into(), 0.4), (Literal::null(DataType::Int), 0.1)]
    );

    let others = p.filter(&sales, [p.test("shop", NotEqual, "7")]);
    assert_near(others.rows, 500_000.0, 1.001);
    assert_near(others.top_share(&[shop]), 1.0 / 900.0, 1.01);
    assert_near(p.group(&sales, "shop", Vec::new()).top_share(&[shop]), 1.0 / 902.0, 1.01);
}

#[test]
fn skew_passes_through_a_join_and_multiplies_with_skew() {
    let mut p = Planner::default();
    let (sales, shop) = (p.table(SKEWED), p.id("shop"));
    let shops = p
        .table(r#""rows": 901, "primary_key": ["id"], "columns": [{"name": "id", "type": "INT"}]"#);
    let joined = p.join(&sales, &shops, "shop id");
    assert_near(joined.rows, 900_000.0, 1.001);
    assert_near(joined.top_share(&[p.id("id")]), 0.4 / 0.9, 1.001);

    let again = p.table(SKEWED);
    let join = Join::new(JoinKind::Inner, vec![(shop, p.id("shop"))]);
    assert_near(p.derive(Operator::Join(join), &[&sales, &again]).rows, 1.6e11, 1.01);
}

#[test]
fn a_pattern_keeps_less_the_more_it_spells_out() {
    let mut p = Planner::default();
    let [part] = p.tpch(["part"]);
    let like = |column: &str, pattern: &str| {
        let args = vec![p.id(column).into(), pattern.into()];
        let call = Expr::call("like", args, DataType::Boolean);
        p.filter(&part, [call]).rows
    };
    assert_near(like("p_type", "%BRASS"), 40_000.0, 1.6);
    assert_near(like("p_type", "MEDIUM POLISHED%"), 6_667.0, 1.6);
    assert_near(like("p_name", "%green%"), 10_664.0, 1.6);
}

#[test]
fn a_composite_key_is_found_in_any_join_order_declared_or_not() {
    for is_declared in [true, false] {
        let mut p = Planner::default();
        let [lineitem, partsupp, part, supplier] = ["lineitem", "partsupp", "part", "supplier"]
            .map(|name| {
                p.scan(&if is_declared {
                    TPCH.table(name).unwrap().clone()
                } else {
                    without_keys(name)
                })
            });
        let part = p.filter(&part, [p.test("p_size", Equal, "1")]);
        let both = "l_partkey ps_partkey l_suppkey ps_suppkey";

        let first = p.join(&p.join(&lineitem, &partsupp, both), &part, "l_partkey p_partkey");
        let first = p.join(&first, &supplier, "ps_suppkey s_suppkey");
        let last = p.join(
            &p.join(&part, &lineitem, "p_partkey l_partkey"),
            &supplier,
            "l_suppkey s_suppkey",
        );
        let last = p.join(&partsupp, &last, "ps_partkey p_partkey ps_suppkey s_suppkey");
        assert_near(first.rows, lineitem.rows / 50.0, 1.01);
        assert_near(first.rows, last.rows, 1.000_001);
    }
}

#[test]
fn a_cycle_gives_the_same_rows_wherever_it_closes() {
    let mut p = Planner::default();
    let [lineitem, orders, customer, supplier] =
        p.tpch(["lineitem", "orders", "customer", "supplier"]);
    let sold = p.join(&lineitem, &orders, "l_orderkey o_orderkey");
    let bought = p.join(&sold, &customer, "o_custkey c_custkey");
    let at_supplier = p.join(&bought, &supplier, "l_suppkey s_suppkey c_nationkey s_nationkey");
    let neighbours = p.join(&customer, &supplier, "c_nationkey s_nationkey");
    let at_sale = p.join(&sold, &neighbours, "l_suppkey s_suppkey o_custkey c_custkey");
    assert_near(at_supplier.rows, lineitem.rows / 25.0, 1.01);
    assert_near(at_supplier.rows, at_sale.rows, 1.000_001);
}

#[test]
fn a_key_decides_the_columns_that_it_leads_to() {
    let mut p = Planner::default();
    let [orders, customer, nation] = p.tpch(["orders", "customer", "nation"]);
    let asia = p.filter(&nation, [p.test("n_regionkey", Equal, "2")]);
    let joined = p.join(
        &p.join(&orders, &customer, "o_custkey c_custkey"),
        &asia,
        "c_nationkey n_nationkey",
    );
    assert_near(joined.distinct(&p.ids("n_name")), 5.0, 1.01);
    assert_near(joined.distinct(&p.ids("o_custkey c_name c_acctbal n_name")), 20_000.0, 1.05);
    assert_near(joined.distinct(&p.ids("o_orderkey c_name")), joined.rows, 1.001);
    assert!(joined.distinct(&p.ids("c_acctbal c_mktsegment n_name")) <= 20_001.0);
}

#[test]
fn each_kind_of_join_counts_its_matched_and_unmatched_rows() {
    let mut p = Planner::default();
    let [customer, orders] = p.tpch(["customer", "orders"]);
    let rows = |kind| p.join_as(kind, &customer, &orders, "c_custkey o_custkey").rows;
    for (kind, actual) in [
        (JoinKind::Inner, 1_500_000.0),
        (JoinKind::Left, 1_550_004.0),
        (JoinKind::Right, 1_500_000.0),
        (JoinKind::Full, 1_550_004.0),
        (JoinKind::Semi, 99_996.0),
        (JoinKind::Anti, 50_004.0),
        (JoinKind::NullAwareAnti, 50_004.0),
        (JoinKind::RightSemi, 1_500_000.0),
        (JoinKind::Mark, 150_000.0),
    ] {
        assert_near(rows(kind), actual, 1.01);
    }
    let padded = p.join_as(JoinKind::Left, &customer, &orders, "c_custkey o_custkey");
    assert_near(padded.top_share(&p.ids("o_orderkey o_clerk")), 50_004.0 / 1_550_004.0, 1.01);
}

#[test]
fn a_period_of_a_calendar_lies_within_the_days_that_have_facts() {
    let mut p = Planner::default();
    let days = p.table(
        r#""rows": 73049, "columns": [
        {"name": "id", "type": "INT", "distinct": 72500, "min": 1, "max": 73049},
        {"name": "day", "type": "DATE", "distinct": 73049, "min": "1900-01-02", "max": "2100-01-01"},
        {"name": "year", "type": "INT", "distinct": 201, "min": 1900, "max": 2100},
        {"name": "month", "type": "INT", "distinct": 12, "min": 1, "max": 12}]"#,
    );
    let facts = p.table(
        r#""rows": 6000000, "columns": [
        {"name": "sold", "type": "INT", "distinct": 1826, "min": 35794, "max": 37619}]"#,
    );
    let (year, month) = (p.test("year", Equal, "2000"), p.test("month", Equal, "3"));
    let rows = |days: Estimate| p.join(&facts, &days, "sold id").rows;
    assert_near(rows(p.filter(&days, [year.clone()])), 1_200_000.0, 1.02);
    assert_near(rows(p.filter(&days, [month.clone()])), 500_000.0, 1.02);
    assert_near(rows(p.filter(&days, [year, month])), 100_000.0, 1.02);
    assert_near(p.join(&facts, &days, "sold id").distinct(&p.ids("year month")), 60.0, 1.02);
}

#[test]
fn a_partial_aggregate_reduces_only_keys_that_repeat_within_a_part() {
    let mut p = Planner::default();
    let [lineitem] = p.tpch(["lineitem"]);
    assert_near(lineitem.groups_in_parts(&p.ids("l_shipmode"), 16.0), 7.0 * 16.0, 1.001);
    // A part has 30 rows, which fall into 16 * (1 - (15 / 16)^30) of 16 shares.
    assert_near(lineitem.groups_in_parts(&p.ids("l_partkey"), 16.0), 200_000.0 * 13.69, 1.01);
    assert_near(lineitem.groups_in_parts(&p.ids("l_partkey"), 1.0), 200_000.0, 1.001);
    assert_near(lineitem.groups_in_parts(&[], 16.0), 16.0, 1.001);
}

#[test]
fn rows_that_are_stored_together_are_grouped_in_one_part() {
    let mut p = Planner::default();
    let lines = p.table(
        r#""rows": 4000000, "columns": [
        {"name": "ticket", "type": "INT", "distinct": 1000000, "run_length": 4},
        {"name": "item", "type": "INT", "distinct": 1000000, "run_length": 1}]"#,
    );
    assert_near(lines.groups_in_parts(&p.ids("ticket"), 16.0), 1e6, 1.001);
    assert_near(lines.groups_in_parts(&p.ids("item"), 16.0), 3.64e6, 1.001);
}

#[test]
fn a_build_side_comes_in_the_order_of_the_rows_that_probe() {
    let mut p = Planner::default();
    let [lineitem, supplier, orders] = p.tpch(["lineitem", "supplier", "orders"]);
    for (sides, keys) in [
        ([&lineitem, &supplier], "l_suppkey s_suppkey"),
        ([&supplier, &lineitem], "s_suppkey l_suppkey"),
    ] {
        let joined = p.join(sides[0], sides[1], keys);
        assert_near(joined.groups_in_parts(&p.ids("s_name"), 16.0), 160_000.0, 1.01);
        assert_near(joined.groups_in_parts(&p.ids("s_suppkey"), 16.0), 160_000.0, 1.01);
    }
    // The lines of an order are stored together.
    let joined = p.join(&lineitem, &orders, "l_orderkey o_orderkey");
    assert_near(joined.groups_in_parts(&p.ids("o_orderkey"), 16.0), 1.5e6, 1.01);
}

#[test]
fn a_heavy_value_has_a_group_for_each_value_of_the_other_keys() {
    let mut p = Planner::default();
    let sales = p.table(&SKEWED.replace(
        "}]}]",
        r#"}]}, {"name": "buyer", "type": "INT", "distinct": 500000},
        {"name": "paid", "type": "BOOLEAN"}]"#,
    ));
    let top_share = |keys| p.group(&sales, keys, Vec::new()).top_share(&p.ids("shop"));
    assert_near(top_share("shop buyer"), 0.3, 1.2);
    assert_near(top_share("shop paid"), 1.0 / 902.0, 1.01);
}

#[test]
fn a_foreign_key_tells_which_of_two_keyed_tables_is_referred_to() {
    let mut p = Planner::default();
    let mut catalog = Catalog::tpcds(1.0).unwrap();
    for name in ["store_sales", "store_returns"] {
        let mut table = Table::clone(catalog.table(name).unwrap());
        table.columns.iter_mut().for_each(|column| column.statistics = Default::default());
        catalog.add(table);
    }
    let [sales, returns] =
        ["store_sales", "store_returns"].map(|it| p.scan(catalog.table(it).unwrap()));
    let keys = "ss_item_sk sr_item_sk ss_ticket_number sr_ticket_number";
    assert_near(p.join(&sales, &returns, keys).rows, returns.rows, 1.001);
}

#[test]
fn grouping_sets_add_up() {
    let mut p = Planner::default();
    let [part] = p.tpch(["part"]);
    let copies = ["p_brand", "p_size"].map(|name| (p.id(name), name));
    let copies = copies.map(|(original, name)| (p.add(name, DataType::Int), original)).to_vec();
    let sets = vec![vec![true, true], vec![true, false], vec![false, false]];
    let expand = Expand { copies, sets, set_id: p.add("set", DataType::Int), present: None };
    let expanded = p.derive(Operator::Expand(expand), &[&part]);
    assert_eq!(expanded.rows, 600_000.0);
    assert_near(p.group(&expanded, "p_brand p_size set", Vec::new()).rows, 1276.0, 1.001);
}

#[test]
fn few_sums_lie_far_from_their_mean_and_each_group_has_its_least_row() {
    let mut p = Planner::default();
    let [lineitem, partsupp] = p.tpch(["lineitem", "partsupp"]);
    let call = p.call("sum", "l_quantity");
    let totals = p.group(&lineitem, "l_orderkey", vec![call]);
    assert!(p.filter(&totals, [p.test("sum", Greater, "300")]).rows < totals.rows / 100.0);
    assert_near(p.filter(&totals, [p.test("sum", Greater, "100")]).rows, 750_000.0, 1.1);

    let (part, cost, call) =
        (p.id("ps_partkey"), p.id("ps_supplycost"), p.call("min", "ps_supplycost"));
    let least = p.group(&partsupp, "ps_partkey", vec![call]);
    let [offers] = p.tpch(["partsupp"]);
    assert_ne!(cost, p.id("ps_supplycost"));
    let keys = vec![(p.id("ps_partkey"), part), (p.id("ps_supplycost"), p.id("min"))];
    let cheapest = p.derive(Operator::Join(Join::new(JoinKind::Inner, keys)), &[&offers, &least]);
    assert_near(cheapest.rows, 200_000.0, 1.01);
}

#[test]
fn the_branches_of_a_union_share_a_domain_unless_their_ranges_lie_apart() {
    let mut p = Planner::default();
    let [part] = p.tpch(["part"]);
    let (size, merged) = (p.id("p_size"), p.add("size", DataType::Int));
    let sizes = |branches: [&Estimate; 2]| {
        let union = Union::new(vec![merged], vec![vec![size]; 2]);
        p.derive(Operator::Union(union), &branches).distinct(&[merged])
    };
    let small = p.filter(&part, [p.test("p_size", Less, "11")]);
    let large = p.filter(&part, [p.test("p_size", Greater, "40")]);
    assert_near(sizes([&part, &part]), 50.0, 1.001);
    assert_near(sizes([&small, &large]), 20.0, 1.001);
}

#[test]
fn without_statistics_a_join_refers_to_the_smaller_table() {
    let mut p = Planner::default();
    let facts = p.table(
        r#""rows": 5e8, "columns": [{"name": "a", "type": "INT"}, {"name": "b", "type": "INT"}]"#,
    );
    let small = p.table(
        r#""rows": 9000, "columns": [{"name": "c", "type": "INT"}, {"name": "d", "type": "INT"}]"#,
    );
    let keyed = p
        .table(r#""rows": 70000, "primary_key": ["e"], "columns": [{"name": "e", "type": "INT"}]"#);
    assert_near(p.join(&facts, &small, "a c").rows, 5e8, 1.001);
    assert_near(p.join(&facts, &small, "a c b d").rows, 5e8, 1.001);
    assert_near(p.join(&keyed, &facts, "e a").rows, 5e8, 1.001);
    assert_near(p.join_as(JoinKind::Semi, &facts, &keyed, "a e").rows, 5e8, 1.001);
}

#[test]
fn two_readers_of_one_subplan_are_independent() {
    let mut p = Planner::default();
    let [nation] = p.tpch(["nation"]);
    let readers =
        ["x", "y"].map(|name| nation.renamed(&[(p.add(name, DataType::Int), p.id("n_regionkey"))]));
    assert_near(p.join(&readers[0], &readers[1], "").distinct(&p.ids("x y")), 25.0, 1.001);
}

/// Stacks random operators on tables with extreme and contradictory statistics.
#[test]
fn every_figure_stays_in_bounds() {
    let random = &mut Gen::from_size_and_seed(64, 7);
    for _ in 0..300 {
        let mut p = Planner::default();
        let (mut estimate, mut ids) = odd_table(&mut p, random);
        for _ in 0..12 {
            let (other, other_ids) = odd_table(&mut p, random);
            let (a, b) = (*random.choose(&ids).unwrap(), *random.choose(&ids).unwrap());
            let comparison =
                *random.choose(&[Equal, NotEqual, Less, GreaterOrEqual, NotDistinct]).unwrap();
            let test =
                Expr::Column(a).compare(comparison, *random.choose(&[i64::MIN, 0, 5]).unwrap());
            estimate = match u8::arbitrary(random) % 6 {
                0 => p.filter(&estimate, [Expr::Or(vec![test, Expr::IsNull(Box::new(b.into()))])]),
                1 => p.filter(
                    &estimate,
                    [Expr::Not(Box::new(test)), Expr::Column(a).compare(comparison, b)],
                ),
                2 => {
                    let name = p.columns[b].name.clone();
                    let call =
                        p.call(random.choose(&["sum", "avg", "min", "count"]).unwrap(), &name);
                    ids = vec![a, b, call.output];
                    let aggregate = Aggregate {
                        step: Step::Single,
                        keys: vec![a, b],
                        calls: vec![call],
                        streaming: false,
                    };
                    p.derive(Operator::Aggregate(aggregate), &[&estimate])
                }
                3 => {
                    let union = Union::new(vec![a], vec![vec![a], vec![other_ids[0]]]);
                    ids = vec![a];
                    p.derive(Operator::Union(union), &[&estimate, &other])
                }
                _ => {
                    let keys = [(a, other_ids[0]), (b, other_ids[1])]
                        [..usize::arbitrary(random) % 3]
                        .to_vec();
                    let mut join = Join::new(random.choose(&JoinKind::NAMES).unwrap().0, keys);
                    (join.nulls_equal, join.filter) =
                        (bool::arbitrary(random), bool::arbitrary(random).then_some(test));
                    ids.extend(other_ids);
                    p.derive(Operator::Join(join), &[&estimate, &other])
                }
            };
            let (rows, keys) = (estimate.rows, [a, b]);
            let groups = estimate.distinct(&keys);
            assert!((1.0..=1e30).contains(&rows) && (1.0..=rows).contains(&groups), "{estimate:?}");
            assert!((1.0 / groups..=1.0).contains(&estimate.top_share(&keys)), "{estimate:?}");
            assert!(
                (groups..=rows).contains(&estimate.groups_in_parts(&keys, 16.0)),
                "{estimate:?}"
            );
            assert!(estimate.width(a, &p.columns).is_finite());
        }
    }
}

fn odd_table(p: &mut Planner, random: &mut Gen) -> (Estimate, Vec<ColumnId>) {
    let count = |random: &mut Gen| {
        *random.choose(&[None, Some(0.0), Some(1.0), Some(1e3), Some(1e300)]).unwrap()
    };
    let mut table = Table::new("t", Vec::new());
    for name in ["a", "b"] {
        let mut column = crate::catalog::TableColumn::new(name, DataType::BigInt);
        let statistics = &mut column.statistics;
        statistics.distinct = count(random);
        statistics.null_fraction = *random.choose(&[None, Some(0.5), Some(1.0)]).unwrap();
        statistics.min =
            random.choose(&[None, Some(i64::MIN), Some(5)]).unwrap().map(Literal::from);
        statistics.max =
            random.choose(&[Some(0), Some(5), Some(i64::MAX)]).unwrap().map(Literal::from);
        statistics.frequent = vec![(5_i64.into(), 0.9); usize::arbitrary(random) % 3];
        let bounds = [i64::MIN, 5, 5, 0, i64::MAX].map(Literal::from);
        statistics.histogram = bounds[usize::arbitrary(random) % 6..].to_vec();
        table.columns.push(column);
    }
    table.rows = count(random);
    let mut numbers = |choices: &[f64]| (0..3).map(|_| *random.choose(choices).unwrap()).collect();
    let amounts = [0.0, 1.0, 400.0, 1e300];
    let cells = Cells { values: numbers(&[f64::NAN, 5.0, -1e300]), texts: None };
    let link = Link {
        column: "b".into(),
        table: "t".into(),
        key: "a".into(),
        fraction: 0.5,
        parents: numbers(&[f64::NAN, Link::UNKNOWN, 2.0]),
        degrees: Degrees::new(numbers(&amounts), numbers(&amounts)),
    };
    let (rows, weights) = (table.rows.unwrap_or(0.0) as u64, numbers(&amounts));
    let columns = vec![("a".into(), cells.clone()), ("b".into(), cells)];
    let sample = Sample { rows, weights, columns, links: vec![link] };
    table.sample = bool::arbitrary(random).then(|| sample.into());
    table.primary_key = (0..usize::arbitrary(random) % 3).collect();
    (p.scan(&Arc::new(table)), p.ids("a b"))
}
