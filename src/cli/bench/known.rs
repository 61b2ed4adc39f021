//! Results that are known beforehand: saved files, a suite's own counts, and TPC-H's answers.

use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, SchemaRef};

use super::answer::{Answer, Freedom, tolerance};
use crate::Result;
use crate::cli::input::{self, KnownAnswer, Query};
use crate::cli::result::for_each_row;
use crate::cli::{failure, output};
use crate::engine::Sink;

type Row = Vec<Option<String>>;

/// The whole result of a run.
#[derive(Default)]
pub(super) struct Rows {
    schema: Option<SchemaRef>,
    batches: Vec<RecordBatch>,
}

/// Where the right result of a query is.
pub(super) enum Expected {
    File(PathBuf),
    Given(KnownAnswer),
}

pub(crate) fn answer_file(folder: &Path, query: &Query) -> PathBuf {
    folder.join(format!("{}.csv", query.name))
}

impl Sink for Rows {
    fn start(&mut self, schema: &SchemaRef) -> Result<()> {
        self.schema = Some(schema.clone());
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        self.batches.push(batch);
        Ok(true)
    }
}

impl Rows {
    pub fn replay(&self, sink: &mut dyn Sink) -> Result<()> {
        self.schema.iter().try_for_each(|schema| sink.start(schema))?;
        self.batches.iter().try_for_each(|batch| sink.batch(batch.clone()).map(drop))
    }

    /// Writes them as `run --format csv` does.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (fields, mut text) = (self.schema.iter().flat_map(|it| it.fields()), String::new());
        output::csv_line(&Vec::from_iter(fields.map(|field| Some(field.name()))), &mut text);
        for batch in &self.batches {
            for_each_row(batch, |cells| output::csv_line(&cells, &mut text))?;
        }
        std::fs::create_dir_all(output::folder_of(path))
            .map_err(|error| failure(format!("cannot write {}: {error}", path.display())))?;
        output::save(path, text)
    }

    pub fn check(&self, expected: &Expected, freedom: &Freedom) -> Result<()> {
        let fields = self.schema.iter().flat_map(|schema| schema.fields());
        let (types, mut rows) = (Vec::from_iter(fields.map(|it| it.data_type())), Vec::new());
        self.batches.iter().try_for_each(|batch| for_each_row(batch, |row| rows.push(row)))?;
        let (source, difference) = match expected {
            Expected::File(path) => {
                let known = read_csv(&input::read(path)?, types.len());
                let known = known.map_err(|cause| failure(cause).at(path.display()))?;
                (path.display().to_string(), difference(&types, rows, known, None, freedom))
            }
            Expected::Given(KnownAnswer::Count(count)) => {
                let value = match &rows[..] {
                    [row] if types.len() == 1 && types[0].is_integer() => row[0].clone(),
                    _ => Some(rows.len().to_string()),
                };
                let (value, count) = (value.unwrap_or("NULL".into()), count.to_string());
                let differs =
                    (value != count).then(|| format!("the count is {value}, and not {count}"));
                ("its suite".into(), differs)
            }
            Expected::Given(KnownAnswer::Specification(number)) => {
                let (known, slack) = specification(*number, &mut rows);
                ("the specification".into(), difference(&types, rows, known, Some(slack), freedom))
            }
        };
        difference.map_or(Ok(()), |how| Err(failure(format!("other rows than in {source}: {how}"))))
    }
}

/// The rows below the header, whose cells commas, bars or tabs part.
fn read_csv(text: &str, columns: usize) -> Result<Vec<Row>, String> {
    let reader =
        |separator| csv::ReaderBuilder::new().delimiter(separator).from_reader(text.as_bytes());
    let width = |separator| reader(separator).headers().map_or(0, |header| header.len());
    // Any separator that a header lacks would make it one column.
    let separators: &[u8] = if columns == 1 { b"," } else { b",|\t" };
    let separator =
        separators.iter().copied().find(|it| width(*it) == columns).ok_or_else(|| {
            format!("the number of columns is {columns} in the result, and {} here", width(b','))
        })?;
    let rows = reader(separator).into_records().map(|record| {
        let record = record.map_err(|error| error.to_string())?;
        Ok(record.iter().map(|cell| Some(cell.to_owned())).collect())
    });
    rows.collect()
}

