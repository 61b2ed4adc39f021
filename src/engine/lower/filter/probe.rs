//! Drops probing rows whose integer key the build side lacks, before the join hashes them.
//!
//! A bit for each key fits a cache where the hash table does not.

use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, stream};

use super::key_set::KeySet;
use super::keys::{KeyColumns, Seen, kept};
use crate::engine::lower::Lowering;
use crate::engine::lower::rows::Rows;
use crate::engine::runtime::custom::{per_stream, stream_count};
use crate::engine::runtime::lock;
use crate::plan::{FilterKind, Join, PlanNode};

/// Filtering a batch pays for the copy only if less than this share is left.
pub(in crate::engine::lower) const MOST_KEPT_BEFORE_PROBE: f64 = 1.0 / 3.0;

impl Lowering<'_> {
    /// The probe side and the build side of a join that filters its probe.
    pub(in crate::engine::lower) fn with_probe_filter(
        &self,
        [probe, build]: [Rows; 2],
        join: &Join,
        node: &PlanNode,
    ) -> Result<[Rows; 2]> {
        let kind = FilterKind::Bitmap;
        let (mut probing, mut building, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
        for &(left, right) in self.counted_keys(join) {
            probing.push(KeyColumns { kind, positions: probe.layout.positions(&[left])? });
            building.push(KeyColumns { kind, positions: build.layout.positions(&[right])? });
            // Each of several build streams has only some keys.
            bounds.push(self.bounds_of(node, left).filter(|_| stream_count(&build.exec) == 1));
        }
        // By build stream, once it has ended: a set for each key.
        let sets: Arc<[OnceLock<Vec<KeySet>>]> =
            (0..stream_count(&build.exec)).map(|_| OnceLock::new()).collect();

        let (made, properties) = (sets.clone(), build.exec.properties().clone());
        let watched =
            per_stream("WatchKeys", build.exec.clone(), properties, move |index, batches| {
                let all =
                    Arc::new(Mutex::new(Vec::from_iter(building.iter().map(|_| Seen::default()))));
                let (seen, building, made, bounds) =
                    (all.clone(), building.clone(), made.clone(), bounds.clone());
                let batches = batches.map(move |batch| {
                    let batch = batch?;
                    for (seen, columns) in lock(&seen).iter_mut().zip(&building) {
                        seen.add(&columns.read(&batch)?);
                    }
                    Ok(batch)
                });
                let end = stream::once(async move {
                    // Here a small set beats an exact one, so it has only a Bloom filter's bits.
                    let sized = |seen: Seen| seen.into_set(FilterKind::Bloom, 1);
                    let sets = Vec::from_iter(lock(&all).drain(..).map(sized));
                    sets.iter()
                        .zip(&bounds)
                        .for_each(|(set, cell)| set.report_bounds(cell.as_ref()));
                    made[index].get_or_init(|| sets);
                });
                batches.chain(end.filter_map(|()| std::future::ready(None))).boxed()
            });

        let properties = probe.exec.properties().clone();
        let tested =
            per_stream("ProbeFilter", probe.exec.clone(), properties, move |index, batches| {
                let (sets, probing) = (sets.clone(), probing.clone());
                // All streams share a build side of one stream.
                let tested = batches.map(move |batch| match sets[index % sets.len()].get() {
                    Some(sets) => test(batch?, &probing, sets),
                    None => batch,
                });
                tested.boxed()
            });
        Ok([probe.through(tested), build.through(watched)])
    }
}

fn test(mut batch: RecordBatch, columns: &[KeyColumns], sets: &[KeySet]) -> Result<RecordBatch> {
    for (columns, set) in columns.iter().zip(sets) {
        let keys = columns.read(&batch)?;
        if keys.sample(batch.num_rows(), set) < MOST_KEPT_BEFORE_PROBE {
            batch = kept(&batch, keys.test(set))?;
        }
    }
    Ok(batch)
}
