//! Drops probing rows whose integer key the build side lacks, before the join hashes them.
//!
//! A bit for each key fits a cache where the hash table does not. It is a part of the join, so no
//! node's count changes.

use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::rows::Rows;
use crate::engine::runtime::custom::{per_stream, stream_count};
use crate::engine::runtime::lock;
use crate::plan::{Join, JoinKind};

/// Keys whose range is wider share bits.
const BITS_PER_ROW: usize = 64;
const MOST_BITS: usize = 1 << 28;

/// Sifting a batch pays for the copy if less than one row in so many is left. A sample decides.
pub(super) const LEAST_GAIN: usize = 3;
const SAMPLE_ROWS: usize = 64;

/// Whether the join can be sifted, as far as its kind says.
pub(super) fn suits(join: &Join) -> bool {
    use JoinKind::{Inner, Right, RightAnti, RightSemi, Semi};
    !join.nulls_equal && matches!(join.kind, Inner | Semi | Right | RightSemi | RightAnti)
}

/// The probe side and the build side of a join that [`suits`].
pub(super) fn sifted(probe: Rows, build: Rows, join: &Join) -> Result<(Rows, Rows)> {
    let (mut probing, mut building) = (Vec::new(), Vec::new());
    for (left, right) in &join.keys {
        let (left, right) = (probe.layout.place(*left)?.start, build.layout.place(*right)?.start);
        let data_type = probe.layout.fields[left].data_type();
        if matches!(data_type, DataType::Int32 | DataType::Int64 | DataType::Date32)
            && data_type == build.layout.fields[right].data_type()
        {
            probing.push(left);
            building.push(right);
        }
    }
    if probing.is_empty() {
        return Ok((probe, build));
    }
    // By build stream, once it has ended: a sieve for each key.
    let sieves: Arc<[OnceLock<Vec<Sieve>>]> =
        (0..stream_count(&build.exec)).map(|_| OnceLock::new()).collect();

    let (made, properties) = (sieves.clone(), build.exec.properties().clone());
    let watched = per_stream("Sieve", build.exec.clone(), properties, move |index, batches| {
        let columns = Arc::new(Mutex::new(vec![Vec::new(); building.len()]));
        let (seen, building, made) = (columns.clone(), building.clone(), made.clone());
        let batches = batches.inspect_ok(move |batch| {
            for (column, position) in lock(&seen).iter_mut().zip(&building) {
                column.push(Keys::of(batch.column(*position)));
            }
        });
        let end = stream::once(async move {
            let columns = std::mem::take(&mut *lock(&columns));
            made[index].get_or_init(|| columns.iter().map(|keys| Sieve::of(keys)).collect());
        });
        batches.chain(end.filter_map(|()| std::future::ready(None))).boxed()
    });

    let properties = probe.exec.properties().clone();
    let kept = per_stream("Sift", probe.exec.clone(), properties, move |index, batches| {
        let (sieves, probing) = (sieves.clone(), probing.clone());
        // All streams share a build side of one stream.
        let sifted = batches.map(move |batch| match sieves[index % sieves.len()].get() {
            Some(sieves) => sift(batch?, &probing, sieves),
            None => batch,
        });
        sifted.boxed()
    });
    Ok((probe.through(kept), build.through(watched)))
}

fn sift(batch: RecordBatch, positions: &[usize], sieves: &[Sieve]) -> Result<RecordBatch> {
    let tests = positions.iter().zip(sieves);
    let passed = tests.filter_map(|(position, sieve)| match Keys::of(batch.column(*position)) {
        Keys::Narrow(keys) => sieve.test(&keys),
        Keys::Wide(keys) => sieve.test(&keys),
    });
    match passed.reduce(|all, one| &all & &one) {
        Some(passed) => Ok(filter_record_batch(&batch, &BooleanArray::new(passed, None))?),
        None => Ok(batch),
    }
}

/// A column's values. NULL matches nothing, so whatever value stands in its place does no harm.
#[derive(Clone)]
enum Keys {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
}

