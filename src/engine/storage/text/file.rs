//! One text file, read as rows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;

use super::escape::{Backslashes, Quoting};
use super::layout::Layout;
use super::records::{Flaw, Record, Records};
use crate::engine::storage::files::{DataFile, Format};
use crate::engine::storage::{InFile, encoding, fault};
use crate::format::counted;
use crate::{Error, Result};

/// The layout is found in the lines that start within this many bytes.
const START_BYTES: u64 = 1 << 20;

pub(super) struct TextFile<'a> {
    pub file: &'a DataFile,
    encoding: &'static Encoding,
    pub layout: Layout,
}

/// What a file has below its header.
pub(super) enum Row<'a> {
    Filled(&'a Record),
    /// Separators without values or, in a file of one column, a blank line. It may be a row of
    /// NULLs or no row at all.
    Empty {
        line: u64,
    },
}

impl<'a> TextFile<'a> {
    /// Finds the first way of quoting in which all rows have the same cells.
    pub fn open(file: &'a DataFile, declared: Option<&[&str]>) -> Result<Self> {
        let encoding = encoding::detect(bytes(file)?).in_file(&file.path)?;
        let (mut text, mut start) = (text(file, encoding)?, Vec::new());
        text.by_ref().take(START_BYTES).read_to_end(&mut start).in_file(&file.path)?;
        text.take(16 * START_BYTES).read_until(b'\n', &mut start).in_file(&file.path)?;

        let attempt = |quoting| {
            let opened = Self { file, encoding, layout: Layout::find(&start, quoting, declared)? };
            opened.try_rows(|_| Ok(())).map(|marks| (opened, marks))
        };
        let mut furthest = Flaw { line: 0, cause: String::new() };
        let mut standard = None;
        for quoting in [Quoting::Doubled, Quoting::Backslash, Quoting::Escaped, Quoting::Plain] {
            match attempt(quoting) {
                Ok((opened, marks)) if quoting == Quoting::Doubled && marks.show_a_dump() => {
                    // Between tabs, PostgreSQL leaves a quote as it is.
                    let has_tabs = opened.layout.dialect.separator == Some(b'\t');
                    let is_quoted = marks.quoted_rows > if has_tabs { marks.rows / 2 } else { 0 };
                    let quoting = if is_quoted { Quoting::Backslash } else { Quoting::Escaped };
                    return Ok(attempt(quoting).map_or(opened, |(dump, _)| dump));
                }
                Ok((opened, marks)) if opened.is_plausible(marks, standard) => return Ok(opened),
                Ok(_) => {}
                Err(flaw) if quoting == Quoting::Doubled => {
                    standard = Layout::find(&start, quoting, declared).ok().map(|l| l.width);
                    furthest = flaw;
                }
                Err(flaw) if quoting == Quoting::Backslash && flaw.line > furthest.line => {
                    furthest = flaw;
                }
                Err(_) => {}
            }
        }
        Err(at_line(&file.path, furthest))
    }

    /// Whether a reading without quotes is more than a way to overlook a broken one.
    fn is_plausible(&self, marks: Marks, standard_width: Option<usize>) -> bool {
        let is_unquoted = marks.quoted_rows <= marks.rows / 2
            && standard_width.is_none_or(|width| width == self.layout.width);
        match self.layout.dialect.quoting {
            Quoting::Doubled | Quoting::Backslash => true,
            Quoting::Escaped => is_unquoted && marks.backslashes.are_escapes(),
            Quoting::Plain => {
                is_unquoted && matches!(self.layout.dialect.separator, Some(b'\t' | b'|'))
            }
        }
    }

    /// Shows `visit` each row. What it returns as an error gets the file and line.
    pub fn rows(&self, visit: impl FnMut(Row) -> Result<(), String>) -> Result<()> {
        self.try_rows(visit).map(drop).map_err(|flaw| at_line(&self.file.path, flaw))
    }

    fn try_rows(&self, mut visit: impl FnMut(Row) -> Result<(), String>) -> Result<Marks, Flaw> {
        let Layout { dialect, above, width, .. } = self.layout;
        let text = text(self.file, self.encoding);
        let text = text.map_err(|error| Flaw { line: 1, cause: error.to_string() })?;
        let (mut records, mut record) = (Records::new(text, dialect), Record::default());
        for _ in 0..above + usize::from(self.layout.names.is_some()) {
            records.read(&mut record)?;
        }
        let mut marks = Marks::default();
        while records.read(&mut record)? {
            let line = record.line;
            let mut visit = |row| visit(row).map_err(|cause| Flaw { line, cause });
            if width == 1 {
                (line - record.blank_lines..line)
                    .try_for_each(|line| visit(Row::Empty { line }))?;
                // A lone "" can only be a row.
                if record.len() == 1 && record.cell(0).quoted {
                    visit(Row::Filled(&record))?;
                    continue;
                }
            }
            match record.used() {
                0 if record.len() >= width => visit(Row::Empty { line })?,
                0 => {}
                _ if self.layout.fits(&record) => visit(Row::Filled(&record))?,
                _ => return Err(Flaw { line, cause: self.misfit(&record) }),
            }
            marks.add(&record, dialect.quoting);
        }
        Ok(Marks { backslashes: records.backslashes, ..marks })
    }

    fn misfit(&self, record: &Record) -> String {
        let (cells, width) = (record.len(), self.layout.width);
        let source = if self.layout.names.is_some() { "the header has" } else { "the table has" };
        let fix = match self.layout.dialect.separator {
            Some(_) if cells > width => "put a cell that holds the separator in quotes",
            _ => "complete or remove the line",
        };
        let (cells, columns) = (counted(cells, "cell"), counted(width, "column"));
        format!("the row has {cells}, but {source} {columns}; {fix}")
    }
}

/// The quotes and backslashes that a reading met.
#[derive(Clone, Copy, Default)]
struct Marks {
    rows: u64,
    /// Rows with a cell that stands in quotes.
    quoted_rows: u64,
    backslashes: Backslashes,
}

impl Marks {
    fn add(&mut self, record: &Record, quoting: Quoting) {
        let is_wrapped =
            |text: &str| text.len() > 1 && text.starts_with('"') && text.ends_with('"');
        self.rows += 1;
        self.quoted_rows += u64::from(match quoting {
            Quoting::Doubled | Quoting::Backslash => record.has_quoted_cell(),
            Quoting::Escaped | Quoting::Plain => record.cells().any(|cell| is_wrapped(cell.text)),
        });
    }

    /// A program that writes NULL as `\N` also escapes with backslashes.
    fn show_a_dump(self) -> bool {
        self.backslashes.has_null_mark && self.backslashes.are_escapes()
    }
}

fn bytes(file: &DataFile) -> Result<Box<dyn Read + Send>> {
    let opened = File::open(&file.path).in_file(&file.path)?;
    match file.format {
        Format::Text(compression) => compression.convert_read(opened).in_file(&file.path),
        Format::Parquet => Ok(Box::new(opened)),
    }
}

fn text(file: &DataFile, encoding: &'static Encoding) -> Result<impl BufRead> {
    Ok(BufReader::with_capacity(64 << 10, encoding::decoded(bytes(file)?, encoding)))
}

fn at_line(path: &Path, Flaw { line, cause }: Flaw) -> Error {
    fault(path, format!("line {line}: {cause}"))
}
