//! A pass over all text files of a table, to learn what their rows and columns hold.

use super::escape::Quoting;
use super::evidence::{Evidence, Kind};
use super::file::{Row, TextFile};
use super::nulls::Nulls;
use super::spelling::{Spelling, spellings};
use crate::Result;
use crate::catalog::{Table, TableColumn};
use crate::engine::storage::files::{DataFile, Files};
use crate::engine::storage::names::Names;
use crate::engine::storage::{fault, parallel};
use crate::plan::DataType;

pub(super) struct Survey<'a> {
    names: Vec<String>,
    pub files: Vec<Surveyed<'a>>,
    /// For each column.
    evidence: Vec<Evidence<'a>>,
}

pub(super) struct Surveyed<'a> {
    pub text: TextFile<'a>,
    /// The cell that holds each column, unless a folder's name does.
    pub cells: Vec<Option<usize>>,
    first_empty_row: Option<u64>,
    /// The line of the last row that has values.
    last_filled_row: u64,
    /// The last line, if it starts with a word such as "Total".
    totals: Option<u64>,
}

impl<'a> Survey<'a> {
    /// The first header names the columns, and the other files must have the same.
    pub fn of_undeclared(files: &'a Files) -> Result<Self> {
        let texts = parallel::map(files.list.len(), |at| TextFile::open(&files.list[at], None))?;
        let Some(names) = texts.iter().find_map(|text| text.layout.names.clone()) else {
            let cause = "it is empty; add a header, give the columns in schema.sql, or remove it";
            return Err(fault(&files.root, cause));
        };
        let known = Names::new(names.iter().map(String::as_str));
        for text in &texts {
            let others = text.layout.names.as_deref().unwrap_or(&names);
            if others.len() != names.len() || others.iter().any(|name| known.find(name).is_none()) {
                let cause = format!(
                    "its columns ({}) are not those of the table's first file ({})",
                    others.join(", "),
                    names.join(", ")
                );
                return Err(fault(&text.file.path, cause));
            }
        }
        let kinds = vec![None; names.len()];
        Self::read(texts, names, &kinds)
    }

    pub fn of_declared(files: &'a Files, table: &Table) -> Result<Self> {
        let columns = &table.columns;
        let names: Vec<String> = columns.iter().map(|column| column.name.to_string()).collect();
        let texts = parallel::map(files.list.len(), |at| {
            let file = &files.list[at];
            if table.by_position {
                let needed = columns.iter().filter(|column| is_needed(file, &column.name));
                return open_by_position(file, &needed.collect::<Vec<_>>());
            }
            let needed = names.iter().map(String::as_str).filter(|name| is_needed(file, name));
            TextFile::open(file, Some(&needed.collect::<Vec<_>>()))
        })?;
        let kinds: Vec<_> = columns.iter().map(|c| Some(Kind::of(&c.data_type))).collect();
        Self::read(texts, names, &kinds)
    }

    fn read(texts: Vec<TextFile<'a>>, names: Vec<String>, kinds: &[Option<Kind>]) -> Result<Self> {
        let mut evidence = vec![Evidence::default(); names.len()];
        let mut files = Vec::new();
        for text in texts {
            let (cells, path) = (cells(&text, &names), &text.file.path);
            let (mut first_empty_row, mut last_filled_row, mut totals) = (None, 0, None);
            text.rows(|row| {
                match row {
                    Row::Empty { line } => drop(first_empty_row.get_or_insert(line)),
                    Row::Filled(record) => {
                        last_filled_row = record.line;
                        totals = is_totals_label(record.cell(0).text).then_some(record.line);
                        for ((evidence, cell), kind) in evidence.iter_mut().zip(&cells).zip(kinds) {
                            if let Some(at) = cell {
                                evidence.add(record.cell(*at), *kind, path, record.line);
                            }
                        }
                    }
                }
                Ok(())
            })?;
            files.push(Surveyed { text, cells, first_empty_row, last_filled_row, totals });
        }
        Ok(Self { names, files, evidence })
    }

    /// How the declared columns are written.
    pub fn spellings(&self, declared: &[TableColumn]) -> Result<Vec<Spelling>> {
        let columns = declared.iter().zip(&self.evidence);
        let columns = columns.map(|(c, evidence)| (&*c.name, Kind::of(&c.data_type), evidence));
        let columns: Vec<_> = columns.collect();
        let habits = columns.iter().map(|(_, kind, seen)| (seen.habits, *kind == Kind::Text));
        let nullable: Vec<_> = declared.iter().map(|column| column.nullable).collect();
        let is_dump = self.separator() == Some(b'\t')
            && self.files.iter().all(|file| file.text.layout.names.is_none());
        let nulls = Nulls::of(&habits.collect::<Vec<_>>(), &nullable, is_dump);
        let spellings = spellings(&columns, self.separator())?.into_iter().zip(nulls);
        Ok(spellings.map(|(spelling, nulls)| Spelling { nulls, ..spelling }).collect())
    }

    fn separator(&self) -> Option<u8> {
        self.files.iter().find_map(|file| file.text.layout.dialect.separator)
    }

