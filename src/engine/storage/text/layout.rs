//! Finds a file's separator and header from its first records.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::escape::Quoting;
use super::moment::{DateOrder, Moment};
use super::number::{Mark, Number};
use super::records::{Cell, Dialect, Flaw, Record, Records};
use crate::engine::storage::names::Names;
use crate::error::did_you_mean;

const SEPARATORS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many records are looked at, and how many of them may stand above the header.
const SAMPLE: usize = 200;
const MAX_ABOVE: usize = 40;

/// How the rows lie in a file.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    /// How many records stand above the table.
    pub above: usize,
    /// The names in the header, if there is one.
    pub names: Option<Vec<String>>,
    /// How many cells a row has. Blank ones may follow.
    pub width: usize,
}

impl Layout {
    /// `declared` has the columns that the file must have, if they are known.
    pub fn find(start: &[u8], quoting: Quoting, declared: Option<&[&str]>) -> Result<Self, Flaw> {
        let split = SEPARATORS.map(|separator| Sample::new(start, Some(separator), quoting));
        let mut split: Vec<_> = split.into_iter().filter(|sample| sample.is_split).collect();
        split.sort_by_key(|sample| Reverse(sample.width));
        let layout = |sample: &Sample| match declared {
            Some(declared) => sample.declared(declared),
            None => sample.undeclared(),
        };
        let fitting = split.iter().filter_map(|sample| {
            layout(sample).ok().filter(|layout| sample.fits(layout) && layout.width > 1)
        });
        if let Some(best) = fitting.min_by_key(|layout| (layout.names.is_none(), layout.above)) {
            return Ok(best);
        }
        // Nothing fits, so take the likeliest. Reading it will show which line is at fault.
        let whole = Sample::new(start, None, quoting);
        let is_table = |sample: &&Sample| {
            sample.records[0].len() > 1 || sample.header_follows(0, sample.width)
        };
        match (split.iter().find(is_table), declared) {
            (Some(sample), _) => layout(sample),
            (None, Some([_, _, ..])) => layout(split.first().unwrap_or(&whole)),
            (None, _) => layout(&whole),
        }
    }

    /// Whether a record has the cells of one row.
    pub fn fits(&self, record: &Record) -> bool {
        record.len() >= self.width && record.used() <= self.width
    }
}

struct Sample {
    dialect: Dialect,
    /// The records that are not blank, each with its number among all.
    records: Vec<Record>,
    numbers: Vec<usize>,
    /// How many cells the usual record has, without those that are blank in all.
    width: usize,
    /// Whether the usual record has the separator.
    is_split: bool,
    /// Why the sample ended early, if it did.
    flaw: Option<Flaw>,
}

impl Sample {
    fn new(start: &[u8], separator: Option<u8>, quoting: Quoting) -> Self {
        let dialect = Dialect { separator, quoting, padded: false };
        let plain = Self::read(start, dialect);
        // In `1, "a, b"` the quotes only count once the space is skipped.
        let rows = plain.records.iter().filter(|record| record.used() > 1);
        let is_spaced = |cell: Cell| !cell.quoted && cell.text.starts_with(' ');
        let is_padded = |record: &Record| {
            record.cells().skip(1).all(|cell| cell.quoted || cell.is_blank() || is_spaced(cell))
                || record.cells().any(|cell| cell.text.starts_with(" \""))
        };
        let starts_spaced = rows.clone().next().is_some_and(|first| first.cells().any(is_spaced));
        if starts_spaced && rows.clone().all(is_padded) {
            return Self::read(start, Dialect { padded: true, ..dialect });
        }
        plain
    }

    fn read(start: &[u8], dialect: Dialect) -> Self {
        let (mut records, mut numbers, mut flaw) = (Vec::new(), Vec::new(), None);
        let mut reader = Records::new(start, dialect);
        for number in 0..SAMPLE {
            let mut record = Record::default();
            match reader.read(&mut record) {
                Ok(true) if record.used() == 0 => {}
                Ok(true) => {
                    records.push(record);
                    numbers.push(number);
                }
                end => {
                    flaw = end.err();
                    break;
                }
            }
        }
        let mut counts = FxHashMap::default();
        records.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
        let usual = counts.into_iter().max_by_key(|(cells, count)| (*count, *cells));
        let usual = usual.map_or(0, |(cells, _)| cells);
        let used = records.iter().filter(|record| record.len() == usual).map(Record::used);
        let width = used.max().unwrap_or(0);
        Self { dialect, records, numbers, width, is_split: usual > 1, flaw }
    }

    fn fits(&self, layout: &Layout) -> bool {
        let mut records = self.records.iter().zip(&self.numbers);
        records.all(|(record, number)| *number < layout.above || layout.fits(record))
    }

    fn with_header(&self, at: usize) -> Layout {
        let header = &self.records[at];
        let width = header.used().max(self.width.min(header.len()));
        let names = Some(names(header, width));
        Layout { dialect: self.dialect, above: self.numbers[at], names, width }
    }

