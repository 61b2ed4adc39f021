//! The TPC-H queries, from tpchgen's templates.

use tpchgen::q_and_a::queries::query;

/// Stands for the one parameter that depends on the scale factor.
const FRACTION: &str = "FRACTION";

/// The specification's validation parameters and row limit for each query.
const QUERIES: [(&[&str], Option<u32>); 22] = [
    (&["90"], None),
    (&["15", "BRASS", "EUROPE"], Some(100)),
    (&["BUILDING", "1995-03-15"], Some(10)),
    (&["1993-07-01"], None),
    (&["ASIA", "1994-01-01"], None),
    (&["1994-01-01", "0.06", "24"], None),
    (&["FRANCE", "GERMANY"], None),
    (&["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"], None),
    (&["green"], None),
    (&["1993-10-01"], Some(20)),
    (&["GERMANY", FRACTION], None),
    (&["MAIL", "SHIP", "1994-01-01"], None),
    (&["special", "requests"], None),
    (&["1995-09-01"], None),
    (&["1996-01-01"], None),
    (&["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"], None),
    (&["Brand#23", "MED BOX"], None),
    (&["300"], Some(100)),
    (&["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"], None),
    (&["forest", "1994-01-01", "CANADA"], None),
    (&["SAUDI ARABIA"], Some(100)),
    (&["13", "31", "23", "29", "30", "18", "17"], None),
];

/// The names and texts of the 22 TPC-H queries at a scale factor.
pub(crate) fn tpch_queries(scale: f64) -> Vec<(String, String)> {
    let fraction = format!("{:.12}", 0.0001 / scale);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    let fill = |(number, (parameters, limit)): (i32, (&[&str], Option<u32>))| {
        let template = query(number).expect("tpchgen has 22 queries");
        // `:s` is the number of the query stream. DataFusion takes no precision in an interval.
        let mut text = template.trim().replace(":s", "0").replace("day (3)", "day");
        // `:10` goes before `:1`.
        for (position, value) in parameters.iter().enumerate().rev() {
            text = text.replace(&format!(":{}", position + 1), &value.replace(FRACTION, fraction));
        }
        if let Some(limit) = limit {
            text = format!("{}\nlimit {limit};", text.trim_end_matches(';'));
        }
        (format!("q{number}"), text)
    };
    (1..).zip(QUERIES).map(fill).collect()
}
