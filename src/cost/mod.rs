//! What a plan costs.

/// The prices of the built-in cost model. Missing fields of a file take their defaults.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CostWeights {
    /// Each worker's link, in gigabits per second.
    pub network_gbit_per_second: f64,
}
