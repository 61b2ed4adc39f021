//! How the built-in tables grow with the scale factor.

/// The scale factors at which TPC-DS lists its row counts.
const LISTED_SCALES: [f64; 9] = [1.0, 10.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5];

/// A number proportional to the rows of a TPC-H table.
pub(super) fn tpch(table: &str, scale: f64) -> f64 {
    if matches!(table, "nation" | "region") { 1.0 } else { scale }
}

/// Whether the generator gives some part the same supplier twice, as it does at some tiny scales.
/// Then `partsupp` has no key.
pub(super) fn repeats_a_supplier(scale: f64) -> bool {
    let (suppliers, parts) = ((scale * 1e4) as u64, (scale * 2e5) as u64);
    // A part's four suppliers lie a fixed step apart, modulo their number.
    let mut steps = (0..parts.div_ceil(suppliers.max(1))).map(|lap| suppliers / 4 + lap);
    steps.any(|step| (1..4).any(|apart| (apart * step).is_multiple_of(suppliers)))
}

/// A number proportional to the rows of a TPC-DS table.
pub(super) fn tpcds(table: &str, scale: f64) -> f64 {
    let listed = match table {
        "call_center" => [3, 12, 15, 18, 21, 24, 27, 30, 30],
        "catalog_page" => {
            let pages = [11718, 12000, 20400, 26000, 30000, 36000, 40000, 46000, 50000];
            let at = LISTED_SCALES.iter().position(|listed| *listed == scale);
            return pages[at.unwrap_or(0)].into();
        }
        "customer" => [100, 500, 2000, 5000, 12000, 30000, 65000, 80000, 100_000],
        "customer_address" => [50, 250, 1000, 2500, 6000, 15000, 32500, 40000, 50000],
        "item" => [9, 51, 102, 132, 150, 180, 201, 231, 251],
        "promotion" => [300, 500, 1000, 1300, 1500, 1800, 2000, 2300, 2500],
        "store" => [6, 51, 201, 402, 501, 675, 750, 852, 951],
        "warehouse" => [5, 10, 15, 17, 20, 22, 25, 27, 30],
        "web_page" => [30, 100, 1020, 1302, 1500, 1800, 2001, 2301, 2502],
        "web_site" => [15, 21, 12, 21, 27, 33, 39, 42, 48],
        "inventory" => return tpcds("item", scale) * tpcds("warehouse", scale),
        "catalog_sales" | "catalog_returns" => return in_whole_steps(16.0, scale),
        "store_sales" | "store_returns" => return in_whole_steps(24.0, scale),
        "web_sales" | "web_returns" => return in_whole_steps(60.0, scale),
        _ => return 1.0,
    };
    between_listed_scales(listed.map(f64::from), scale)
}

/// The generator makes orders in `steps` batches for each whole scale factor, and at least one.
fn in_whole_steps(steps: f64, scale: f64) -> f64 {
    if scale < 1.0 { (scale * steps).round().max(1.0) } else { scale.floor() * steps }
}

/// Follows the generator, which adds the growth since the last listed scale to the count at scale
/// factor 1, and not to the count at that scale.
fn between_listed_scales(counts: [f64; 9], scale: f64) -> f64 {
    let last = LISTED_SCALES.len() - 1;
    let count = match LISTED_SCALES.iter().position(|listed| scale <= *listed) {
        Some(at) if LISTED_SCALES[at] == scale => counts[at],
        Some(0) => scale * counts[0],
        next => {
            let (to, base) = next.map_or((last, counts[last - 1]), |to| (to, counts[0]));
            let (low, high) = (LISTED_SCALES[to - 1], LISTED_SCALES[to]);
            base + ((scale - low) / (high - low) * (counts[to] - counts[to - 1])).trunc()
        }
    };
    count.trunc().max(1.0)
}
