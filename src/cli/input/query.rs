//! One query, as its file or its suite has it.

use std::path::Path;

use crate::cli::usage;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub name: String,
    /// The file that errors name.
    pub(super) place: Option<String>,
    pub(super) lead: super::suite::Lead,
    /// A file that cannot be read fails as its query, and not as its suite.
    pub(super) text: Result<String>,
    /// The plan that a query without a text is given as.
    pub(super) substrait: Option<Vec<u8>>,
    pub answer: Option<KnownAnswer>,
}

/// A result that comes with its query.
#[derive(Clone, Copy, Debug)]
pub(crate) enum KnownAnswer {
    /// Its only value, or else the number of its rows.
    Count(u64),
    /// That of TPC-H's specification for the query of this number.
    Specification(i32),
}

impl Query {
    pub(super) fn in_file(path: &Path, text: Result<String>) -> Self {
        if path == Path::new("-") {
            return Self::unnamed(text);
        }
        Self {
            name: super::stem(path),
            place: Some(path.display().to_string()),
            ..Self::unnamed(text)
        }
    }

    pub(super) fn in_substrait_file(path: &Path) -> Self {
        let unreadable = |error| usage(format!("cannot read {}: {error}", path.display()));
        match std::fs::read(path) {
            Ok(bytes) => Self::of_substrait(path, bytes),
            Err(_) if !path.exists() => Self::in_file(path, Err(super::missing(path))),
            Err(error) => Self::in_file(path, Err(unreadable(error))),
        }
    }

    pub(super) fn of_substrait(path: &Path, bytes: Vec<u8>) -> Self {
        let no_text = usage("this needs the query as SQL, and not as Substrait");
        Self { substrait: Some(bytes), ..Self::in_file(path, Err(no_text)) }
    }

    pub(super) fn unnamed(text: Result<String>) -> Self {
        Self {
            name: "query".into(),
            place: None,
            lead: Default::default(),
            text,
            substrait: None,
            answer: None,
        }
    }

    pub fn sql(&self) -> Result<String> {
        Ok(self.lead.before(self.text.as_deref().map_err(Error::clone)?))
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        self.place.iter().fold(error, Error::at)
    }
}
