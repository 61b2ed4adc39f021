//! The objects of a catalog file. Their comments are the descriptions in its schema.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::json::{Amount, TextOr, file_type, kept, omitted};

file_type! {
    /// Tables with their columns, keys, layouts and statistics.
    #[serde(deny_unknown_fields)]
    struct Catalog {
        #[serde(rename = "$schema")]
        schema: Option<Json> = "omitted",
        #[cfg_attr(test, schemars(extend("const" = 1)))]
        version: Amount,
        tables: Vec<Table> = "kept",
    }

    #[serde(deny_unknown_fields)]
    struct Table {
        name: Name,
        /// The file or folder with the rows, relative to the catalog.
        path: Option<Name> = "omitted",
        rows: Option<Amount> = "omitted",
        /// Columns that are never NULL and together differ in every row.
        primary_key: Vec<Reference> = "omitted",
        foreign_keys: Vec<ForeignKey> = "omitted",
        layout: Option<Layout> = "omitted",
        /// The order within each stream. A bare name is ascending, with NULL last.
        sorted_by: Vec<TextOr<StoredOrder>> = "omitted",
        columns: Vec<Column> = "kept",
        /// Its text files give its columns in order, whatever their headers call them.
        by_position: bool = "omitted",
        /// A host built it with what is otherwise a mistake: no columns, empty or repeated names,
        /// or a type that no table can hold.
        irregular: bool = "omitted",
        sample: Option<Sample> = "omitted",
    }

    /// Some of the table's rows. Columns and tables that the catalog lacks are passed over.
    #[serde(deny_unknown_fields)]
    struct Sample {
        /// How many rows the table had. Its links count only while it has as many.
        rows: u64,
        /// How many rows each sampled one stands for.
        weights: Numbers,
        columns: Vec<SampleColumn> = "omitted",
        links: Vec<Link> = "omitted",
    }

    #[serde(deny_unknown_fields)]
    struct SampleColumn {
        name: Arc<str>,
        /// One for each sampled row. Dates and timestamps are in days since 1970.
        values: Numbers,
        /// If present, `values` are positions in this list, from 0.
        texts: Option<Vec<Arc<str>>> = "omitted",
    }

    /// A column that refers to the column `key` of `table`, its parent.
    #[serde(deny_unknown_fields)]
    struct Link {
        column: Arc<str>,
        table: Arc<str>,
        key: Arc<str>,
        /// The share of all rows that have a parent.
        #[cfg_attr(test, schemars(extend("maximum" = 1)))]
        fraction: Amount,
        /// For each sampled row, its parent's position in the sample of `table`, from 0. NULL if it
        /// has none, and -1 if it was not looked up.
        parents: Numbers,
        /// The weights of that sample.
        weights: Numbers,
        /// For each row of that sample, how many rows refer to it.
        degrees: Numbers,
    }

    #[serde(deny_unknown_fields)]
    #[cfg_attr(test, schemars(rename = "TableColumn"))]
    struct Column {
        name: Name,
        /// BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, REAL, DOUBLE, DECIMAL(p, s), VARCHAR, DATE,
        /// TIMESTAMP, or OTHER(an engine's type).
        r#type: String,
        /// By default true.
        nullable: Option<bool> = "omitted",
        /// How many different values it has, NULL aside.
        distinct: Option<Amount> = "omitted",
        #[cfg_attr(test, schemars(extend("maximum" = 1)))]
        null_fraction: Option<Amount> = "omitted",
        min: Option<Scalar> = "omitted",
        max: Option<Scalar> = "omitted",
        /// The mean size of a value in bytes.
        width: Option<Amount> = "omitted",
        /// How many rows in a row have the same value, on average, in the order stored.
        run_length: Option<Amount> = "omitted",
        frequent: Vec<Frequent> = "omitted",
        /// Bounds in rising order, with as many rows between any two neighbours. The values in
        /// `frequent` do not count.
        histogram: Vec<Scalar> = "omitted",
    }

    /// A frequent value, with its share of all rows.
    #[serde(deny_unknown_fields)]
    struct Frequent {
        value: Scalar,
        #[cfg_attr(test, schemars(extend("maximum" = 1)))]
        fraction: Amount,
    }

    /// Columns that refer to a table's primary key, in the order of that key.
    #[serde(deny_unknown_fields)]
    struct ForeignKey {
        columns: Vec<Reference>,
        table: Name,
    }

    #[serde(deny_unknown_fields)]
    struct StoredOrder {
        column: Reference,
        descending: bool = "kept",
        /// By default the same as `descending`.
        nulls_first: Option<bool> = "omitted",
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Layout {
    Hash {
        keys: Vec<Reference>,
        #[serde(skip_serializing_if = "omitted")]
        buckets: Option<NonZeroU32>,
        #[serde(skip_serializing_if = "omitted")]
        function: Option<Arc<str>>,
    },
    /// The keys rise with NULL last. Range r of n is on worker r * workers / n.
    Range {
        keys: Vec<Reference>,
        /// The least row of each range but the first.
        bounds: Vec<Bound>,
    },
    Replicated {},
    Single {},
    Spread {},
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("minLength" = 1)))]
pub(crate) struct Name(pub Arc<str>);

/// A column of the table: its name, or its position from 0 if another has that name too.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("type" = ["string", "integer"])))]
pub(crate) struct Reference(pub Json);

/// A value of the column's type. Dates, timestamps and numbers of more than 15 digits are strings.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(extend("type" = ["string", "number", "boolean"])))]
pub(crate) struct Scalar(pub Json);

/// A value of the only key, or a list with one for each key.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub(crate) enum Bound {
    Several(Vec<Scalar>),
    One(Scalar),
}

/// Numbers with spaces between them, and `-` for NULL.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Numbers(pub String);
