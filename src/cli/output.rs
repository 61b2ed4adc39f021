//! Standard output and output files.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::failure;
use crate::Result;

/// Writes to standard output. Returns whether anyone still reads it: a closed pipe is no error.
pub(super) fn offer(text: impl AsRef<[u8]>) -> Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(failure(format!("cannot write to standard output: {error}"))),
    }
}

/// Writes whole lines to standard output.
pub(super) fn print(text: impl Display) -> Result<()> {
    offer(with_line_end(text.to_string())).map(drop)
}

/// Checks an option that names a file to write, so that a typo does not cost a finished run.
pub(super) fn destination(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    if path.is_dir() {
        Err("it is a folder".into())
    } else if !folder_of(&path).is_dir() {
        Err(format!("there is no folder {}", folder_of(&path).display()))
    } else {
        Ok(path)
    }
}

/// Replaces a file in one step, so that a killed run leaves the old text or the new.
pub(super) fn save(path: &Path, text: String) -> Result<()> {
    replace(path, &with_line_end(text))
        .map_err(|error| failure(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Renaming onto a link, a pipe or a device would replace it, and not write to it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, text);
    }
    let mut file = tempfile::Builder::new()
        .make_in(folder_of(path), |temporary| std::fs::File::create_new(temporary))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn with_line_end(mut text: String) -> String {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every map in a report has text keys")
}

/// One line of CSV. `None` is an empty cell, and empty text is `""`, as in PostgreSQL.
pub(super) fn csv_line<T: AsRef<str>>(cells: &[Option<T>], out: &mut String) {
    for (position, cell) in cells.iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        match cell.as_ref().map(T::as_ref) {
            // Most readers skip a blank line, which would lose the row.
            None if cells.len() == 1 => out.push_str("\"\""),
            None => {}
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                out.extend(["\"", &text.replace('"', "\"\""), "\""]);
            }
            Some(text) => out.push_str(text),
        }
    }
    out.push('\n');
}

/// The names of the fields of `record` that hold one value each, less the `skipped` ones.
pub(super) fn csv_header(record: &impl Serialize, skipped: &[&str]) -> String {
    csv_of_fields(record, skipped, |name, _| Some(name))
}

/// The values of those fields.
pub(super) fn csv_record(record: &impl Serialize, skipped: &[&str]) -> String {
    csv_of_fields(record, skipped, |_, value| match value {
        Value::Null => None,
        Value::String(text) => Some(inert(&text)),
        other => Some(other.to_string()),
    })
}

fn csv_of_fields(
    record: &impl Serialize,
    skipped: &[&str],
    cell: fn(String, Value) -> Option<String>,
) -> String {
    let fields = fields(record).into_iter().filter(|(name, value)| {
        !value.is_array() && !value.is_object() && !skipped.contains(&name.as_str())
    });
    let mut line = String::new();
    csv_line(&fields.map(|(name, value)| cell(name, value)).collect::<Vec<_>>(), &mut line);
    line
}

/// The fields of a struct, as JSON has them.
pub(super) fn fields(record: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(record) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("only structs have fields"),
    }
}

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// A name or a message as a report's CSV cell, which a spreadsheet shows as text.
pub(super) fn inert(text: &str) -> String {
    if text.starts_with(FORMULA_STARTS) { format!("'{text}") } else { text.to_owned() }
}

/// Undoes [`inert`].
pub(super) fn from_inert(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| text.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}
