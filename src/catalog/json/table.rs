//! Tables to their form in a file, and back.

use serde_json::Value as Json;

use super::file::{self, Name, Reference, Scalar};
use crate::Result;
use crate::catalog::{
    ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn, find_name, first_repeat,
    malformed,
};
use crate::error::At;
use crate::json::{Amount, TextOr, brief, number};
use crate::plan::{DataType, Literal, Value};
use crate::property::HashFunction;

impl file::Table {
    pub fn with_sample(table: &Table) -> Self {
        Self { sample: table.sample.as_deref().map(file::Sample::of), ..Self::of(table) }
    }

    /// All but its sample, which is large and holds rows.
    pub fn of(table: &Table) -> Self {
        let names =
            |positions: &[usize]| positions.iter().map(|at| Reference::of(table, *at)).collect();
        let order =
            |&StoredOrder { column, descending, nulls_first }| match Reference::of(table, column) {
                Reference(Json::String(name)) if !descending && !nulls_first => TextOr::Text(name),
                column => TextOr::Object(file::StoredOrder {
                    column,
                    descending,
                    nulls_first: Some(nulls_first),
                }),
            };
        let foreign_key = |key: &ForeignKey| file::ForeignKey {
            columns: names(&key.columns),
            table: Name(key.table.clone()),
        };
        let mut written = Self {
            name: Name(table.name.clone()),
            path: table.path.as_ref().map(|path| Name(path.to_string_lossy().into())),
            rows: table.rows.map(Amount),
            primary_key: names(&table.primary_key),
            foreign_keys: table.foreign_keys.iter().map(foreign_key).collect(),
            layout: match &table.layout {
                Layout::Spread => None,
                Layout::Replicated => Some(file::Layout::Replicated {}),
                Layout::Single => Some(file::Layout::Single {}),
                Layout::Hash(keys, HashFunction { name, buckets }) => Some(file::Layout::Hash {
                    keys: names(keys),
                    buckets: buckets.and_then(std::num::NonZero::new),
                    function: name.clone(),
                }),
                Layout::Range(keys, bounds) => Some(file::Layout::Range {
                    keys: names(keys),
                    bounds: bounds.iter().map(|bound| file::Bound::of(bound)).collect(),
                }),
            },
            sorted_by: table.sorted_by.iter().map(order).collect(),
            columns: table.columns.iter().map(file::Column::of).collect(),
            by_position: table.by_position,
            irregular: false,
            sample: None,
        };
        written.irregular = written.check().is_err();
        written
    }

