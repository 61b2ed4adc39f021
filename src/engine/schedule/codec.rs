//! A fragment as the bytes that datafusion-distributed sends: its id, and then the whole job.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::StandIn;
use crate::engine::lower::Job;
use crate::engine::runtime::custom::{Custom, Exec};
use crate::engine::runtime::failure::{failed, to_engine};

#[derive(Debug)]
pub(crate) struct FragmentCodec {
    pub encode_job: fn(&Job) -> crate::Result<Vec<u8>>,
    pub decode_job: fn(&[u8], &TaskContext) -> crate::Result<Arc<Job>>,
}

impl FragmentCodec {
    pub fn bytes_of<'j>(&self, job: &'j Job) -> crate::Result<&'j [u8]> {
        job.encoded.get_or_init(|| (self.encode_job)(job)).as_deref().map_err(Clone::clone)
    }
}

impl PhysicalExtensionCodec for FragmentCodec {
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
        buffer.extend(self.bytes_of(job).map_err(to_engine)?);
        Ok(())
    }

    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Exec],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Exec> {
        let (fragment, job) =
            buffer.split_first_chunk().ok_or_else(|| exec_datafusion_err!("the plan is empty"))?;
        let job = (self.decode_job)(job, context).map_err(to_engine)?;
        let fragment = u64::from_le_bytes(*fragment) as usize;
        Ok(StandIn { job, fragment }.exec(Arc::new(Schema::empty()), inputs.to_vec()))
    }
}

pub(crate) fn to_bytes(job: &impl serde::Serialize) -> crate::Result<Vec<u8>> {
    serde_json::to_vec(job).map_err(|cause| failed(format!("cannot send the plan: {cause}")))
}

pub(crate) fn from_bytes<T: serde::de::DeserializeOwned>(job: &[u8]) -> crate::Result<T> {
    serde_json::from_slice(job).map_err(|cause| failed(format!("cannot read the plan: {cause}")))
}
