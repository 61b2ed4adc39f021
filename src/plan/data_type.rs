//! The types of values.

use std::fmt;
use std::sync::Arc;

/// The type of a column or an expression.
///
/// Two values hash alike only if their types are equal, so an adapter must map its engine's types
/// one to one. Those that have no variant here go through [`DataType::Other`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// True or false.
    Boolean,
    /// An 8-bit integer.
    TinyInt,
    /// A 16-bit integer.
    SmallInt,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 32-bit floating-point number.
    Real,
    /// A 64-bit floating-point number.
    Double,
    /// An exact number.
    Decimal {
        /// How many digits it has, at most 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// Text of any length.
    Varchar,
    /// A calendar day.
    Date,
    /// A date and time to the nanosecond, without a zone.
    Timestamp,
    /// The unfinished result of an aggregate call. Only the engine knows what it holds.
    State,
    /// A type that the optimizer only passes through, under its engine's name for it.
    Other(Arc<str>),
    /// A part of a runtime filter. Only the engine knows what it holds.
    Filter,
}

impl DataType {
    /// Whether it is a whole number.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// Whether values that compare equal are the same value. Floats have `0.0 = -0.0`.
    pub(crate) fn has_exact_equality(&self) -> bool {
        !matches!(self, Self::Real | Self::Double | Self::State | Self::Filter)
    }

    /// Whether each of its values has a value in the other type.
    pub(crate) fn always_fits(&self, other: &Self) -> bool {
        let whole_digits = |data_type: &Self| match data_type {
            Self::TinyInt => Some(3),
            Self::SmallInt => Some(5),
            Self::Int => Some(10),
            Self::BigInt => Some(19),
            Self::Decimal { precision, scale } => Some(precision.saturating_sub(*scale)),
            _ => None,
        };
        // Rounding may carry into one more digit.
        let rounds = matches!((self, other),
            (Self::Decimal { scale: had, .. }, Self::Decimal { scale: kept, .. }) if kept < had);
        match (whole_digits(self), whole_digits(other)) {
            (Some(had), Some(room)) => {
                had < room || (had == room && !other.is_integer() && !rounds)
            }
            (Some(_), None) => matches!(other, Self::Real | Self::Double | Self::Varchar),
            (None, _) => matches!((self, other), (Self::Real, Self::Double) | (_, Self::Varchar)),
        }
    }

    /// As `from_str`, but it also reads a filter, and a decimal that only a host can have made.
    pub(crate) fn from_written(text: &str) -> crate::Result<Self> {
        let decimal = || {
            let (precision, scale) =
                text.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(", ")?;
            Some(Self::Decimal { precision: precision.parse().ok()?, scale: scale.parse().ok()? })
        };
        (text == "FILTER").then_some(Self::Filter).or_else(decimal).map_or_else(|| text.parse(), Ok)
    }

    /// Bytes per value, for a column without statistics.
    pub(crate) fn default_width(&self) -> f64 {
        match self {
            Self::Boolean | Self::TinyInt => 1.0,
            Self::SmallInt => 2.0,
            Self::Int | Self::Real | Self::Date => 4.0,
            Self::BigInt | Self::Double | Self::Timestamp | Self::Filter => 8.0,
            Self::Decimal { .. } | Self::State | Self::Other(_) => 16.0,
            Self::Varchar => 24.0,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "BOOLEAN",
            Self::TinyInt => "TINYINT",
            Self::SmallInt => "SMALLINT",
            Self::Int => "INT",
            Self::BigInt => "BIGINT",
            Self::Real => "REAL",
            Self::Double => "DOUBLE",
            Self::Decimal { precision, scale } => {
                return write!(f, "DECIMAL({precision}, {scale})");
            }
            Self::Varchar => "VARCHAR",
            Self::Date => "DATE",
            Self::Timestamp => "TIMESTAMP",
            Self::State => "STATE",
            Self::Filter => "FILTER",
            Self::Other(name) => return write!(f, "OTHER({name})"),
        })
    }
}

impl std::str::FromStr for DataType {
    type Err = crate::Error;

    /// Reads what `Display` writes, and the usual SQL spellings, in any letter case.
    fn from_str(text: &str) -> crate::Result<Self> {
        let refuse = |cause: &str| {
            crate::Error::new(crate::ErrorKind::Catalog, format!("type `{text}` {cause}"))
        };
        let (name, arguments) = match text.trim().strip_suffix(')').and_then(|t| t.split_once('('))
        {
            Some((name, arguments)) => (name, Some(arguments)),
            None => (text, None),
        };
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
        Ok(match (name.as_str(), arguments) {
            ("BOOLEAN" | "BOOL", None) => Self::Boolean,
            ("TINYINT", _) => Self::TinyInt,
            ("SMALLINT" | "INT2", _) => Self::SmallInt,
            ("INT" | "INTEGER" | "INT4", _) => Self::Int,
            ("BIGINT" | "INT8", _) => Self::BigInt,
            ("REAL" | "FLOAT4", None) => Self::Real,
            ("DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "FLOAT8", None) => Self::Double,
            ("VARCHAR" | "CHAR" | "CHARACTER" | "CHARACTER VARYING" | "TEXT" | "STRING", _) => {
                Self::Varchar
            }
            ("DATE", None) => Self::Date,
            ("TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE", _) => Self::Timestamp,
            ("STATE", None) => Self::State,
            ("OTHER", Some(engine_name)) => Self::Other(engine_name.into()),
            ("DECIMAL" | "NUMERIC", None) => Self::Decimal { precision: 38, scale: 10 },
            ("DECIMAL" | "NUMERIC", Some(digits)) => {
                let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
                match (precision.trim().parse(), scale.trim().parse()) {
                    (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => {
                        Self::Decimal { precision, scale }
                    }
                    _ => return Err(refuse("needs 1 to 38 digits, and no more after the point")),
                }
            }
            _ => {
                let known = "BOOLEAN TINYINT SMALLINT INT BIGINT REAL DOUBLE DECIMAL VARCHAR DATE TIMESTAMP";
                let hint = crate::error::did_you_mean(&name, known.split(' '));
                return Err(refuse(&format!("is unknown{hint}")));
            }
        })
    }
}
