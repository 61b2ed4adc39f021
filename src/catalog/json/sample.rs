//! Samples to their form in a file, and back.

use std::fmt::Write;

use super::file;
use super::table::fraction;
use crate::Result;
use crate::catalog::{Cells, Degrees, Link, Numbers, Sample, malformed};
use crate::error::At;
use crate::json::Amount;

impl file::Sample {
    pub fn of(Sample { rows, weights, columns, links }: &Sample) -> Self {
        let columns = columns.iter().map(|(name, cells)| file::SampleColumn {
            name: name.clone(),
            values: file::Numbers::of(&cells.values),
            texts: cells.texts.clone(),
        });
        let links = links.iter().map(|link| file::Link {
            column: link.column.clone(),
            table: link.table.clone(),
            key: link.key.clone(),
            fraction: Amount(link.fraction),
            parents: file::Numbers::of(&link.parents),
            weights: file::Numbers::of(&link.degrees.weights),
            degrees: file::Numbers::of(&link.degrees.counts),
        });
        let weights = file::Numbers::of(weights);
        Self { rows: *rows, weights, columns: columns.collect(), links: links.collect() }
    }

    pub fn read(&self) -> Result<Sample> {
        let is_amount = |number: f64| number >= 0.0;
        let is_position = |number: f64, count: usize| {
            number.is_nan() || (number.fract() == 0.0 && (0.0..count as f64).contains(&number))
        };
        let weights = self.weights.read(None, is_amount).at("`weights`")?;
        let size = Some(weights.len());
        let columns = self.columns.iter().map(|file::SampleColumn { name, values, texts }| {
            let fits = |value| texts.as_ref().is_none_or(|texts| is_position(value, texts.len()));
            let values = values.read(size, fits).at(format_args!("column `{name}`"))?;
            Ok((name.clone(), Cells { values, texts: texts.clone() }))
        });
        let link = |link: &file::Link| -> Result<Link> {
            let weights = link.weights.read(None, is_amount).at("`weights`")?;
            let counts = link.degrees.read(Some(weights.len()), is_amount).at("`degrees`")?;
            let fits = |at| at == Link::UNKNOWN || is_position(at, weights.len());
            Ok(Link {
                column: link.column.clone(),
                table: link.table.clone(),
                key: link.key.clone(),
                fraction: fraction(link.fraction).at("`fraction`")?,
                parents: link.parents.read(size, fits).at("`parents`")?,
                degrees: Degrees::new(weights, counts),
            })
        };
        let links = self.links.iter().map(|it| link(it).at(format_args!("link `{}`", it.column)));
        let (columns, links) = (columns.collect::<Result<_>>()?, links.collect::<Result<_>>()?);
        Ok(Sample { rows: self.rows, weights, columns, links })
    }
}

impl file::Numbers {
    fn of(numbers: &[f64]) -> Self {
        let mut text = String::new();
        for number in numbers {
            _ = match number {
                _ if number.is_nan() => write!(text, "- "),
                _ if number.fract() == 0.0 && number.abs() < 1e16 => write!(text, "{number} "),
                _ => write!(text, "{number:?} "),
            };
        }
        text.pop();
        Self(text)
    }

    fn read(&self, count: Option<usize>, fits: impl Fn(f64) -> bool) -> Result<Numbers> {
        let numbers = self.0.split_ascii_whitespace().zip(1..).map(|(word, place)| {
            let number = match word {
                "-" => Some(f64::NAN),
                _ => word.parse().ok().filter(|number: &f64| number.is_finite()),
            };
            let fault = || malformed(format!("number {place} cannot be `{word:.40}`"));
            number.filter(|number| fits(*number)).ok_or_else(fault)
        });
        let numbers: Numbers = numbers.collect::<Result<_>>()?;
        match count.filter(|count| *count != numbers.len()) {
            Some(count) => {
                Err(malformed(format!("it has {} numbers for {count} weights", numbers.len())))
            }
            None => Ok(numbers),
        }
    }
}
