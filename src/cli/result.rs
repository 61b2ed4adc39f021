//! Prints a query's rows as they arrive.

use std::collections::HashSet;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

use super::sheet::Grid;
use super::{failure, output};
use crate::engine::Sink;
use crate::format::counted;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum ResultFormat {
    Table,
    Csv,
    Json,
}

/// A table takes its widths from this many rows, so that it need not hold them all.
const ROWS_THAT_SET_WIDTHS: usize = 1000;

pub(super) struct Printer {
    format: ResultFormat,
    names: Vec<String>,
    rows: usize,
    grid: Grid,
    /// The first lines of a table, until its heading is printed.
    held: Option<Vec<Vec<String>>>,
    /// Text that waits for the first rows, so that a query that fails at once prints nothing.
    pending: String,
}

impl Printer {
    pub fn new(format: ResultFormat) -> Self {
        let (grid, held) = (Grid::new(Vec::new()), Some(Vec::new()));
        Self { format, names: Vec::new(), rows: 0, grid, held, pending: String::new() }
    }

    /// Ends the output. A run that failed does not call it, so its output does not look whole.
    pub fn finish(mut self) -> Result<()> {
        match self.format {
            ResultFormat::Table => {
                self.release_held_lines();
                self.pending += &format!("({})\n", counted(self.rows, "row"));
            }
            ResultFormat::Csv => {}
            ResultFormat::Json => self.pending += if self.rows == 0 { "[]\n" } else { "\n]\n" },
        }
        output::offer(self.pending).map(drop)
    }

    fn add_table_line(&mut self, cells: Vec<Option<String>>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect();
        let Some(held) = &mut self.held else {
            self.pending += &self.grid.line(&cells);
            return;
        };
        self.grid.fit(&cells);
        held.push(cells);
        if held.len() == ROWS_THAT_SET_WIDTHS {
            self.release_held_lines();
        }
    }

    fn release_held_lines(&mut self) {
        if let Some(held) = self.held.take() {
            self.pending += &self.grid.heading(&self.names);
            self.pending.extend(held.iter().map(|cells| self.grid.line(cells)));
        }
    }

    fn add_json_objects(&mut self, batch: &RecordBatch) -> Result<()> {
        let options = EncoderOptions::default().with_explicit_nulls(true);
        let mut columns = Vec::new();
        for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            columns.push((make_encoder(field, values, &options).map_err(unprintable)?, values));
        }
        let mut out = Vec::new();
        for row in 0..batch.num_rows() {
            out.extend(if self.rows + row == 0 { b"[\n  {" } else { b",\n  {" });
            for (position, (encoder, values)) in columns.iter_mut().enumerate() {
                out.extend(if position == 0 { "" } else { ", " }.bytes());
                out.extend(self.names[position].bytes().chain(*b": "));
                let start = out.len();
                if encoder.is_null(row) {
                    out.extend(b"null");
                    continue;
                }
                encoder.encode(row, &mut out);
                // JSON has no NaN or infinity, and the encoder would pass them off as NULL.
                if values.data_type().is_floating() && &out[start..] == b"null" {
                    out.truncate(start);
                    let text = formatter(values)?.value(row).to_string();
                    out.extend(format!("\"{text}\"").bytes());
                }
            }
            out.push(b'}');
        }
        self.pending += &String::from_utf8_lossy(&out);
        Ok(())
    }
}

impl Sink for Printer {
    fn start(&mut self, schema: &SchemaRef) -> Result<()> {
        let fields = schema.fields().iter();
        self.names = fields.clone().map(|field| field.name().clone()).collect();
        match self.format {
            ResultFormat::Table => {
                self.grid = Grid::new(fields.map(|field| field.data_type().is_numeric()).collect());
                self.grid.fit(&self.names);
            }
            ResultFormat::Csv => {
                let names: Vec<_> = self.names.iter().map(Some).collect();
                output::csv_line(&names, &mut self.pending);
            }
            ResultFormat::Json => self.names = json_keys(&self.names),
        }
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        match self.format {
            ResultFormat::Table => for_each_row(&batch, |cells| self.add_table_line(cells))?,
            ResultFormat::Csv => {
                for_each_row(&batch, |cells| output::csv_line(&cells, &mut self.pending))?;
            }
            ResultFormat::Json => self.add_json_objects(&batch)?,
        }
        self.rows += batch.num_rows();
        output::offer(std::mem::take(&mut self.pending))
    }
}

/// Takes every row and keeps none.
pub(super) struct Discard;

impl Sink for Discard {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, _: RecordBatch) -> Result<bool> {
        Ok(true)
    }
}

/// Visits each row as text, with `None` for NULL.
pub(super) fn for_each_row(
    batch: &RecordBatch,
    mut visit: impl FnMut(Vec<Option<String>>),
) -> Result<()> {
    let mut columns = Vec::new();
    for values in batch.columns() {
        columns.push((formatter(values)?, values.logical_nulls()));
    }
    for row in 0..batch.num_rows() {
        let cells = columns.iter().map(|(formatter, nulls)| {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            (!is_null).then(|| formatter.value(row).try_to_string()).transpose()
        });
        visit(cells.collect::<Result<_, _>>().map_err(unprintable)?);
    }
    Ok(())
}

fn formatter(values: &dyn Array) -> Result<ArrayFormatter<'_>> {
    const OPTIONS: FormatOptions<'static> =
        FormatOptions::new().with_null("NULL").with_display_error(false);
    ArrayFormatter::try_new(values, &OPTIONS).map_err(unprintable)
}

fn unprintable(error: ArrowError) -> Error {
    failure(format!("cannot print a value of the result: {error}"))
}

/// Quoted keys, with a suffix where a name repeats: readers keep only one value per key.
fn json_keys(names: &[String]) -> Vec<String> {
    let mut used = HashSet::new();
    let keys = names.iter().map(|name| {
        let (mut key, mut copy) = (name.clone(), 1);
        while (copy > 1 && names.contains(&key)) || !used.insert(key.clone()) {
            copy += 1;
            key = format!("{name}_{copy}");
        }
        output::json(&key)
    });
    keys.collect()
}
