//! Adds to each sample the rows that other samples refer to, and counts their degrees.
//!
//! No pass over a table alone can know which of its rows matter to others. So once all are measured,
//! the tables that are referred to are read again, as are the columns that refer to them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType as Arrow, Float64Type, Int32Type};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::draw::{Picker, sampled};
use super::references::{self, Evidence, Reference};
use super::summary::rounded;
use crate::Result;
use crate::catalog::{Catalog, Cells, Degrees, Link, Numbers, Sample, SampleFile, Table};
use crate::engine::storage::stored::Stored;
use crate::engine::storage::{InFile, cache, fault, files, parallel};

/// A sample grows to at most this many times its own rows.
const GROWTH: usize = 4;

/// A table and its sample so far.
struct Draft<'a> {
    table: &'a Table,
    stored: Arc<Stored>,
    sample: Sample,
    /// Of the sample's rows in the table, rising, each with whether it was drawn for its own sake.
    positions: Vec<(u64, bool)>,
}

/// The parents of one reference.
struct Lookup {
    reference: Reference,
    /// In random order, the rows of the child's sample, each with its parent's position in its table.
    rows: Vec<(usize, Option<u64>)>,
    /// The share of the child's rows that have a parent.
    fraction: f64,
}

/// Links the samples of the tables that were just measured.
pub(in crate::engine::storage) fn link(
    catalog: Catalog,
    is_measured: impl Fn(&Table) -> bool,
) -> Result<Catalog> {
    let is_linked = |table: &Table| table.sample.is_some() && is_measured(table);
    let tables: Vec<&Table> =
        catalog.tables().iter().map(|it| &**it).filter(|it| is_linked(it)).collect();
    if tables.len() < 2 {
        return Ok(catalog);
    }
    let stored = parallel::map(tables.len(), |at| Stored::of(tables[at]))?;
    // The entry is kept under one table, and must know when another has changed.
    let recipe = Vec::from_iter(tables.iter().map(|it| (&it.name, &it.path, cache::shape(it))));
    let versions = tables.iter().zip(&stored).map(|(table, stored)| {
        let declared = table.foreign_keys.iter().map(|key| (&key.columns, &key.table));
        (stored.files.version(), &table.primary_key, Vec::from_iter(declared))
    });
    let version = files::hash(Vec::from_iter(versions)).to_string();
    let file = |folder: &Path| folder.join("samples.json");
    let build = |folder: &Path| {
        let samples = linked(&tables, &stored, &references::find(&tables))?;
        cache::write_json(
            &file(folder),
            &(&version, Vec::from_iter(samples.iter().map(SampleFile::of))),
        )
    };
    let load = |folder: &Path| match cache::read_json::<(String, Vec<SampleFile>)>(&file(folder))? {
        (own, samples) if own == version && samples.len() == tables.len() => {
            parallel::map(samples.len(), |at| samples[at].read().map(Arc::new))
        }
        _ => Err(fault(folder, "the tables have changed since they were linked")),
    };
    let largest = stored.iter().max_by_key(|it| it.files.bytes()).unwrap_or(&stored[0]);
    let mut samples = cache::derived(&largest.files, "linking", recipe, build, load)?.into_iter();
    let tables = catalog.tables().iter().map(|table| Table {
        sample: if is_linked(table) { samples.next() } else { table.sample.clone() },
        ..Table::clone(table)
    });
    Ok(tables.collect())
}

fn linked(
    tables: &[&Table],
    stored: &[Arc<Stored>],
    references: &[Reference],
) -> Result<Vec<Sample>> {
    let drafts = tables.iter().zip(stored).filter_map(|(table, stored)| {
        let positions = sampled(table, stored.rows()).into_iter().map(|at| (at, true)).collect();
        let sample = table.sample.as_deref()?.clone();
        Some(Draft { table, stored: stored.clone(), sample, positions })
    });
    let mut drafts: Vec<Draft> = drafts.collect();
    // A child has more ancestors than its parent, and its sample must be whole first.
    let mut order = Vec::from_iter(0..drafts.len());
    order.sort_by_cached_key(|at| std::cmp::Reverse(references::ancestors(*at, references).len()));
    for parent in order {
        let own = Vec::from_iter(references.iter().copied().filter(|it| it.parent == parent));
        let mut lookups = Vec::new();
        for key in 0..tables[parent].columns.len() {
            let of_key = Vec::from_iter(own.iter().copied().filter(|it| it.key == key));
            lookups.extend(look_up(&drafts, &of_key)?);
        }
        if !lookups.is_empty() {
            extend(&mut drafts, parent, lookups)?;
        }
    }
    Ok(drafts.into_iter().map(|draft| draft.sample).collect())
}

