//! Splits text into records and cells.
//!
//! `csv_core` finds the cells. It accepts any input, so this module refuses the quoting that it
//! would have to guess at.

use std::io::BufRead;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::escape::{Backslashes, Quoting, decode};

/// A longer record most likely comes from a quote that is never closed.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// A byte that UTF-8 never has.
const NO_SEPARATOR: u8 = 0xff;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// None for a file of one column.
    pub separator: Option<u8>,
    pub quoting: Quoting,
    /// Whether spaces around a cell belong to the separator.
    pub padded: bool,
}

/// What is wrong at a line.
#[derive(Debug)]
pub(super) struct Flaw {
    pub line: u64,
    pub cause: String,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts.
    pub line: u64,
    /// How many blank lines come just before it.
    pub blank_lines: u64,
    /// The cells, each followed by one byte.
    text: String,
    /// Where each cell ends in `text`, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub quoted: bool,
}

impl Cell<'_> {
    pub fn is_blank(self) -> bool {
        self.text.is_empty() || !self.quoted && self.text.trim().is_empty()
    }
}

impl Record {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Past the last cell, cells are empty.
    pub fn cell(&self, at: usize) -> Cell<'_> {
        let Some(&(end, quoted)) = self.ends.get(at) else { return Cell::default() };
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before].0 + 1);
        Cell { text: &self.text[start..end], quoted }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        (0..self.len()).map(|at| self.cell(at))
    }

    pub fn has_quoted_cell(&self) -> bool {
        self.ends.iter().any(|(_, quoted)| *quoted)
    }

    /// How many cells it has, up to the last that is not blank.
    pub fn used(&self) -> usize {
        (0..self.len()).rfind(|at| !self.cell(*at).is_blank()).map_or(0, |last| last + 1)
    }
}

pub(super) struct Records<R> {
    input: R,
    dialect: Dialect,
    splitter: Reader,
    place: Place,
    /// The current cell as it stands in the file.
    raw: Vec<u8>,
    /// Takes what the splitter writes, which is not needed.
    scratch: Vec<u8>,
    /// Those of the records read so far.
    pub backslashes: Backslashes,
}

/// Counts lines, whichever way they end.
struct Place {
    line: u64,
    after_return: bool,
}

impl Place {
    fn pass(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_return);
        self.after_return = byte == b'\r';
    }
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        let splitter = ReaderBuilder::new()
            .delimiter(dialect.separator.unwrap_or(NO_SEPARATOR))
            .quoting(matches!(dialect.quoting, Quoting::Doubled | Quoting::Backslash))
            .escape((dialect.quoting == Quoting::Backslash).then_some(b'\\'))
            .build();
        let (raw, scratch) = (Vec::new(), vec![0; 4096]);
        Self {
            input,
            dialect,
            splitter,
            place: Place { line: 1, after_return: false },
            raw,
            scratch,
            backslashes: Backslashes::default(),
        }
    }

    /// Reads the next record. Returns false at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, Flaw> {
        record.text.clear();
        record.ends.clear();
        let first_line = self.place.line;
        let result = self.skip(b"\r\n").and_then(|has_more| {
            (record.line, record.blank_lines) = (self.place.line, self.place.line - first_line);
            if has_more { self.read_cells(record).map(|()| true) } else { Ok(false) }
        });
        result.map_err(|cause| Flaw { line: record.line.max(first_line), cause })
    }

    /// Splits a line that has no quote or escape, which is several times quicker.
    fn read_plain(&mut self, record: &mut Record) -> Option<()> {
        let input = self.input.fill_buf().ok().filter(|_| !self.dialect.padded)?;
        let separator = self.dialect.separator.unwrap_or(NO_SEPARATOR);
        let end = input.iter().enumerate().position(|(at, byte)| {
            if *byte == separator {
                record.ends.push((at, false));
            }
            matches!(byte, b'\n' | b'\r' | b'"' | b'\\')
        });
        let end = end.filter(|end| input[*end].is_ascii_control())?;
        record.text.push_str(std::str::from_utf8(&input[..end]).ok()?);
        record.ends.push((end, false));
        self.place.after_return = false;
        self.place.pass(input[end]);
        self.input.consume(end + 1);
        Some(())
    }

    fn read_cells(&mut self, record: &mut Record) -> Result<(), String> {
        if self.read_plain(record).is_some() {
            return Ok(());
        }
        record.ends.clear();
        loop {
            let is_last = self.read_raw(MAX_RECORD_BYTES.saturating_sub(record.text.len()))?;
            let raw = std::str::from_utf8(&self.raw).map_err(|error| error.to_string())?;
            let raw = if self.dialect.padded { raw.trim_matches(' ') } else { raw };
            self.backslashes.add(raw);
            let (text, quoted) = decode(raw, self.dialect.quoting)?;
            record.text.push_str(&text);
            record.ends.push((record.text.len(), quoted));
            record.text.push(',');
            if is_last {
                return Ok(());
            }
            if self.dialect.padded {
                self.skip(b" ")?;
            }
        }
    }

    /// Reads a cell into `raw`, and says whether it ends its record.
    fn read_raw(&mut self, room: usize) -> Result<bool, String> {
        self.raw.clear();
        loop {
            let input = self.input.fill_buf().map_err(|error| error.to_string())?;
            let (result, taken, _) = self.splitter.read_field(input, &mut self.scratch);
            input[..taken].iter().for_each(|byte| self.place.pass(*byte));
            self.raw.extend_from_slice(&input[..taken]);
            self.input.consume(taken);
            // The last byte may be the separator.
            if self.raw.len() > room + 1 {
                let limit = MAX_RECORD_BYTES >> 20;
                return Err(format!("the row is longer than {limit} MiB; is a quote left open?"));
            }
            match result {
                ReadFieldResult::Field { record_end } if taken > 0 => {
                    let backslashes = self.raw.iter().rev().skip(1).take_while(|b| **b == b'\\');
                    if self.dialect.quoting != Quoting::Escaped || backslashes.count() % 2 == 0 {
                        self.raw.pop();
                        return Ok(record_end);
                    }
                }
                ReadFieldResult::Field { .. } | ReadFieldResult::End => return Ok(true),
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
            }
        }
    }

    /// Skips any of these bytes, and says whether another follows.
    fn skip(&mut self, bytes: &[u8]) -> Result<bool, String> {
        loop {
            match self.input.fill_buf().map_err(|error| error.to_string())?.first() {
                Some(&byte) if bytes.contains(&byte) => {
                    self.place.pass(byte);
                    self.input.consume(1);
                }
                next => return Ok(next.is_some()),
            }
        }
    }
}
