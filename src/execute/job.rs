//! A plan on its way to the workers.
//!
//! datafusion-distributed schedules a tree of stages. Each stage here is a stand-in that names a
//! fragment of the job; its inputs are there only to be scheduled, and to learn their addresses.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err, internal_err};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion_distributed::{DistributedExec, NetworkBoundary, NetworkCoalesceExec, Stage};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::custom::{Batches, Body, Custom, Exec, claiming_nothing};
use super::failure::{failed, from_engine, to_engine};
use super::lower::{SESSION, States};
use super::query::Query;
use crate::catalog::Table;
use crate::data;
use crate::plan::{DistributedPlan, Operator, Scan};

pub(super) struct Job {
    pub id: Uuid,
    pub plan: DistributedPlan,
    /// The coordinator's working directory, where relative paths start.
    pub directory: PathBuf,
    pub states: States,
    /// Has the functions that the plan calls.
    pub session: Arc<SessionState>,
    /// An application's own readers of tables, by the id of their scan. Each goes to the workers as
    /// an input of its stage.
    scans: HashMap<usize, Exec>,
    encoded: OnceLock<crate::Result<Vec<u8>>>,
}

/// A job as it goes to another process. Both sides are of one version.
#[derive(Serialize, Deserialize)]
struct Encoded {
    id: u128,
    plan: String,
    directory: PathBuf,
    fingerprints: Vec<u64>,
}

impl Job {
    pub fn new(id: Uuid, plan: DistributedPlan, directory: PathBuf) -> crate::Result<Self> {
        Ok(Self { directory, ..Self::hosted(id, plan, SESSION.clone(), HashMap::new())? })
    }

    /// A job on the tables and functions of an application.
    pub fn hosted(
        id: Uuid,
        plan: DistributedPlan,
        session: Arc<SessionState>,
        scans: HashMap<usize, Exec>,
    ) -> crate::Result<Self> {
        let states = States::new(&plan, &session).map_err(|error| from_engine(&error))?;
        let (directory, encoded) = (PathBuf::new(), OnceLock::new());
        Ok(Self { id, plan, directory, states, session, scans, encoded })
    }

    /// What the coordinator runs: it schedules every stage, and gives the rows of the root.
    pub fn schedule(self: &Arc<Self>, result: SchemaRef) -> Result<Exec> {
        let nothing = Arc::new(Schema::empty());
        let mut stages = vec![self.stage(0, &result)?];
        for shared in self.plan.fragments.iter().skip(1).filter(|f| f.output.is_none()) {
            stages.push(self.stage(shared.id, &nothing)?);
        }
        let head = Custom::exec("Head", claiming_nothing(result, 1), stages, Head);
        Ok(Arc::new(DistributedExec::new(head)))
    }

    fn stage(self: &Arc<Self>, id: usize, schema: &SchemaRef) -> Result<Exec> {
        let fragment = &self.plan.fragments[id];
        let nothing = Arc::new(Schema::empty());
        let sources = fragment.root.descendants().filter_map(|node| match &node.operator {
            Operator::Exchange(exchange) => exchange.source,
            _ => None,
        });
        let scans = fragment.root.descendants().filter_map(|node| self.scans.get(&node.id));
        let inputs = sources.map(|source| self.stage(source, &nothing));
        let inputs = inputs.chain(scans.cloned().map(Ok)).collect::<Result<_>>()?;
        let stand_in = StandIn { job: self.clone(), fragment: id }.exec(schema.clone(), inputs);
        let boundary = NetworkCoalesceExec::try_new(stand_in, fragment.tasks as usize, 1)?;
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(local) = &mut stage {
            (local.query_id, local.num) = (self.id, id);
        }
        Ok(boundary.with_input_stage(stage)?)
    }

    /// The bytes that workers in other processes get.
    pub fn encoded(&self) -> Result<&[u8]> {
        self.encoded.get_or_init(|| self.encode()).as_deref().map_err(|e| to_engine(e.clone()))
    }

