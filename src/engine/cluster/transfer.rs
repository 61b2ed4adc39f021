//! A job on tables in files, and how it reaches a worker that must see the same files.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use datafusion::execution::TaskContext;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::catalog::Table;
use crate::engine::lower::{Job, SESSION};
use crate::engine::runtime::failure::failed;
use crate::engine::schedule::codec::{FragmentCodec, from_bytes, to_bytes};

use crate::engine::storage;
use crate::plan::DistributedPlan;

pub(super) const CODEC: FragmentCodec =
    FragmentCodec { encode_job: encode, decode_job: decode_once };

/// A job as it goes to another process. Both sides are of one version.
#[derive(Serialize, Deserialize)]
struct Encoded {
    id: u128,
    plan: String,
    held: Option<Vec<usize>>,
    directory: PathBuf,
    fingerprints: Vec<u64>,
}

impl Job {
    pub fn on_files(id: Uuid, plan: DistributedPlan, directory: PathBuf) -> Result<Self> {
        let mut job = Self::new(id, plan, SESSION.clone(), HashMap::new())?;
        job.directory = directory;
        Ok(job)
    }

    /// Every table that is scanned, once.
    fn tables(&self) -> Vec<Arc<Table>> {
        let scans = self.plan.nodes().filter_map(|node| node.operator.as_scan());
        let tables = scans.map(|scan| ((&scan.table.name, &scan.table.path), &scan.table));
        BTreeMap::from_iter(tables).into_values().map(|table| self.locate(table)).collect()
    }
}

pub(crate) fn encode(job: &Job) -> Result<Vec<u8>> {
    let fingerprints = job.tables().into_iter().map(|table| storage::fingerprint(&table));
    let fingerprints = fingerprints.collect::<Result<_>>()?;
    let (plan, directory) = (job.plan.to_json(), job.directory.clone());
    to_bytes(&Encoded {
        id: job.id.as_u128(),
        plan,
        held: job.held.clone(),
        directory,
        fingerprints,
    })
}

/// Every task of a query brings the job, but a worker reads it only once.
#[derive(Default)]
pub(super) struct Decoded(OnceLock<Result<Arc<Job>>>);

fn decode_once(bytes: &[u8], context: &TaskContext) -> Result<Arc<Job>> {
    let job = context.session_config().get_extension::<Decoded>();
    let job = job.ok_or_else(|| failed("a task has no query"))?;
    // Text files may have to be converted first, and this thread's other work must not wait.
    tokio::task::block_in_place(|| job.0.get_or_init(|| decode(bytes).map(Arc::new)).clone())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Job> {
    let encoded: Encoded = from_bytes(bytes)?;
    let plan = DistributedPlan::from_json(&encoded.plan)?;
    plan.verify()?;
    let mut job = Job::on_files(Uuid::from_u128(encoded.id), plan, encoded.directory)?;
    job.held = encoded.held;
    for (table, expected) in job.tables().iter().zip(encoded.fingerprints) {
        let found = storage::fingerprint(table).map_err(|error| failed(error.to_string()))?;
        if found != expected {
            let name = &table.name;
            return Err(failed(format!("sees other files for `{name}` than the coordinator")));
        }
    }
    Ok(job)
}