    /// Refuses what is a mistake in a catalog that a person wrote.
    pub(super) fn check(&self) -> Result<()> {
        let names = || self.columns.iter().map(|column| &column.name.0);
        let cause = match first_repeat(names()) {
            _ if self.columns.is_empty() => "`columns` is empty or missing".into(),
            _ if names()
                .chain([&self.name.0])
                .chain(self.path.iter().map(|it| &it.0))
                .any(|it| it.is_empty()) =>
            {
                "expected a name, found \"\"".into()
            }
            Some(name) => format!("two columns are named `{name}`"),
            None => {
                return self.columns.iter().try_for_each(|column| {
                    match column.r#type.parse() {
                        Ok(DataType::State) => Err(malformed("a table cannot hold the type STATE")),
                        other => other.map(drop),
                    }
                    .at(format_args!("column `{}`", column.name.0))
                });
            }
        };
        Err(malformed(cause))
    }

    /// It takes statistics that contradict each other, as injected ones may.
    pub fn read(&self) -> Result<Table> {
        let column = |it: &file::Column| it.read().at(format_args!("column `{}`", it.name.0));
        let mut table =
            Table::new(&self.name.0, self.columns.iter().map(column).collect::<Result<_>>()?);
        table.path = self.path.as_ref().map(|path| (*path.0).into());
        table.rows = self.rows.map(|rows| rows.0);
        let sample = self.sample.as_ref().map(file::Sample::read);
        table.sample = sample.transpose().at("`sample`")?.map(Into::into);
        table.set_primary_key(positions(&table, &self.primary_key, 0).at("`primary_key`")?);
        for key in &self.foreign_keys {
            let columns = positions(&table, &key.columns, 1).at("`foreign_keys`")?;
            table.foreign_keys.push(ForeignKey { columns, table: key.table.0.clone() });
        }
        table.layout = match &self.layout {
            None | Some(file::Layout::Spread {}) => Layout::Spread,
            Some(file::Layout::Replicated {}) => Layout::Replicated,
            Some(file::Layout::Single {}) => Layout::Single,
            Some(file::Layout::Hash { keys, buckets, function }) => Layout::Hash(
                positions(&table, keys, 1).at("`layout`: `keys`")?,
                HashFunction { name: function.clone(), buckets: buckets.map(Into::into) },
            ),
            Some(file::Layout::Range { keys, bounds }) => {
                let keys = positions(&table, keys, 1).at("`layout`: `keys`")?;
                let bounds = bounds.iter().map(|bound| bound.read(&table, &keys));
                let bounds = bounds.collect::<Result<_>>().at("`layout`: `bounds`")?;
                Layout::Range(keys, bounds)
            }
        };
        table.by_position = self.by_position;
        for order in &self.sorted_by {
            let (column, descending, nulls_first) = match order {
                TextOr::Text(name) => (Reference(name.as_str().into()).read(&table), false, false),
                // As in ORDER BY, NULL counts as the largest value.
                TextOr::Object(it) => {
                    (it.column.read(&table), it.descending, it.nulls_first.unwrap_or(it.descending))
                }
            };
            table.sorted_by.push(StoredOrder {
                column: column.at("`sorted_by`")?,
                descending,
                nulls_first,
            });
        }
        Ok(table)
    }
}

impl file::Column {
    fn of(TableColumn { name, data_type, nullable, statistics }: &TableColumn) -> Self {
        let frequent = |(value, share): &(Literal, f64)| {
            Some(file::Frequent { value: Scalar::of(value)?, fraction: Amount(*share) })
        };
        Self {
            name: Name(name.clone()),
            r#type: data_type.to_string(),
            nullable: (!nullable).then_some(false),
            distinct: statistics.distinct.map(Amount),
            null_fraction: statistics.null_fraction.map(Amount),
            min: statistics.min.as_ref().and_then(Scalar::of),
            max: statistics.max.as_ref().and_then(Scalar::of),
            width: statistics.width.map(Amount),
            run_length: statistics.run_length.map(Amount),
            frequent: statistics.frequent.iter().filter_map(frequent).collect(),
            histogram: statistics.histogram.iter().filter_map(Scalar::of).collect(),
        }
    }

    fn read(&self) -> Result<TableColumn> {
        let data_type = DataType::from_written(&self.r#type)?;
        let bound =
            |bound: &Option<Scalar>| bound.as_ref().map(|it| it.read(&data_type)).transpose();
        let frequent =
            |it: &file::Frequent| Ok((it.value.read(&data_type)?, fraction(it.fraction)?));
        let statistics = ColumnStatistics {
            distinct: self.distinct.map(|it| it.0),
            null_fraction: self.null_fraction.map(fraction).transpose().at("`null_fraction`")?,
            min: bound(&self.min).at("`min`")?,
            max: bound(&self.max).at("`max`")?,
            width: self.width.map(|it| it.0),
            run_length: self.run_length.map(|it| it.0),
            frequent: self.frequent.iter().map(frequent).collect::<Result<_>>().at("`frequent`")?,
            histogram: (self.histogram.iter().map(|it| it.read(&data_type)))
                .collect::<Result<_>>()
                .at("`histogram`")?,
        };
        let (name, nullable) = (self.name.0.clone(), self.nullable.unwrap_or(true));
        Ok(TableColumn { name, data_type, nullable, statistics })
    }
}

pub(super) fn fraction(Amount(share): Amount) -> Result<f64> {
    match share {
        ..=1.0 => Ok(share),
        _ => Err(malformed(format!("expected a number from 0 to 1, found {share}"))),
    }
}

impl file::Bound {
    fn of(bound: &[Literal]) -> Self {
        let mut values: Vec<_> = bound.iter().filter_map(Scalar::of).collect();
        if values.len() == 1 { Self::One(values.remove(0)) } else { Self::Several(values) }
    }

