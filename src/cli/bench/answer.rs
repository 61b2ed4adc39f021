//! Decides whether two runs gave the same result, as far as SQL fixes it.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, SchemaRef};

use crate::Result;
use crate::cli::result::for_each_row;
use crate::engine::Sink;
use crate::plan::{LogicalPlan, Operator};

/// Of a larger result, only the count and a checksum of the exact values are compared.
const CELLS_KEPT: usize = 2_000_000;

/// The rows of one run.
#[derive(Debug, Default)]
pub(super) struct Answer {
    /// For each column of floats, how far two values may differ, as a share of the larger.
    tolerances: Vec<Option<f64>>,
    rows: Vec<Row>,
    count: usize,
    /// Does not depend on the order of the rows.
    checksum: u64,
}

type Row = Vec<Cell>;

#[derive(Clone, Debug)]
enum Cell {
    Exact(Option<String>),
    /// The order of additions changes the last digits of a sum.
    Float {
        value: f64,
        tolerance: f64,
        /// How far a known answer may be off on top of that, as by rounding.
        slack: f64,
    },
}

/// What a query leaves open.
#[derive(Clone, Debug, Default)]
pub(super) struct Freedom {
    /// The result's columns that lead its order.
    sorted_by: Vec<usize>,
    /// Whether an offset may cut through the rows that tie with the first.
    cuts_start: bool,
    /// Whether a limit may cut through the rows that tie with the last, and at how many rows.
    limit: Option<u64>,
}

impl Freedom {
    pub fn of(plan: &LogicalPlan) -> Self {
        let mut freedom = Self::default();
        let Some(mut node) = plan.nodes.last() else { return freedom };
        let Operator::Output(output) = &node.operator else { return freedom };
        let position = |id| output.columns.iter().position(|(_, column)| *column == id);
        freedom.sorted_by = output.order.iter().map_while(|key| position(key.column)).collect();
        while let Operator::Output(_) | Operator::Project(_) = node.operator {
            node = &plan.nodes[node.inputs[0]];
        }
        if let Operator::Limit(limit) | Operator::TopN(limit) = &node.operator {
            (freedom.cuts_start, freedom.limit) = (limit.offset > 0, limit.count);
        }
        freedom
    }
}

impl Answer {
    /// Rows as text, each value with how far it may be off.
    pub fn of(
        tolerances: &[Option<f64>],
        rows: impl Iterator<Item = Vec<(Option<String>, f64)>>,
    ) -> Self {
        let cell = |((text, slack), tolerance): (_, &Option<f64>)| match Cell::new(text, *tolerance)
        {
            Cell::Float { value, tolerance, .. } => Cell::Float { value, tolerance, slack },
            exact => exact,
        };
        let rows =
            Vec::from_iter(rows.map(|row| row.into_iter().zip(tolerances).map(cell).collect()));
        Self { tolerances: tolerances.into(), count: rows.len(), rows, checksum: 0 }
    }

    /// [`Self::difference`] from a known answer, by the first row of each that the other lacks.
    pub fn first_difference(&self, known: &Self, freedom: &Freedom) -> Option<String> {
        let difference = self.difference(known, freedom)?;
        let missing = known.first_lacking(self, freedom).map(|(number, row)| {
            format!("row {number} of the answer is {}, which the result lacks", show(row))
        });
        let extra = self.first_lacking(known, freedom).map(|(number, row)| {
            format!("row {number} of the result is {}, which the answer lacks", show(row))
        });
        let is_told = self.count == known.count && (missing.is_some() || extra.is_some());
        let sentences = missing.into_iter().chain(extra).chain((!is_told).then_some(difference));
        Some(sentences.collect::<Vec<_>>().join("; "))
    }

    /// The first row, with its number, that has no partner in `other` and is not left open.
    fn first_lacking(&self, other: &Self, freedom: &Freedom) -> Option<(usize, &Row)> {
        let exact = |row: &Row| Vec::from_iter(row.iter().map(|cell| cell.exact().cloned()));
        let mut partners = HashMap::<_, VecDeque<&Row>>::new();
        other.rows.iter().for_each(|row| partners.entry(exact(row)).or_default().push_back(row));
        let is_cut = freedom.limit == Some(self.count as u64) && self.count == other.count;
        let ends = [(freedom.cuts_start, other.rows.first()), (is_cut, other.rows.last())];
        (1..).zip(&self.rows).find(|(_, row)| {
            let ties = |end: &Row| freedom.sorted_by.iter().all(|key| row[*key].agrees(&end[*key]));
            let alike = partners.entry(exact(row)).or_default();
            let partner = alike.iter().position(|it| row.iter().zip(*it).all(|(a, b)| a.agrees(b)));
            partner.and_then(|position| alike.remove(position)).is_none()
                && !ends.iter().any(|(is_open, end)| *is_open && end.is_some_and(ties))
        })
    }