    /// The columns with the types that their values show.
    pub fn columns(&self, warnings: &mut Vec<String>) -> Result<Vec<TableColumn>> {
        for file in &self.files {
            let first = file.cells.iter().position(|cell| *cell == Some(0));
            let odd_one = first.and_then(|first| self.evidence[first].odd_one());
            if let Some(line) =
                file.totals.filter(|line| odd_one.is_some_and(|odd| odd.line == *line))
            {
                let cause = format!("line {line}: this is a row of totals, not of data; remove it");
                return Err(fault(&file.text.file.path, cause));
            }
        }
        let separator = self.separator();
        let columns = self.names.iter().zip(&self.evidence);
        let columns: Vec<_> =
            columns.map(|(name, evidence)| (&**name, evidence.kind(separator), evidence)).collect();
        let spellings = spellings(&columns, separator)?;
        let column = |((name, kind, evidence), spelling): ((&str, Kind, &Evidence), Spelling)| {
            if let Some(odd) = evidence.odd_one().filter(|_| kind == Kind::Text) {
                let file = odd.file.display();
                warnings.push(format!("{file}: {odd} makes all of column `{name}` text"));
            }
            TableColumn::new(name, evidence.data_type(kind, spelling.mark))
        };
        Ok(columns.into_iter().zip(spellings).map(column).collect())
    }

    /// Before which line of a file the rows without values are rows of NULL, and not gaps.
    ///
    /// Between other rows they are, unless several columns have no other NULL. At the end, where
    /// spreadsheets leave them, every column must have another.
    pub fn null_rows_end(&self, file: &Surveyed, columns: &[TableColumn]) -> u64 {
        let mut stored = (0..columns.len()).filter(|at| file.cells[*at].is_some());
        let never_null = stored.clone().filter(|at| !self.evidence[*at].has_empty).count();
        match never_null {
            _ if stored.any(|at| !columns[at].nullable) => 0,
            _ if file.text.layout.width == 1 => u64::MAX,
            0 => u64::MAX,
            1 | 2 => file.last_filled_row,
            _ => 0,
        }
    }

    /// Each choice that the user might have made otherwise.
    pub fn warnings(&self, columns: &[TableColumn]) -> Vec<String> {
        let could_be_null = columns.iter().all(|column| column.nullable);
        let mut warnings = Vec::new();
        for file @ Surveyed { text, first_empty_row, totals, .. } in &self.files {
            let mut warn =
                |what: &str| warnings.push(format!("{}: {what}", text.file.path.display()));
            if text.layout.above > 0 {
                warn("the lines above the table are skipped");
            }
            match text.layout.dialect.quoting {
                Quoting::Plain => warn("its quotes do not pair up, so they are read as text"),
                Quoting::Escaped => warn("its backslashes are read as escapes"),
                Quoting::Doubled | Quoting::Backslash => {}
            }
            if let Some(line) = first_empty_row.filter(|_| could_be_null) {
                let fate = match self.null_rows_end(file, columns) {
                    end if end <= line => "are skipped; write \\N in each cell to keep one",
                    u64::MAX => "are read as rows of NULL",
                    _ => "are read as rows of NULL, except at the end",
                };
                warn(&format!("rows without values, such as line {line}, {fate}"));
            }
            if let Some(line) = totals {
                warn(&format!("line {line} looks like totals, and is read as a row"));
            }
        }
        for (column, evidence) in columns.iter().zip(&self.evidence) {
            if column.data_type == DataType::Varchar && evidence.padding.is_found() {
                let (file, name) = (self.files[0].text.file.path.display(), &column.name);
                let fix = "they count in comparisons, so use rtrim or export it as VARCHAR";
                warnings.push(format!("{file}: spaces pad column `{name}` to one length; {fix}"));
            }
        }
        warnings
    }
}

fn is_needed(file: &DataFile, column: &str) -> bool {
    file.partition_value(column).is_none()
}

fn cells(text: &TextFile, columns: &[String]) -> Vec<Option<usize>> {
    let Some(header) = &text.layout.names else {
        let mut next = 0..;
        let cell = |column: &String| is_needed(text.file, column).then(|| next.next()).flatten();
        return columns.iter().map(cell).collect();
    };
    let header = Names::new(header.iter().map(String::as_str));
    columns.iter().map(|column| header.find(column)).collect()
}

/// The first line is a header if it names half of the columns, or has a word where none belongs.
fn open_by_position<'a>(file: &'a DataFile, columns: &[&TableColumn]) -> Result<TextFile<'a>> {
    const VALUES: [&str; 8] = ["null", "nil", "none", "na", "n/a", "nan", "inf", "infinity"];
    // No header has this name, so every line is taken for a row.
    let mut text = TextFile::open(file, Some(&vec!["\0"; columns.len()]))?;
    let (known, mut is_header) = (Names::new(columns.iter().map(|column| &*column.name)), false);
    let _stopped = text.rows(|row| {
        if let Row::Filled(record) = row {
            let cells = || record.cells().map(|cell| cell.text.trim());
            let is_misplaced = |(cell, column): (&str, &&TableColumn)| {
                let is_word = cell.starts_with(|it: char| it.is_alphabetic() || it == '_')
                    && !VALUES.iter().any(|value| value.eq_ignore_ascii_case(cell));
                is_word
                    && match &column.data_type {
                        DataType::Date => !cell.contains(|it: char| it.is_ascii_digit()),
                        DataType::Real | DataType::Double | DataType::Decimal { .. } => true,
                        other => other.is_integer(),
                    }
            };
            is_header = 2 * cells().filter(|cell| known.find(cell).is_some()).count()
                >= columns.len()
                || cells().zip(columns).any(is_misplaced);
        }
        Err(String::new())
    });
    text.layout.names = is_header.then(|| columns.iter().map(|it| it.name.to_string()).collect());
    Ok(text)
}

fn is_totals_label(text: &str) -> bool {
    let text = text.trim().trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|label| label.eq_ignore_ascii_case(text))
}