    fn read(&self, table: &Table, keys: &[usize]) -> Result<Vec<Literal>> {
        let values = match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Several(values) => values,
        };
        if values.len() != keys.len() {
            let (keys, found) = (keys.len(), values.len());
            return Err(malformed(format!(
                "expected a value for each of {keys} keys, found {found}"
            )));
        }
        values.iter().zip(keys).map(|(it, key)| it.read(&table.columns[*key].data_type)).collect()
    }
}

impl Scalar {
    /// A number where any reader of JSON gets it exactly, and otherwise a string.
    fn of(literal: &Literal) -> Option<Self> {
        let text = literal.to_string();
        Some(Self(match (&literal.value, &literal.data_type) {
            (Value::Null, _) => return None,
            (&Value::Boolean(truth), _) => truth.into(),
            (&Value::Float(bits), _) if f64::from_bits(bits).is_finite() => {
                f64::from_bits(bits).into()
            }
            (Value::Integer(_), DataType::Date | DataType::Timestamp) => text.into(),
            (Value::Integer(digits), _) if digits.unsigned_abs() < 10u128.pow(f64::DIGITS) => {
                text.parse().map_or(text.into(), number)
            }
            _ => text.into(),
        }))
    }

    fn read(&self, data_type: &DataType) -> Result<Literal> {
        let text = match &self.0 {
            Json::String(text) => text.clone(),
            // This spells 1e3 and 1000.0 as 1000, which an integer column can hold.
            Json::Number(number) if number.is_f64() => {
                number.as_f64().unwrap_or_default().to_string()
            }
            Json::Number(_) | Json::Bool(_) => self.0.to_string(),
            Json::Null => return Err(malformed("the share of NULL goes in `null_fraction`")),
            other => {
                return Err(malformed(format!("expected a single value, found {}", brief(other))));
            }
        };
        Literal::parse(&text, data_type.clone())
    }
}

impl Reference {
    pub fn of(table: &Table, position: usize) -> Self {
        let name = table.columns.get(position).map(|column| &*column.name);
        let namesakes = table.columns.iter().filter(|column| Some(&*column.name) == name);
        Self(if namesakes.count() == 1 { name.into() } else { position.into() })
    }

    pub fn read(&self, table: &Table) -> Result<usize> {
        let names = table.columns.iter().map(|column| &*column.name);
        match (self.0.as_str(), self.0.as_u64()) {
            (Some(name), _) if names.clone().filter(|it| *it == name).count() > 1 => {
                Err(malformed(format!("several columns are named `{name}`; give a position")))
            }
            (Some(name), _) => find_name("column", name, names),
            (_, Some(position)) if position < names.len() as u64 => Ok(position as usize),
            _ => Err(malformed(format!("expected a name, found {}", brief(&self.0)))),
        }
    }
}

fn positions(table: &Table, columns: &[Reference], least: usize) -> Result<Vec<usize>> {
    let positions: Vec<_> = columns.iter().map(|it| it.read(table)).collect::<Result<_>>()?;
    match first_repeat(&positions) {
        Some(&at) => Err(malformed(format!("it names `{}` twice", table.columns[at].name))),
        None if positions.len() < least => Err(malformed("it must name at least one column")),
        None => Ok(positions),
    }
}