/// Finds the parents of the children's samples in one key. Drops the references that prove wrong.
fn look_up(drafts: &[Draft], references: &[Reference]) -> Result<Vec<Lookup>> {
    let Some(&Reference { parent, key, .. }) = references.first() else { return Ok(Vec::new()) };
    let values =
        Vec::from_iter(references.iter().map(|it| drafts[it.child].sampled_keys(it.column)));
    let mut places: FxHashMap<u64, Option<u64>> =
        values.iter().flatten().flatten().map(|it| (*it, None)).collect();
    drafts[parent].for_each_key(key, |row, value| {
        places.get_mut(&value).into_iter().for_each(|place| _ = place.get_or_insert(row));
    })?;
    let lookups = references.iter().zip(values).filter_map(|(&reference, values)| {
        let Draft { sample, positions, table, .. } = &drafts[reference.child];
        let rows = values.iter().enumerate().filter(|(row, _)| sample.weights[*row] > 0.0);
        let mut rows =
            Vec::from_iter(rows.map(|(row, value)| (row, value.and_then(|it| places[&it]))));
        rows.sort_by_cached_key(|(row, _)| files::hash(positions[*row].0));
        type Linked = (usize, Option<u64>);
        let weight = |counts: &dyn Fn(&&Linked) -> bool| {
            rows.iter().filter(counts).map(|(row, _)| sample.weights[*row]).sum::<f64>()
        };
        let found =
            weight(&|(_, place)| place.is_some()) / weight(&|(row, _)| values[*row].is_some());
        let nulls = table.columns[reference.column].statistics.null_fraction.unwrap_or(0.0);
        let least = if reference.evidence == Evidence::Values { 0.8 } else { 0.3 };
        (found >= least).then(|| Lookup {
            reference,
            rows,
            fraction: rounded(found * (1.0 - nulls)),
        })
    });
    Ok(lookups.collect())
}

/// Adds the parents that were found to their table's sample, and the links to the children's.
fn extend(drafts: &mut [Draft], parent: usize, mut lookups: Vec<Lookup>) -> Result<()> {
    let own = drafts[parent].positions.len();
    // Each with whether a row that was drawn for its own sake leads to it. Only that chance is known.
    let mut chosen =
        BTreeMap::from_iter(drafts[parent].positions.iter().map(|(at, _)| (*at, true)));
    let (mut turns, most) = (0, lookups.iter().map(|it| it.rows.len()).max().unwrap_or(0));
    while turns < most && chosen.len() < own * GROWTH {
        for Lookup { reference, rows, .. } in &lookups {
            if let Some(&(row, Some(place))) = rows.get(turns) {
                *chosen.entry(place).or_default() |= drafts[reference.child].positions[row].1;
            }
        }
        turns += 1;
    }
    lookups.iter_mut().for_each(|lookup| lookup.rows.truncate(turns));

    let positions = Vec::from_iter(chosen.keys().copied());
    drafts[parent].read_rows(&positions)?;
    let all = &*drafts;
    let degrees = parallel::map(lookups.len(), |at| degrees(all, lookups[at].reference))?;

    // The chance that a row is drawn neither for its own sake nor through any child.
    let mut missed = vec![1.0 - own as f64 / drafts[parent].sample.rows as f64; positions.len()];
    for (Lookup { reference, rows, .. }, degrees) in lookups.iter().zip(&degrees) {
        let child = &drafts[reference.child];
        let draws = rows.iter().filter(|(row, _)| child.positions[*row].1).count();
        let miss = 1.0 - draws as f64 / child.sample.rows as f64;
        missed.iter_mut().zip(degrees.iter()).for_each(|(all, degree)| *all *= miss.powf(*degree));
    }
    let weights = chosen.values().zip(missed);
    let weights: Numbers =
        weights.map(|(is_drawn, missed)| rounded(f64::from(*is_drawn) / (1.0 - missed))).collect();

    let table = drafts[parent].table;
    for (Lookup { reference, rows, fraction }, degrees) in lookups.into_iter().zip(degrees) {
        let child = &mut drafts[reference.child];
        let mut parents = vec![Link::UNKNOWN; child.positions.len()];
        for (row, place) in rows {
            parents[row] =
                place.map_or(f64::NAN, |it| positions.partition_point(|at| *at < it) as f64);
        }
        child.sample.links.push(Link {
            column: child.table.columns[reference.column].name.clone(),
            table: table.name.clone(),
            key: table.columns[reference.key].name.clone(),
            fraction,
            parents: Numbers(parents),
            degrees: Degrees::new(weights.clone(), degrees),
        });
    }
    drafts[parent].sample.weights = weights;
    Ok(())
}