    /// The same rows, under other tolerances.
    fn with(&self, tolerances: &[Option<f64>]) -> Self {
        let cells = |row: &Row| {
            row.iter()
                .zip(tolerances)
                .map(|(cell, tolerance)| Cell::new(cell.text(), *tolerance))
                .collect()
        };
        Self { tolerances: tolerances.into(), rows: self.rows.iter().map(cells).collect(), ..*self }
    }

    /// The first difference from `other`, if there is one.
    pub fn difference(&self, other: &Self, freedom: &Freedom) -> Option<String> {
        let sizes = [
            (self.tolerances.len(), other.tolerances.len(), "columns"),
            (self.count, other.count, "rows"),
        ];
        if let Some((own, others, what)) = sizes.into_iter().find(|(a, b, _)| a != b) {
            return Some(format!("the number of {what} is {own}, and not {others}"));
        }
        let cuts_end = freedom.limit == Some(self.count as u64);
        if self.rows.len() < self.count {
            let differs = self.checksum != other.checksum && !cuts_end && !freedom.cuts_start;
            return differs.then(|| "the checksums of the rows differ".into());
        }
        if self.tolerances != other.tolerances {
            // DataFusion's planner makes a decimal where a float meets one.
            let pairs = self.tolerances.iter().zip(&other.tolerances);
            let loosest =
                pairs.map(|(own, others)| own.iter().chain(others).copied().reduce(f64::max));
            let loosest: Vec<_> = loosest.collect();
            return self.with(&loosest).difference(&other.with(&loosest), freedom);
        }
        let tied = |a: &Row, b: &Row| freedom.sorted_by.iter().all(|key| a[*key].agrees(&b[*key]));
        let mut pairs = self.rows.iter().zip(&other.rows).zip(1..);
        if let Some(((own, others), number)) = pairs.find(|((a, b), _)| !tied(a, b)) {
            return Some(format!("row {number} is {}, and not {}", show(own), show(others)));
        }
        let (first, last) = (self.rows.first()?, self.rows.last()?);
        let is_open =
            |row: &Row| (freedom.cuts_start && tied(row, first)) || (cuts_end && tied(row, last));
        let pairs = self.rows.iter().zip(&other.rows);
        let (own, others) = pairs.filter(|(row, _)| !is_open(row)).unzip();
        unmatched(own, others).map(|row| format!("the row {} has no match", show(row)))
    }
}

/// A row of `own` that is left over when each takes an agreeing one of `others`.
fn unmatched<'a>(mut own: Vec<&'a Row>, mut others: Vec<&'a Row>) -> Option<&'a Row> {
    let agree = |a: &Row, b: &Row| a.iter().zip(b).all(|(a, b)| a.agrees(b));
    own.sort_by(|a, b| compare(a, b));
    others.sort_by(|a, b| compare(a, b));
    // Sorting pairs nearly all. Floats that differ in their last digits may sort differently.
    let (own, mut others): (Vec<_>, Vec<_>) =
        own.into_iter().zip(others).filter(|(a, b)| !agree(a, b)).unzip();
    own.into_iter().find(|row| {
        let partner = others.iter().position(|other| agree(row, other));
        partner.map(|position| others.remove(position)).is_none()
    })
}

fn compare(left: &Row, right: &Row) -> Ordering {
    let floats = |row: &Row| Vec::from_iter(row.iter().filter_map(Cell::float));
    left.iter()
        .map(Cell::exact)
        .cmp(right.iter().map(Cell::exact))
        .then_with(|| floats(left).partial_cmp(&floats(right)).expect("a NaN is kept as text"))
}

fn show(row: &Row) -> String {
    let cells = row.iter().map(|cell| cell.text().unwrap_or("NULL".into()));
    format!("({})", cells.collect::<Vec<_>>().join(", "))
}

impl Cell {
    fn new(text: Option<String>, tolerance: Option<f64>) -> Self {
        let value = tolerance.and_then(|_| text.as_ref()?.parse::<f64>().ok());
        match value.filter(|value| value.is_finite()).zip(tolerance) {
            Some((value, tolerance)) => Self::Float { value, tolerance, slack: 0.0 },
            None => Self::Exact(text),
        }
    }

    fn text(&self) -> Option<String> {
        match self {
            Self::Exact(text) => text.clone(),
            Self::Float { value, .. } => Some(value.to_string()),
        }
    }

    fn exact(&self) -> Option<&Option<String>> {
        if let Self::Exact(text) = self { Some(text) } else { None }
    }

