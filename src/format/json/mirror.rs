//! Ties each type of a plan file to the plan's type that it stands for.
//!
//! A file names columns and tables, where a plan points to them. All else is field for field, and
//! [`mirror`] writes that.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Result;
use crate::catalog::Table;
use crate::error::At;
use crate::format::Names;
use crate::json::Amount;
use crate::plan::{ColumnId, Columns};

/// What the parts of a plan refer to, while it is written.
pub(super) struct Writer<'a> {
    pub names: Names,
    pub tables: Vec<&'a Arc<Table>>,
}

/// The same, while it is read.
#[derive(Default)]
pub(super) struct Reader {
    pub columns: Columns,
    pub ids: FxHashMap<String, ColumnId>,
    pub tables: Vec<Arc<Table>>,
    /// The columns around the node being read, which settle a bare name that several columns have.
    pub nearby: Vec<ColumnId>,
    pub node_ids: FxHashSet<usize>,
}

pub(super) trait Mirror<Plan>: Sized {
    fn of(plan: &Plan, writer: &Writer) -> Self;

    fn read(self, reader: &Reader) -> Result<Plan>;
}

/// Declares types of the file, each with its [`Mirror`].
///
/// - A `struct` is as in `file_type`. `reads(columns)` is the plan's `columns`, as the file names it.
/// - An `enum` is an object with a tag. Each variant holds a struct, one named field, or nothing.
/// - `words` is an enum of strings.
macro_rules! mirror {
    ($(
        $(#[$meta:meta])*
        struct $name:ident for $plan:path {
            $($(#[$doc:meta])* $field:ident $(($own:ident))?: $type:ty $(= $empty:literal)?,)*
        }
    )*) => {$(
        crate::json::file_type! {
            $(#[$meta])*
            #[serde(deny_unknown_fields)]
            struct $name { $($(#[$doc])* $field: $type $(= $empty)?,)* }
        }

        impl Mirror<$plan> for $name {
            fn of(plan: &$plan, writer: &Writer) -> Self {
                type Plan = $plan;
                let Plan { $($($own:)? $field),* } = plan;
                Self { $($field: Mirror::of($field, writer)),* }
            }

            fn read(self, reader: &Reader) -> crate::Result<$plan> {
                type Plan = $plan;
                $(let $field = crate::error::At::at(self.$field.read(reader), concat!("`", stringify!($field), "`"))?;)*
                Ok(Plan { $($($own:)? $field),* })
            }
        }
    )*};
    ($(
        enum $name:ident for $plan:path, tag $tag:literal {$(
            $(#[$doc:meta])*
            $variant:ident $(($inner:ident: $struct:ty))? $({ $($field:ident: $type:ty $(= $empty:literal)?)? })?,
        )*}
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(tag = $tag, rename_all = "snake_case", deny_unknown_fields)]
        pub(crate) enum $name {$(
            $(#[$doc])*
            $variant $(($struct))? $({ $($(#[serde(default, skip_serializing_if = $empty)])? $field: $type)? })?,
        )*}

        impl $name {
            /// The variant's name in Rust.
            #[allow(dead_code)]
            pub fn variant(&self) -> &'static str {
                match self { $(Self::$variant { .. } => stringify!($variant)),* }
            }
        }

        impl Mirror<$plan> for $name {
            fn of(plan: &$plan, writer: &Writer) -> Self {
                type Plan = $plan;
                match plan {$(
                    Plan::$variant { $(0: $inner)? $($(0: $field)?)? } => Self::$variant {
                        $(0: Mirror::of($inner, writer))? $($($field: Mirror::of($field, writer))?)?
                    },
                )*}
            }

            fn read(self, reader: &Reader) -> crate::Result<$plan> {
                type Plan = $plan;
                Ok(match self {$(
                    Self::$variant { $(0: $inner)? $($($field)?)? } => Plan::$variant {
                        $(0: $inner.read(reader)?)?
                        $($(0: crate::error::At::at($field.read(reader), concat!("`", stringify!($field), "`"))?)?)?
                    },
                )*})
            }
        }
    )*};
    ($(words $name:ident for $plan:path { $($variant:ident),* $(,)? })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum $name { $($variant),* }

        impl Mirror<$plan> for $name {
            fn of(plan: &$plan, _: &Writer) -> Self {
                match plan { $(<$plan>::$variant => Self::$variant),* }
            }

            fn read(self, _: &Reader) -> crate::Result<$plan> {
                Ok(match self { $(Self::$variant => <$plan>::$variant),* })
            }
        }
    )*};
}
pub(super) use mirror;

/// A type that is the same in a file.
trait Plain: Clone {}

impl Plain for bool {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for String {}
impl Plain for Arc<str> {}

impl<T: Plain> Mirror<T> for T {
    fn of(plan: &T, _: &Writer) -> Self {
        plan.clone()
    }

    fn read(self, _: &Reader) -> Result<T> {
        Ok(self)
    }
}

impl Mirror<f64> for Amount {
    fn of(plan: &f64, _: &Writer) -> Self {
        Self(*plan)
    }

    fn read(self, _: &Reader) -> Result<f64> {
        Ok(self.0)
    }
}

impl<P, F: Mirror<P>> Mirror<Option<P>> for Option<F> {
    fn of(plan: &Option<P>, writer: &Writer) -> Self {
        plan.as_ref().map(|it| F::of(it, writer))
    }

    fn read(self, reader: &Reader) -> Result<Option<P>> {
        self.map(|it| it.read(reader)).transpose()
    }
}

impl<P, F: Mirror<P>> Mirror<Vec<P>> for Vec<F> {
    fn of(plan: &Vec<P>, writer: &Writer) -> Self {
        plan.iter().map(|it| F::of(it, writer)).collect()
    }

    fn read(self, reader: &Reader) -> Result<Vec<P>> {
        self.into_iter()
            .zip(1..)
            .map(|(it, at)| it.read(reader).at(format_args!("item {at}")))
            .collect()
    }
}

impl<P, Q, F: Mirror<P>, G: Mirror<Q>> Mirror<(P, Q)> for (F, G) {
    fn of((first, second): &(P, Q), writer: &Writer) -> Self {
        (F::of(first, writer), G::of(second, writer))
    }

    fn read(self, reader: &Reader) -> Result<(P, Q)> {
        Ok((self.0.read(reader)?, self.1.read(reader)?))
    }
}