/// For each row of the parent's sample, how many of the child's refer to it.
fn degrees(drafts: &[Draft], reference: Reference) -> Result<Numbers> {
    let keys = drafts[reference.parent].sampled_keys(reference.key);
    let mut counts: FxHashMap<u64, f64> = keys.iter().flatten().map(|key| (*key, 0.0)).collect();
    drafts[reference.child].for_each_key(reference.column, |_, value| {
        counts.get_mut(&value).into_iter().for_each(|count| *count += 1.0);
    })?;
    Ok(keys.iter().map(|key| key.map_or(0.0, |key| counts[&key])).collect())
}

impl Draft<'_> {
    /// Makes the sample hold the rows at these positions.
    fn read_rows(&mut self, positions: &[u64]) -> Result<()> {
        let Self { table, stored, sample, .. } = &*self;
        let columns = parallel::map(table.columns.len(), |at| {
            let column = &table.columns[at];
            if sample.column(&column.name).is_none() {
                return Ok(None);
            }
            let mut picker = Picker::new(positions, &column.data_type);
            stored.read(&[at])?.try_for_each(|batch| batch.map(|it| picker.add(it.column(0))))?;
            Ok(picker.finish().map(|cells| (column.name.clone(), cells)))
        })?;
        self.sample.columns = columns.into_iter().flatten().collect();
        let is_own = |at: u64| self.positions.binary_search(&(at, true)).is_ok();
        self.positions = positions.iter().map(|at| (*at, is_own(*at))).collect();
        Ok(())
    }

    /// A column of the sample, in the form of [`Self::for_each_key`].
    fn sampled_keys(&self, column: usize) -> Vec<Option<u64>> {
        let Some(Cells { values, texts }) = self.sample.column(&self.table.columns[column].name)
        else {
            return vec![None; self.positions.len()];
        };
        let key =
            |value: f64| texts.as_ref().map_or(of_number(value), |it| of_text(&it[value as usize]));
        values.iter().map(|value| (!value.is_nan()).then(|| key(*value))).collect()
    }

    /// Shows `visit` each value of a column that is not NULL, as a hash, with the position of its row.
    fn for_each_key(&self, column: usize, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        let mut row = 0;
        let mut next = |key: Option<u64>| {
            key.into_iter().for_each(|key| visit(row, key));
            row += 1;
        };
        let root = &self.stored.files.root;
        for batch in self.stored.read(&[column])? {
            let array = batch?.column(0).clone();
            match array.data_type() {
                Arrow::Utf8View => {
                    array.as_string_view().iter().for_each(|it| next(it.map(of_text)))
                }
                Arrow::Date32 => {
                    let days = cast(&array, &Arrow::Int32).in_file(root)?;
                    days.as_primitive::<Int32Type>()
                        .iter()
                        .for_each(|it| next(it.map(|day| of_number(day.into()))));
                }
                _ => {
                    let numbers = cast(&array, &Arrow::Float64).in_file(root)?;
                    numbers
                        .as_primitive::<Float64Type>()
                        .iter()
                        .for_each(|it| next(it.map(of_number)));
                }
            }
        }
        Ok(())
    }
}

/// Whole numbers differ only in a float's high bits, which a hash table would not look at.
fn of_number(number: f64) -> u64 {
    (number + 0.0).to_bits().swap_bytes()
}

fn of_text(text: &str) -> u64 {
    FxBuildHasher.hash_one(text)
}
