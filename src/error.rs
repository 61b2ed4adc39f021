//! The one error type of the crate.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names its cause and its place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What was at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option has a value that makes no sense.
    Usage,
    /// The SQL is malformed, or uses a construct that cannot be planned.
    Sql,
    /// A catalog or schema is malformed.
    Catalog,
    /// A data file is missing, malformed, or contradicts its catalog.
    Data,
    /// A rule is malformed or unknown.
    Rule,
    /// A logical plan or a plan file is malformed.
    Plan,
    /// The enabled rules allow no plan.
    NoPlan,
    /// A distributed plan could give wrong rows.
    Verification,
    /// A plan failed while it ran.
    Execution,
    /// The host's cost model or row estimator gave a number that makes no sense.
    Host,
    /// The host cancelled the search.
    Cancelled,
}

impl Error {
    /// Makes an error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What was at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts a place, such as a file name, before the message.
    #[must_use]
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{place}: {}", self.message) }
    }
}

/// [`Error::at`], for a result.
pub(crate) trait At {
    fn at(self, place: impl std::fmt::Display) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, place: impl std::fmt::Display) -> Self {
        self.map_err(|error| error.at(place))
    }
}

/// Ends a message about an unknown name with the closest known one, if any is close.
pub(crate) fn did_you_mean<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let unknown = unknown.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&unknown, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= unknown.len().div_ceil(3) && *distance < unknown.len())
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