/// A query's answer and how far its decimals may be off. The published answers are padded and
/// rounded to cents, and two have flaws, so `ours` are made to look alike.
fn specification(number: i32, ours: &mut [Row]) -> (Vec<Row>, f64) {
    let text = tpchgen::q_and_a::answers_sf1::answer(number).unwrap_or_default().trim();
    let cells = |line: &str| line.split('|').map(|cell| Some(cell.trim().to_owned())).collect();
    ours.iter_mut().flatten().flatten().for_each(|cell| *cell = cell.trim().to_owned());
    // The keys of query 11 have lost their last two digits.
    for key in ours.iter_mut().filter(|_| number == 11).filter_map(|row| row[0].as_mut()) {
        *key = key.parse::<u64>().map_or(key.clone(), |whole| (whole / 100).to_string());
    }
    // Query 17 has 348406.02, where the exact sum over 7 is 348406.054.
    (text.lines().skip(1).map(cells).collect(), if number == 17 { 0.04 } else { 0.005_01 })
}

fn difference(
    types: &[&DataType],
    ours: Vec<Row>,
    known: Vec<Row>,
    rounding: Option<f64>,
    freedom: &Freedom,
) -> Option<String> {
    if let Some(row) = known.iter().find(|row| row.len() != types.len()) {
        return Some(format!("the number of columns is {}, and not {}", types.len(), row.len()));
    }
    let texts = |rows: &[Row], column: usize, test: &dyn Fn(&str) -> bool| {
        rows.iter().filter_map(|row| row[column].as_deref()).any(test)
    };
    let (mut tolerances, mut slacks, mut spells_null) = (Vec::new(), Vec::new(), Vec::new());
    for (column, data_type) in types.iter().enumerate() {
        let slack = match data_type {
            _ if data_type.is_integer() || !data_type.is_numeric() => None,
            // Another system may have kept more digits of a quotient.
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)
                if rounding.is_none() =>
            {
                let digits = |text: &str| plain(text).split_once('.').map_or(0, |it| it.1.len());
                let is_finer =
                    texts(&known, column, &|text| digits(text) as i64 > i64::from(*scale));
                is_finer.then(|| (10f64.powi(-i32::from(*scale))).min(1e-4))
            }
            _ => rounding,
        };
        tolerances.push(tolerance(data_type).or(slack.map(|_| 1e-15)));
        slacks.push(slack.unwrap_or(0.0));
        spells_null.push(!texts(&ours, column, &|text| text == "NULL"));
    }
    let answer = |rows: Vec<Row>, is_known: bool| {
        let cell = |(column, text): (usize, Option<String>)| {
            // Few readers and writers of CSV tell empty text from NULL.
            let text =
                text.filter(|text| !(text.is_empty() || text == "NULL" && spells_null[column]));
            let text = text.map(|text| match types[column] {
                DataType::Timestamp(..) => text.replacen(' ', "T", 1),
                DataType::Boolean => text.to_lowercase(),
                number if number.is_numeric() => plain(&text).to_owned(),
                _ => text,
            });
            (text, if is_known { slacks[column] } else { 0.0 })
        };
        Answer::of(
            &tolerances,
            rows.into_iter().map(|row| row.into_iter().enumerate().map(cell).collect()),
        )
    };
    answer(ours, false).first_difference(&answer(known, true), freedom)
}

/// A number without the zeros that end its fraction.
fn plain(number: &str) -> &str {
    let number = number.trim();
    match number.contains('.') && !number.contains(['e', 'E']) {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    }
}
