//! The type names of other databases.

use datafusion::arrow::datatypes::{DataType as Arrow, TimeUnit};
use datafusion::sql::sqlparser::tokenizer::Token;
use rustc_hash::FxHashMap;

use super::tokens::{Qualified, Tokens};
use crate::Result;
use crate::frontend::sql::bridge::types::from_arrow;
use crate::plan::DataType;

/// Types whose values are kept as they are written.
const TEXT: &str = "varchar2 nvarchar nvarchar2 nchar national bpchar citext name tinytext \
    mediumtext longtext ntext clob nclob long enum set uuid uniqueidentifier json jsonb xml inet cidr \
    macaddr interval timetz tsvector varbit point line polygon geometry geography hstore ltree \
    int4range int8range numrange daterange tsrange tstzrange vector variant \
    box circle lseg path macaddr8 tsquery jsonpath regclass regproc regtype pg_lsn xid linestring \
    multipoint multilinestring multipolygon geometrycollection hierarchyid sql_variant sysname rowid";

const BYTES: &str = "bytea blob tinyblob mediumblob longblob binary varbinary raw image \
    rowversion";

/// Takes a column's type. `defined` has the types that the schema itself created.
pub(super) fn read(tokens: &mut Tokens, defined: &FxHashMap<String, DataType>) -> Result<DataType> {
    let start = *tokens;
    if tokens.eat_nested_type() {
        return Ok(DataType::Varchar);
    }
    let Qualified { schema, name } = tokens.qualified()?;
    let name = name.to_lowercase();
    while tokens.eat_any(&["VARYING", "PRECISION", "CHARACTER VARYING", "CHAR"]) {}
    let arguments = tokens.group()?.map(Tokens::split_commas).transpose()?.unwrap_or_default();
    let digits: Vec<u32> = arguments.iter().filter_map(|a| a.first_text().parse().ok()).collect();
    let is_zoned = tokens.eat_any(&["WITH TIME ZONE", "WITH LOCAL TIME ZONE"]);
    tokens.eat_any(&["WITHOUT TIME ZONE", "SIGNED"]);
    let is_unsigned = tokens.eat("UNSIGNED");
    if tokens.eat_token(&Token::LBracket) || tokens.eat("ARRAY") {
        return Ok(DataType::Varchar);
    }

    let is_in = |names: &str| names.split(' ').any(|other| other == name);
    let decimal = |precision: u32, scale: u32| {
        let decimal = format!("DECIMAL({}, {scale})", precision.min(38)).parse();
        decimal.map_err(|error| start.error(error))
    };
    let data_type = match (name.as_str(), &digits[..]) {
        _ if defined.contains_key(&name) => defined[&name].clone(),
        ("decimal" | "numeric" | "number" | "dec", [precision]) => decimal(*precision, 0)?,
        ("decimal" | "numeric" | "number" | "dec", [precision, scale]) => {
            decimal(*precision, *scale)?
        }
        ("number" | "dec", _) => "DECIMAL".parse()?,
        ("money" | "smallmoney", _) => decimal(19, 4)?,
        ("hugeint", _) => decimal(38, 0)?,
        ("ubigint", _) => decimal(20, 0)?,
        ("smallserial" | "serial2" | "year" | "utinyint" | "int16", _) => DataType::SmallInt,
        ("serial" | "serial4" | "mediumint" | "usmallint" | "int32", _) => DataType::Int,
        ("bigserial" | "serial8" | "int64" | "oid" | "uinteger", _) => DataType::BigInt,
        ("double" | "float" | "float64" | "binary_double", _) => DataType::Double,
        ("binary_float" | "float32", _) => DataType::Real,
        ("bit", [] | [1]) => DataType::Boolean,
        ("bit", _) => DataType::Varchar,
        ("timestamptz" | "timestamp_ntz" | "datetime2" | "smalldatetime" | "datetimeoffset", _) => {
            DataType::Timestamp
        }
        ("time", _) if is_zoned => DataType::Varchar,
        ("time", _) => from_arrow(&Arrow::Time64(TimeUnit::Nanosecond))?,
        _ if is_in(TEXT) => DataType::Varchar,
        _ if is_in(BYTES) => from_arrow(&Arrow::Binary)?,
        ("state", _) => return Err(start.error("type `state` is unknown")),
        // A dump names the schema of a type that an extension brings.
        _ if schema.is_some() => name.parse().unwrap_or(DataType::Varchar),
        _ => name.parse().map_err(|error| start.error(error))?,
    };
    Ok(match data_type {
        DataType::TinyInt if is_unsigned => DataType::SmallInt,
        DataType::SmallInt if is_unsigned => DataType::Int,
        DataType::Int if is_unsigned => DataType::BigInt,
        DataType::BigInt if is_unsigned => decimal(20, 0)?,
        other => other,
    })
}
