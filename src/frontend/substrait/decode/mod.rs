//! Bytes to the messages of the `substrait` crate.
//!
//! The crate's own decoders skip every field that they do not know, among them the keys of a
//! `DISTINCT` as DataFusion writes it, and the count of an older `LIMIT`. They also stop at a depth
//! that a chain of 30 ANDs reaches. So both forms become a JSON value first. There each field is
//! checked, and brought up to date or refused.

mod schema;
mod upgrade;
mod wire;

use ::substrait::proto::Plan;
use serde_json::{Map, Value as Json};

use self::schema::{Field, Kind, PLAN, SCHEMA};
use super::{Path, malformed, unsupported};
use crate::Result;
use crate::error::did_you_mean;

const MAX_BYTES: usize = 64 << 20;
/// A relation takes two levels, and a call of a function three, or four in JSON.
pub(super) const MAX_DEPTH: usize = 4096;

pub(super) fn decode(bytes: &[u8]) -> Result<Plan> {
    if bytes.len() > MAX_BYTES {
        return Err(malformed(format!("the plan is longer than {} MiB", MAX_BYTES >> 20)));
    }
    // A binary plan may start with a line feed and a brace too, but a control character follows.
    let text = str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}'));
    let is_json = |text: &&str| {
        let rest = text.trim_start().strip_prefix('{');
        rest.is_some_and(|rest| !rest.trim_start().starts_with(char::is_control))
    };
    from_json(match text.filter(is_json) {
        Some(text) => {
            crate::json::parse(text, "plan", MAX_DEPTH).map_err(|it| malformed(it.to_string()))?
        }
        None => wire::to_json(bytes)?,
    })
}

fn from_json(mut json: Json) -> Result<Plan> {
    let mut checker =
        Checker { path: Path::default(), minor_version: upgrade::minor_version(&json) };
    checker.message(PLAN, &mut json).map_err(|error| checker.path.locate(error, "."))?;
    serde_json::from_value(json)
        .map_err(|cause| malformed(format!("not a Substrait plan: {cause}")))
}

struct Checker {
    path: Path,
    minor_version: Option<u64>,
}

impl Checker {
    fn message(&mut self, name: &str, json: &mut Json) -> Result<()> {
        let Json::Object(written) = json else { return Err(malformed("expected an object")) };
        let (known, mut fields) = (SCHEMA.fields(name), Map::new());
        for (key, mut value) in std::mem::take(written) {
            let spelling = key.replace('_', "");
            let Some(field) = known.iter().find(|it| it.name.eq_ignore_ascii_case(&spelling))
            else {
                let hint = did_you_mean(&key, known.iter().map(|field| &*field.name));
                return Err(malformed(format!("{name} has no field `{key}`{hint}")));
            };
            // A consumer may ignore an optimization, but not an enhancement.
            match (&*field.name, &value) {
                ("optimization", _) | (_, Json::Null) => continue,
                ("enhancement", _) => return Err(unsupported("an enhancement")),
                ("detail", _) => continue,
                _ => self.field(field, &mut value)?,
            }
            if fields.insert(field.name.clone(), value).is_some() {
                return Err(malformed(format!("{name} has `{}` twice", field.name)));
            }
        }
        upgrade::upgrade(name, &mut fields, self.minor_version)?;
        *written = fields;
        Ok(())
    }

    fn field(&mut self, field: &Field, json: &mut Json) -> Result<()> {
        match json {
            Json::Array(items) if field.is_list => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(format!("{}[{index}]", field.name), field, item)?;
                }
                Ok(())
            }
            _ if field.is_list => Err(malformed(format!("`{}` must be a list", field.name))),
            _ => self.value(field.name.clone(), field, json),
        }
    }

    fn value(&mut self, step: String, field: &Field, json: &mut Json) -> Result<()> {
        self.path.0.push(step);
        upgrade::join_kind(&field.holds, json);
        let fits = |range: std::ops::RangeInclusive<i128>| {
            integer(json).is_some_and(|it| range.contains(&it))
        };
        let is_valid = match field.kind {
            Kind::Message => self.message(&field.holds, json).map(|()| true)?,
            Kind::Enum => SCHEMA
                .values(&field.holds)
                .iter()
                .any(|(name, number)| json == name || json == number),
            Kind::String | Kind::Bytes => json.is_string(),
            Kind::Bool => json.is_boolean(),
            Kind::Double | Kind::Float => {
                json.is_number() || json.as_str().is_some_and(|text| text.parse::<f64>().is_ok())
            }
            Kind::Int64 => fits(i64::MIN.into()..=i64::MAX.into()),
            Kind::Uint64 => fits(0..=u64::MAX.into()),
            Kind::Uint32 => fits(0..=u32::MAX.into()),
            _ => fits(i32::MIN.into()..=i32::MAX.into()),
        };
        if !is_valid {
            return Err(malformed(format!(
                "{:.40} is no valid value of this field",
                json.to_string()
            )));
        }
        self.path.0.pop();
        Ok(())
    }
}

/// An integer may be written as a string.
fn integer(json: &Json) -> Option<i128> {
    json.as_number().map_or_else(|| json.as_str()?.parse().ok(), serde_json::Number::as_i128)
}