    fn float(&self) -> Option<f64> {
        if let Self::Float { value, .. } = self { Some(*value) } else { None }
    }

    fn agrees(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(own), Self::Exact(others)) => own == others,
            (
                Self::Float { value: a, tolerance, slack },
                Self::Float { value: b, slack: other, .. },
            ) => {
                // A sum that cancels to nearly zero has no digits in common with another.
                (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(0.1) + slack + other
            }
            _ => false,
        }
    }
}

pub(super) fn tolerance(data_type: &DataType) -> Option<f64> {
    match data_type {
        DataType::Float64 => Some(1e-7),
        other => other.is_floating().then_some(1e-4),
    }
}

impl Sink for Answer {
    fn start(&mut self, schema: &SchemaRef) -> Result<()> {
        self.tolerances = schema.fields().iter().map(|it| tolerance(it.data_type())).collect();
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        for_each_row(&batch, |texts| {
            let cells = texts.into_iter().zip(&self.tolerances);
            let row: Row = cells.map(|(text, tolerance)| Cell::new(text, *tolerance)).collect();
            let mut hasher = DefaultHasher::new();
            row.iter().for_each(|cell| cell.exact().hash(&mut hasher));
            self.checksum = self.checksum.wrapping_add(hasher.finish());
            self.count += 1;
            if self.count * row.len().max(1) <= CELLS_KEPT {
                self.rows.push(row);
            }
        })?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, Float64Array, StringArray};

    use super::*;

    /// Rows such as `a:1.5 b:null`, of a text and a float.
    fn answer(rows: &str) -> Answer {
        let rows = || rows.split(' ').map(|row| row.split_once(':').unwrap());
        let texts: ArrayRef = Arc::new(StringArray::from_iter(rows().map(|row| Some(row.0))));
        let floats = Arc::new(Float64Array::from_iter(rows().map(|row| row.1.parse().ok())));
        let batch = RecordBatch::try_from_iter([("text", texts), ("float", floats)]).unwrap();
        let mut answer = Answer::default();
        answer.start(batch.schema_ref()).unwrap();
        answer.batch(batch).unwrap();
        answer
    }

    fn same(left: &str, right: &str, freedom: &Freedom) -> bool {
        answer(left).difference(&answer(right), freedom).is_none()
    }

    #[test]
    fn unordered_rows_compare_as_a_multiset_with_tolerant_floats() {
        let any = &Freedom::default();
        assert!(same("a:1 b:null c:NaN d:0", "d:-0 c:NaN b:null a:1.00000000001", any));
        assert!(!same("a:1", "a:1.001", any));
        assert!(!same("a:0", "a:null", any));
        assert!(!same("a:1 a:1 b:1", "a:1 b:1 b:1", any));
        assert!(!same("a:1", "a:1 a:1", any));
    }

    #[test]
    fn a_decimal_agrees_with_a_float_of_its_value() {
        let decimal = |text: &str| {
            let rows = vec![["a", text].map(|text| Cell::Exact(Some(text.into()))).into()];
            Answer { tolerances: vec![None; 2], rows, count: 1, checksum: 0 }
        };
        let differs = |text| answer("a:0.1").difference(&decimal(text), &Freedom::default());
        assert_eq!(differs("0.100000000000000"), None);
        assert!(differs("0.200000000000000").is_some());
    }

    #[test]
    fn order_counts_but_not_among_ties() {
        let sorted = &Freedom { sorted_by: vec![0], ..Freedom::default() };
        assert!(same("a:1 a:2 b:3", "a:2 a:1 b:3", sorted));
        assert!(!same("a:1 b:3", "b:3 a:1", sorted));
    }

    #[test]
    fn only_ties_that_a_limit_or_an_offset_can_cut_may_differ() {
        let limit = |limit| Freedom { sorted_by: vec![0], limit: Some(limit), cuts_start: false };
        assert!(same("a:1 b:2", "a:1 b:9", &limit(2)));
        assert!(!same("a:1 b:2", "a:1 c:2", &limit(2)));
        assert!(!same("a:1 b:2", "a:9 b:2", &limit(2)));
        assert!(!same("a:1 b:2", "a:1 b:9", &limit(3)));
        assert!(same("a:1 b:2", "a:9 b:2", &Freedom { cuts_start: true, ..limit(3) }));
    }

    #[test]
    fn a_result_too_large_to_keep_compares_by_checksum() {
        let dropped = |rows| Answer { rows: Vec::new(), ..answer(rows) };
        let differs = |a, b| dropped(a).difference(&dropped(b), &Freedom::default()).is_some();
        assert!(!differs("a:1 b:2", "b:2 a:1"));
        assert!(differs("a:1 b:2", "a:1 c:2"));
    }
}