impl Keys {
    fn of(column: &ArrayRef) -> Self {
        match column.data_type() {
            DataType::Int32 => Self::Narrow(column.as_primitive::<Int32Type>().values().clone()),
            DataType::Date32 => Self::Narrow(column.as_primitive::<Date32Type>().values().clone()),
            _ => Self::Wide(column.as_primitive::<Int64Type>().values().clone()),
        }
    }

    fn for_each(&self, mut visit: impl FnMut(i64)) {
        match self {
            Self::Narrow(keys) => keys.iter().for_each(|key| visit(i64::from(*key))),
            Self::Wide(keys) => keys.iter().for_each(|key| visit(*key)),
        }
    }
}

/// A set of keys that may hold others too. A key's low bits are its place, so near keys stay near.
struct Sieve {
    least: i64,
    range: u64,
    /// A power of two of them.
    words: Vec<u64>,
}

impl Sieve {
    fn of(batches: &[Keys]) -> Self {
        let (mut least, mut most, mut rows) = (i64::MAX, i64::MIN, 0);
        for keys in batches {
            keys.for_each(|key| (least, most, rows) = (least.min(key), most.max(key), rows + 1));
        }
        let range = most.abs_diff(least);
        let bits = range.min((rows * BITS_PER_ROW).min(MOST_BITS - 1) as u64) as usize;
        let mut sieve = Self { least, range, words: vec![0; (bits / 64 + 1).next_power_of_two()] };
        for keys in batches {
            keys.for_each(|key| {
                let (word, bit) = sieve.place(key);
                sieve.words[word] |= bit;
            });
        }
        sieve
    }

    fn place(&self, key: i64) -> (usize, u64) {
        let offset = key.wrapping_sub(self.least) as u64;
        ((offset / 64) as usize & (self.words.len() - 1), 1 << (offset % 64))
    }

    fn may_hold(&self, key: i64) -> bool {
        let (word, bit) = self.place(key);
        (key.wrapping_sub(self.least) as u64 <= self.range) & (self.words[word] & bit != 0)
    }

    /// Which keys it may hold. Nothing if that is most of them.
    fn test(&self, keys: &[impl Copy + Into<i64>]) -> Option<BooleanBuffer> {
        let may_hold = |row: usize| self.may_hold(keys[row].into());
        let sample = (0..keys.len()).step_by(keys.len() / SAMPLE_ROWS + 1);
        let pays = sample.clone().filter(|row| may_hold(*row)).count() * LEAST_GAIN < sample.len();
        pays.then(|| BooleanBuffer::collect_bool(keys.len(), may_hold))
    }
}

#[cfg(test)]
mod tests {
    use super::{Keys, Sieve};

    fn sieve(keys: &[i64]) -> Sieve {
        Sieve::of(&keys.chunks(2).map(|some| Keys::Wide(some.to_vec().into())).collect::<Vec<_>>())
    }

    #[test]
    fn it_holds_every_key_whatever_the_range() {
        let mut random = fastrand::Rng::with_seed(0);
        for shift in 0..64 {
            let mut keys: Vec<_> = (0..50).map(|_| random.i64(..) >> shift).collect();
            keys.extend(if shift % 2 == 0 { [i64::MIN, i64::MAX] } else { [0, -1] });
            let sieve = sieve(&keys);
            assert!(keys.iter().all(|key| sieve.may_hold(*key)), "{keys:?}");
        }
    }

    #[test]
    fn it_is_exact_for_a_small_range_and_for_no_keys() {
        let probes: Vec<i32> = (-500..500).collect();
        let passed =
            |keys| sieve(keys).test(&probes).map(|it| it.set_indices().collect::<Vec<_>>());
        assert_eq!(passed(&[-70, 3, 90]), Some(vec![430, 503, 590]));
        assert_eq!(passed(&[]), Some(vec![]));
        assert_eq!(sieve(&[1, 2]).test(&[1, 2, 3]), None);
    }
}
