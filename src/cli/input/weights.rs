//! The weights file: a version, beside the fields of [`CostWeights`].

use std::path::Path;

use serde_json::{Map, Value};

use crate::Result;
use crate::cli::output::{self, fields};
use crate::cli::usage;
use crate::cost::CostWeights;
use crate::error::did_you_mean;

pub(super) fn read(path: &Path) -> Result<CostWeights> {
    let given: Map<String, Value> = super::parse_versioned(&super::read(path)?, path)?;
    let mut given = given.iter().filter(|(name, _)| *name != "version");
    let weights = given.try_fold(CostWeights::default(), |weights, (name, value)| {
        match value.as_f64().filter(|number| *number >= 0.0) {
            Some(number) => with(&weights, name, number),
            None => Err(usage(format!("`{name}` is {value}, and must be a number of 0 or more"))),
        }
    });
    weights.map_err(|error| error.at(path.display()))
}

pub(crate) fn to_json(weights: &CostWeights) -> String {
    let mut file = Map::from_iter([("version".into(), super::FORMAT_VERSION.into())]);
    file.extend(fields(weights));
    output::json(&file)
}

/// The same weights, with one changed.
pub(crate) fn with(weights: &CostWeights, name: &str, value: f64) -> Result<CostWeights> {
    let mut fields = fields(weights);
    if !fields.contains_key(name) {
        let hint = did_you_mean(name, fields.keys().map(String::as_str));
        return Err(usage(format!("`exchequer weights` lists no weight `{name}`{hint}")));
    }
    fields.insert(name.into(), value.into());
    serde_json::from_value(fields.into()).map_err(|error| usage(format!("`{name}`: {error}")))
}

pub(crate) fn names() -> Vec<String> {
    fields(&CostWeights::default()).into_iter().map(|(name, _)| name).collect()
}