    fn encode(&self) -> crate::Result<Vec<u8>> {
        let fingerprints = self.tables().into_iter().map(|table| data::fingerprint(&table));
        let fingerprints = fingerprints.collect::<crate::Result<_>>()?;
        let (plan, directory) = (self.plan.to_json(), self.directory.clone());
        serde_json::to_vec(&Encoded { id: self.id.as_u128(), plan, directory, fingerprints })
            .map_err(|cause| failed(format!("cannot send the plan: {cause}")))
    }

    pub fn decode(bytes: &[u8]) -> crate::Result<Self> {
        let encoded: Encoded = serde_json::from_slice(bytes)
            .map_err(|cause| failed(format!("cannot read the plan: {cause}")))?;
        let plan = DistributedPlan::from_json(&encoded.plan)?;
        plan.verify()?;
        let job = Self::new(Uuid::from_u128(encoded.id), plan, encoded.directory)?;
        for (table, expected) in job.tables().iter().zip(encoded.fingerprints) {
            let found = data::fingerprint(table).map_err(|error| failed(error.to_string()))?;
            if found != expected {
                let name = &table.name;
                return Err(failed(format!("sees other files for `{name}` than the coordinator")));
            }
        }
        Ok(job)
    }

    /// Every table that is scanned, once.
    fn tables(&self) -> Vec<Arc<Table>> {
        let mut tables = BTreeMap::new();
        for node in self.plan.nodes() {
            if let Operator::Scan(Scan { table, .. }) = &node.operator {
                tables.insert((&table.name, &table.path), table);
            }
        }
        tables.into_values().map(|table| self.locate(table)).collect()
    }

    /// The table with a path that means the same on every worker.
    pub fn locate(&self, table: &Arc<Table>) -> Arc<Table> {
        match &table.path {
            Some(path) if path.is_relative() => {
                Arc::new(Table { path: Some(self.directory.join(path)), ..Table::clone(table) })
            }
            _ => table.clone(),
        }
    }
}

struct Head;

impl Body for Head {
    fn run(&self, stages: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let root: Exec = Arc::new(CoalescePartitionsExec::new(stages[0].clone()));
        Ok(root.execute(0, context)?.boxed())
    }
}

/// A fragment that a worker has yet to lower.
pub(super) struct StandIn {
    pub job: Arc<Job>,
    pub fragment: usize,
}

impl StandIn {
    pub fn exec(self, schema: SchemaRef, inputs: Vec<Exec>) -> Exec {
        Custom::exec("Fragment", claiming_nothing(schema, 1), inputs, self)
    }
}

impl Body for StandIn {
    fn run(&self, _: &[Exec], _: usize, _: Arc<TaskContext>) -> Result<Batches> {
        internal_err!("fragment {} ran before it was lowered", self.fragment)
    }
}

/// Writes a [`StandIn`] as its fragment's id, then the job.
#[derive(Debug)]
pub(super) struct StandInCodec;

impl PhysicalExtensionCodec for StandInCodec {
    fn try_encode(
        &self,
        node: Exec,
        buffer: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(stand_in) = node.downcast_ref::<Custom<StandIn>>() else {
            return internal_err!("{} cannot be sent to a worker", node.name());
        };
        let StandIn { job, fragment } = &*stand_in.body;
        buffer.extend((*fragment as u64).to_le_bytes());
        buffer.extend(job.encoded()?);
        Ok(())
    }

    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Exec],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Exec> {
        let query = context.session_config().get_extension::<Query>();
        let query = query.ok_or_else(|| internal_datafusion_err!("a task has no query"))?;
        let (fragment, job) =
            buffer.split_first_chunk().ok_or_else(|| exec_datafusion_err!("the plan is empty"))?;
        let job = query.job.get_or_init(|| Job::decode(job).map(Arc::new));
        let job = job.clone().map_err(to_engine)?;
        let fragment = u64::from_le_bytes(*fragment) as usize;
        Ok(StandIn { job, fragment }.exec(Arc::new(Schema::empty()), inputs.to_vec()))
    }
}
