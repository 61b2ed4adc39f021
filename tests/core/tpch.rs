//! The 22 TPC-H queries on the builder: cross products, subqueries as written, and filters on top.

use exchequer::plan::{JoinKind, LogicalPlan};

use crate::written::Query;

const SCALE: f64 = 10.0;
const VOLUME: &str = "(* l_extendedprice (- 1 l_discount))";

#[rustfmt::skip]
pub fn query(number: usize) -> LogicalPlan {
    let q = Query::new(SCALE);
    let within = |column: &str, from: &str, to: &str| format!("(>= {column} '{from}') (< {column} '{to}')");
    match number {
        1 => q.from("lineitem").with("price", VOLUME).with("charge", "(* price (+ 1 l_tax))")
            .filter("(<= l_shipdate '1998-09-02')")
            .group("l_returnflag l_linestatus", &[
                "a sum l_quantity", "b sum l_extendedprice", "c sum price", "d sum charge",
                "e avg l_quantity", "f avg l_extendedprice", "g avg l_discount", "h count"])
            .sort("l_returnflag l_linestatus").select("l_returnflag l_linestatus a b c d e f g h"),
        2 => {
            let europe = "(= p_partkey ps_partkey) (= s_suppkey ps_suppkey) (= s_nationkey n_nationkey)
                (= n_regionkey r_regionkey) (= r_name 'EUROPE')";
            q.from("part, supplier, partsupp, nation, region")
                .scalar(q.from("partsupp, supplier, nation, region").filter(&format!("(and {europe})"))
                    .group("", &["least min ps_supplycost"]))
                .filter(&format!("(and {europe} (= p_size 15) (like p_type '%BRASS') (= ps_supplycost least))"))
                .sort("-s_acctbal n_name s_name p_partkey").limit(100)
                .select("s_acctbal s_name n_name p_partkey p_mfgr s_address s_phone s_comment")
        }
        3 => q.from("customer, orders, lineitem").with("volume", VOLUME)
            .filter("(and (= c_mktsegment 'BUILDING') (= c_custkey o_custkey) (= l_orderkey o_orderkey)
                (< o_orderdate '1995-03-15') (> l_shipdate '1995-03-15'))")
            .group("l_orderkey o_orderdate o_shippriority", &["revenue sum volume"])
            .sort("-revenue o_orderdate").limit(10).select("l_orderkey revenue o_orderdate o_shippriority"),
        4 => q.from("orders")
            .exists("late", q.from("lineitem").filter("(and (= l_orderkey o_orderkey) (< l_commitdate l_receiptdate))"))
            .filter(&format!("(and {} late)", within("o_orderdate", "1993-07-01", "1993-10-01")))
            .group("o_orderpriority", &["n count"]).sort("o_orderpriority").select("o_orderpriority n"),
        5 => q.from("customer, orders, lineitem, supplier, nation, region").with("volume", VOLUME)
            .filter(&format!("(and (= c_custkey o_custkey) (= l_orderkey o_orderkey) (= l_suppkey s_suppkey)
                (= c_nationkey s_nationkey) (= s_nationkey n_nationkey) (= n_regionkey r_regionkey)
                (= r_name 'ASIA') {})", within("o_orderdate", "1994-01-01", "1995-01-01")))
            .group("n_name", &["revenue sum volume"]).sort("-revenue").select("n_name revenue"),
        6 => q.from("lineitem").with("saved", "(* l_extendedprice l_discount)")
            .filter(&format!("(and {} (between l_discount 0.05 0.07) (< l_quantity 24))",
                within("l_shipdate", "1994-01-01", "1995-01-01")))
            .group("", &["revenue sum saved"]).select("revenue"),
        7 => q.from("supplier, lineitem, orders, customer, nation n1, nation n2")
            .with("year", "(date_part 'YEAR' l_shipdate)").with("volume", VOLUME)
            .filter("(and (= s_suppkey l_suppkey) (= o_orderkey l_orderkey) (= c_custkey o_custkey)
                (= s_nationkey n1.n_nationkey) (= c_nationkey n2.n_nationkey)
                (or (and (= n1.n_name 'FRANCE') (= n2.n_name 'GERMANY'))
                    (and (= n1.n_name 'GERMANY') (= n2.n_name 'FRANCE')))
                (between l_shipdate '1995-01-01' '1996-12-31'))")
            .group("n1.n_name n2.n_name year", &["revenue sum volume"])
            .sort("n1.n_name n2.n_name year").select("n1.n_name n2.n_name year revenue"),
        8 => q.from("part, supplier, lineitem, orders, customer, nation n1, nation n2, region")
            .with("year", "(date_part 'YEAR' o_orderdate)").with("volume", VOLUME)
            .filter("(and (= p_partkey l_partkey) (= s_suppkey l_suppkey) (= l_orderkey o_orderkey)
                (= o_custkey c_custkey) (= c_nationkey n1.n_nationkey) (= n1.n_regionkey r_regionkey)
                (= r_name 'AMERICA') (= s_nationkey n2.n_nationkey)
                (between o_orderdate '1995-01-01' '1996-12-31') (= p_type 'ECONOMY ANODIZED STEEL'))")
            .with("own", "(case (= n2.n_name 'BRAZIL') volume 0)")
            .group("year", &["part sum own", "whole sum volume"]).with("share", "(/ part whole)")
            .sort("year").select("year share"),
        9 => q.from("part, supplier, lineitem, partsupp, orders, nation")
            .with("year", "(date_part 'YEAR' o_orderdate)")
            .with("amount", &format!("(- {VOLUME} (* ps_supplycost l_quantity))"))
            .filter("(and (= s_suppkey l_suppkey) (= ps_suppkey l_suppkey) (= ps_partkey l_partkey)
                (= p_partkey l_partkey) (= o_orderkey l_orderkey) (= s_nationkey n_nationkey)
                (like p_name '%green%'))")
            .group("n_name year", &["profit sum amount"]).sort("n_name -year").select("n_name year profit"),
        10 => q.from("customer, orders, lineitem, nation").with("volume", VOLUME)
            .filter(&format!("(and (= c_custkey o_custkey) (= l_orderkey o_orderkey) {}
                (= l_returnflag 'R') (= c_nationkey n_nationkey))", within("o_orderdate", "1993-10-01", "1994-01-01")))
            .group("c_custkey c_name c_acctbal c_phone n_name c_address c_comment", &["revenue sum volume"])
            .sort("-revenue").limit(20).select("c_custkey c_name revenue c_acctbal n_name c_address c_phone c_comment"),
        11 => {
            let stock = || q.from("partsupp, supplier, nation").with("worth", "(* ps_supplycost ps_availqty)")
                .filter("(and (= ps_suppkey s_suppkey) (= s_nationkey n_nationkey) (= n_name 'GERMANY'))");
            stock().group("ps_partkey", &["value sum worth"])
                .scalar(stock().group("", &["total sum worth"]).with("least", "(* total 0.00001)"))
                .filter("(> value least)").sort("-value").select("ps_partkey value")
        }
        12 => q.from("orders, lineitem")
            .with("high", "(case (or (= o_orderpriority '1-URGENT') (= o_orderpriority '2-HIGH')) 1 0)")
            .with("low", "(case (and (<> o_orderpriority '1-URGENT') (<> o_orderpriority '2-HIGH')) 1 0)")
            .filter(&format!("(and (= o_orderkey l_orderkey) (in l_shipmode 'MAIL' 'SHIP')
                (< l_commitdate l_receiptdate) (< l_shipdate l_commitdate) {})",
                within("l_receiptdate", "1994-01-01", "1995-01-01")))
            .group("l_shipmode", &["a sum high", "b sum low"]).sort("l_shipmode").select("l_shipmode a b"),
        13 => q.from("customer")
            .join(JoinKind::Left, q.from("orders"),
                "(and (= c_custkey o_custkey) (not (like o_comment '%special%requests%')))")
            .group("c_custkey", &["orders count o_orderkey"]).group("orders", &["n count"])
            .sort("-n -orders").select("orders n"),
        14 => q.from("lineitem, part").with("volume", VOLUME).with("own", "(case (like p_type 'PROMO%') volume 0)")
            .filter(&format!("(and (= l_partkey p_partkey) {})", within("l_shipdate", "1995-09-01", "1995-10-01")))
            .group("", &["part sum own", "whole sum volume"]).with("share", "(/ (* 100 part) whole)").select("share"),
        15 => {
            let revenue = q.from("lineitem").with("volume", VOLUME)
                .filter(&format!("(and {})", within("l_shipdate", "1996-01-01", "1996-04-01")))
                .group("l_suppkey", &["total sum volume"]).share("l_suppkey total");
            q.from("supplier").cross(q.read(&revenue)).scalar(q.read(&revenue).group("", &["most max total"]))
                .filter("(and (= s_suppkey l_suppkey) (= total most))")
                .sort("s_suppkey").select("s_suppkey s_name s_address s_phone total")
        }
        16 => q.from("partsupp, part")
            .mark_in("bad", "ps_suppkey", q.from("supplier").filter("(like s_comment '%Customer%Complaints%')"), "s_suppkey")
            .filter("(and (= p_partkey ps_partkey) (<> p_brand 'Brand#45') (not (like p_type 'MEDIUM POLISHED%'))
                (in p_size 49 14 23 45 19 3 36 9) (not bad))")
            .group("p_brand p_type p_size", &["n count ps_suppkey distinct"])
            .sort("-n p_brand p_type p_size").select("p_brand p_type p_size n"),
        17 => q.from("lineitem, part")
            .scalar(q.from("lineitem").filter("(= l_partkey p_partkey)")
                .group("", &["mean avg l_quantity"]).with("small", "(* 0.2 mean)"))
            .filter("(and (= p_partkey l_partkey) (= p_brand 'Brand#23') (= p_container 'MED BOX') (< l_quantity small))")
            .group("", &["total sum l_extendedprice"]).with("yearly", "(/ total 7)").select("yearly"),
        18 => q.from("customer, orders, lineitem")
            .mark_in("large", "o_orderkey",
                q.from("lineitem").group("l_orderkey", &["n sum l_quantity"]).filter("(> n 300)"), "l_orderkey")
            .filter("(and large (= c_custkey o_custkey) (= o_orderkey l_orderkey))")
            .group("c_name c_custkey o_orderkey o_orderdate o_totalprice", &["total sum l_quantity"])
            .sort("-o_totalprice o_orderdate").limit(100)
            .select("c_name c_custkey o_orderkey o_orderdate o_totalprice total"),
        19 => {
            let arms = [(12, "SM", "CASE", 1, 5), (23, "MED", "BAG", 10, 10), (34, "LG", "CASE", 20, 15)];
            let arms = arms.map(|(brand, size, first, least, most)| format!(
                "(and (= p_partkey l_partkey) (= p_brand 'Brand#{brand}')
                   (in p_container '{size} {first}' '{size} BOX' '{size} PACK' '{size} PKG')
                   (between l_quantity {least} {}) (between p_size 1 {most})
                   (in l_shipmode 'AIR' 'AIR REG') (= l_shipinstruct 'DELIVER IN PERSON'))", least + 10));
            q.from("lineitem, part").with("volume", VOLUME).filter(&format!("(or {})", arms.join(" ")))
                .group("", &["revenue sum volume"]).select("revenue")
        }
        20 => {
            let suppliers = q.from("supplier, nation");
            let excess = q.from("partsupp")
                .mark_in("forest", "ps_partkey", q.from("part").filter("(like p_name 'forest%')"), "p_partkey")
                .scalar(q.from("lineitem")
                    .filter(&format!("(and (= l_partkey ps_partkey) (= l_suppkey ps_suppkey) {})",
                        within("l_shipdate", "1994-01-01", "1995-01-01")))
                    .group("", &["sold sum l_quantity"]).with("half", "(* 0.5 sold)"))
                .filter("(and forest (> ps_availqty half))");
            suppliers.mark_in("excess", "s_suppkey", excess, "ps_suppkey")
                .filter("(and excess (= s_nationkey n_nationkey) (= n_name 'CANADA'))")
                .sort("s_name").select("s_name s_address")
        }
        21 => {
            let other = "(= l_orderkey l1.l_orderkey) (<> l_suppkey l1.l_suppkey)";
            q.from("supplier, lineitem l1, orders, nation")
                .exists("shared", q.from("lineitem l2").filter(&format!("(and {other})")))
                .exists("excused", q.from("lineitem l3").filter(&format!("(and {other} (> l_receiptdate l_commitdate))")))
                .filter("(and (= s_suppkey l_suppkey) (= o_orderkey l_orderkey) (= o_orderstatus 'F')
                    (> l_receiptdate l_commitdate) shared (not excused) (= s_nationkey n_nationkey)
                    (= n_name 'SAUDI ARABIA'))")
                .group("s_name", &["n count"]).sort("-n s_name").limit(100).select("s_name n")
        }
        _ => {
            let listed = "(in (substr c_phone 1 2) '13' '31' '23' '29' '30' '18' '17')";
            q.from("customer c")
                .scalar(q.from("customer").filter(&format!("(and (> c_acctbal 0) {listed})")).group("", &["mean avg c_acctbal"]))
                .exists("buys", q.from("orders").filter("(= o_custkey c.c_custkey)"))
                .with("code", "(substr c_phone 1 2)")
                .filter(&format!("(and {listed} (> c_acctbal mean) (not buys))"))
                .group("code", &["n count", "total sum c_acctbal"]).sort("code").select("code n total")
        }
    }
}

#[test]
fn each_query_survives_a_file_before_and_after_it_is_normalized() -> exchequer::Result<()> {
    for query in (1..=22).map(query) {
        for plan in [query.normalize()?, query] {
            assert_eq!(LogicalPlan::from_json(&plan.to_json())?, plan);
        }
    }
    Ok(())
}

#[test]
#[cfg(feature = "cli")]
fn each_query_costs_within_5_percent_of_its_sql() {
    let bench = std::process::Command::new(env!("CARGO_BIN_EXE_exchequer"))
        .args(format!("bench tpch --data tpch:{SCALE} --workers 16 --strategy cost --repeat 1 --format json").split(' '))
        .output();
    let report: serde_json::Value = serde_json::from_slice(&bench.unwrap().stdout).unwrap();
    let optimizer = exchequer::Optimizer::builder().plan_version(2).workers(16).build().unwrap();
    let ratio = |number: usize| {
        let built = optimizer.optimize(&query(number).normalize().unwrap()).unwrap();
        let of_sql = &report["queries"][number - 1];
        assert_eq!(of_sql["name"], format!("q{number}"));
        (number, built.cost.total() / of_sql["cost"].as_f64().unwrap())
    };
    let ratios = Vec::from_iter((1..=22).map(ratio));
    println!("{ratios:.3?}");
    assert!(ratios.iter().all(|(_, ratio)| (0.95..=1.05).contains(ratio)));
}