    /// The first record that is no title, note or row of group names.
    fn first_of_table(&self, width: usize) -> usize {
        let is_above = |at: usize| {
            let record = &self.records[at];
            let filled = record.cells().filter(|cell| !cell.is_blank()).count();
            let is_sparse = filled * 2 <= width && (record.len() < width || !has_values(record));
            // A header may leave the first column, an index, without a name.
            let lacks_only_first = filled + 1 == width && record.cell(0).is_blank();
            let is_short = record.len() < width
                && (record.cell(0).text.starts_with('#') || self.header_follows(at, width));
            is_sparse && !lacks_only_first || is_short
        };
        (0..self.records.len().min(MAX_ABOVE)).find(|at| !is_above(*at)).unwrap_or(0)
    }

    fn header_follows(&self, at: usize, width: usize) -> bool {
        let mut full = self.records[at..].iter().filter(|record| record.len() >= width);
        full.next().is_some_and(|record| !has_values(record)) && full.any(has_values)
    }

    fn undeclared(&self) -> Result<Layout, Flaw> {
        let at = self.first_of_table(self.width);
        match self.records.get(at) {
            None => self.empty(0),
            Some(record) if !has_values(record) => Ok(self.with_header(at)),
            // What looked like a title is a header with few names.
            Some(_) if at > 0 && self.records[at - 1].len() >= self.width => {
                Ok(self.with_header(at - 1))
            }
            Some(record) => Err(Flaw {
                line: record.line,
                cause: "this holds values, not column names; add a header, or give the columns in \
                        schema.sql"
                    .to_owned(),
            }),
        }
    }

    fn declared(&self, declared: &[&str]) -> Result<Layout, Flaw> {
        let headers = (0..self.records.len().min(MAX_ABOVE)).map(|at| {
            let layout = self.with_header(at);
            let names = Names::new(layout.names.iter().flatten().map(String::as_str));
            let missing: Vec<_> = declared.iter().filter(|c| names.find(c).is_none()).collect();
            (at, layout, missing)
        });
        let Some((at, layout, missing)) = headers.min_by_key(|(_, _, missing)| missing.len())
        else {
            return self.empty(declared.len());
        };
        let first = self.first_of_table(self.width);
        // Further down, a lone value that equals its column's name is no header.
        let could_be_header = at <= first || declared.len() > 1 || self.has_values_after(at);
        match missing[..] {
            [] if could_be_header => return Ok(layout),
            [column, ..]
                if missing.len() < declared.len()
                    && at <= first
                    && !has_values(&self.records[at]) =>
            {
                let hint = did_you_mean(column, layout.names.iter().flatten().map(String::as_str));
                let other = if hint.is_empty() { "; --by-position ignores its names" } else { "" };
                let cause = format!("the header has no column `{column}`{hint}{other}");
                return Err(Flaw { line: self.records[at].line, cause });
            }
            _ => {}
        }
        // Without a header, only a line that cannot be a row is a title.
        let width = declared.len();
        let is_title = |record: &&Record| record.len() == 1 && width > 1 && !has_values(record);
        let titles = self.records.iter().take_while(is_title).count();
        let above = self.numbers.get(titles).filter(|_| titles > 0).copied().unwrap_or(0);
        Ok(Layout { dialect: self.dialect, above, names: None, width })
    }

    fn has_values_after(&self, at: usize) -> bool {
        !self.records[..at].iter().any(has_values) && self.records[at..].iter().any(has_values)
    }

    fn empty(&self, width: usize) -> Result<Layout, Flaw> {
        match &self.flaw {
            Some(Flaw { line, cause }) => Err(Flaw { line: *line, cause: cause.clone() }),
            None => Ok(Layout { dialect: self.dialect, above: 0, names: None, width }),
        }
    }
}

/// Whether a record has a number or a date. A year may well name a column, so it does not count.
fn has_values(record: &Record) -> bool {
    record.cells().map(|cell| cell.text.trim()).any(|text| {
        let is_year = text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        let is_number =
            [Mark::Point, Mark::Comma].iter().any(|m| Number::parse(text, *m).is_some());
        let is_date = Moment::parse(text, DateOrder::DayFirst).is_some();
        is_number && !is_year || is_date
    })
}

/// A different name for each of the first `width` cells.
fn names(header: &Record, width: usize) -> Vec<String> {
    // Capitals throughout are a habit of the program that saved the file, not a choice of names.
    let is_all_capitals = !header.cells().any(|cell| cell.text.contains(char::is_lowercase));
    let mut taken = FxHashSet::default();
    let name = |at: usize| {
        let mut name = match header.cell(at).text.trim() {
            "" => format!("column_{}", at + 1),
            name if is_all_capitals => name.to_lowercase(),
            name => name.to_owned(),
        };
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", at + 1);
        }
        name
    };
    (0..width).map(name).collect()
}
