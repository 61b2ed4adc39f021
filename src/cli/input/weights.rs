//! The weights file: a version, beside the fields of [`CostWeights`].

use std::path::Path;

use serde_json::{Map, Value};

use crate::Result;
use crate::cli::output::{self, fields};
use crate::cli::usage;
use crate::cost::CostWeights;
use crate::error::did_you_mean;

pub(super) fn read(path: &Path, link_gbit: Option<f64>) -> Result<CostWeights> {
    let mut given: Map<String, Value> = super::parse_versioned(&super::read(path)?, path)?;
    given.shift_remove("version");
    if let Some(gbit) = link_gbit {
        given.entry("network_gbit_per_second").or_insert(gbit.into());
    }
    let checked = given.iter().try_for_each(|(name, value)| match value.as_f64() {
        Some(0.0..) => check_name(name),
        _ => Err(usage(format!("`{name}` is {value}, and must be a number of 0 or more"))),
    });
    checked.and_then(|()| from_fields(given)).map_err(|error| error.at(path.display()))
}

pub(crate) fn to_json(weights: &CostWeights) -> String {
    let mut file = Map::from_iter([("version".into(), super::FORMAT_VERSION.into())]);
    file.extend(fields(weights));
    output::json(&file)
}

/// The same weights, with one changed.
pub(crate) fn with(weights: &CostWeights, name: &str, value: f64) -> Result<CostWeights> {
    check_name(name)?;
    let mut fields = fields(weights);
    fields.insert(name.into(), value.into());
    from_fields(fields)
}

fn from_fields(fields: Map<String, Value>) -> Result<CostWeights> {
    serde_json::from_value(fields.into()).map_err(|error| usage(error.to_string()))
}

fn check_name(name: &str) -> Result<()> {
    let names = names();
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    let hint = did_you_mean(name, names.iter().map(String::as_str));
    Err(usage(format!("`exchequer weights` lists no weight `{name}`{hint}")))
}

pub(crate) fn names() -> Vec<String> {
    fields(&CostWeights::default()).into_iter().map(|(name, _)| name).collect()
}
