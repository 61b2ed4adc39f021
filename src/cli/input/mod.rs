//! From arguments and files to queries, catalogs and optimizers.

mod downloaded;
mod hooks;
mod options;
mod query;
mod recording;
mod row_counts;
pub(super) mod saved_plan;
mod settings;
mod suite;
mod true_rows;
pub(super) mod weights;
mod workload;

use std::path::Path;

use serde::de::DeserializeOwned;

pub(super) use hooks::{Hooks, subplans};
pub use hooks::{NodeWork, SubplanEstimate};
pub(super) use options::{
    Ddl, Execution, Limits, Planner, Planning, RuleOptions, Source, Tuning, as_suite, assignment,
    nested_options, parse_options, positive,
};
pub(super) use query::{KnownAnswer, Query};
pub(super) use recording::Recording;
pub(super) use row_counts::{RowCount, RowCountFile};
pub(super) use settings::Settings;
pub(super) use workload::{Subject, Workload, warn_of_budgets};

use super::{output, usage};
use crate::error::did_you_mean;
use crate::{Error, Result};

/// The version of every file format that the command line itself defines.
pub(super) const FORMAT_VERSION: u32 = 1;

/// Reads a file, or standard input for `-`, whatever its encoding.
pub(super) fn read(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        let mut bytes = Vec::new();
        return std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)
            .and_then(|_| crate::engine::storage::decode_text(&bytes))
            .map_err(|error| usage(format!("cannot read standard input: {error}")));
    }
    if !path.exists() {
        return Err(missing(path));
    }
    crate::engine::storage::read_text(path)
}

/// The error for a path that leads nowhere, with the nearest name in its folder.
fn missing(path: &Path) -> Error {
    let entries = output::folder_of(path).read_dir().into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let hint = did_you_mean(&name, names.iter().map(String::as_str));
    usage(format!("there is no file or folder `{}`{hint}", path.display()))
}

/// Parses one of the command line's own JSON formats, after its version.
pub(super) fn parse_versioned<T: DeserializeOwned>(text: &str, place: &Path) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: Option<serde_json::Value>,
    }
    let refuse = |cause: String| usage(cause).at(place.display());
    crate::json::check_size(text, "file").map_err(|error| error.at(place.display()))?;
    let versioned: Versioned =
        serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?;
    match versioned.version {
        Some(version) if version == FORMAT_VERSION => {
            serde_json::from_str(text).map_err(|error| refuse(error.to_string()))
        }
        Some(version) => Err(refuse(format!(
            "version {version} is unknown; this exchequer reads version {FORMAT_VERSION}"
        ))),
        None => Err(refuse(format!("it has no version; add `\"version\": {FORMAT_VERSION}`"))),
    }
}

/// The files in a folder that have this extension in any letter case, with `q2` before `q10`.
fn files_in(folder: &Path, extension: &str) -> Result<Vec<std::path::PathBuf>> {
    let unreadable = |error| usage(format!("cannot read {}: {error}", folder.display()));
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let matches = path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension));
        if matches && !path.is_dir() && !stem(&path).starts_with('.') {
            files.push(path);
        }
    }
    files.sort_by_cached_key(|path| (natural_key(&stem(path)), path.clone()));
    Ok(files)
}

/// The runs of a name, in which digits compare by their value.
fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| match run[0].is_ascii_digit() {
        true => {
            let digits: Vec<_> = run.iter().copied().skip_while(|digit| *digit == b'0').collect();
            (digits.len(), digits)
        }
        false => (usize::MAX, run.to_ascii_lowercase()),
    })
    .collect()
}

pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
