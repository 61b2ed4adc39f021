//! Plans as text and as JSON.

use crate::Result;
use crate::plan::DistributedPlan;

impl DistributedPlan {
    /// The plan as a JSON document.
    pub fn to_json(&self) -> String {
        todo!()
    }

    /// Reads what [`Self::to_json`] wrote. It does not verify the plan.
    pub fn from_json(_text: &str) -> Result<Self> {
        todo!()
    }
}

impl std::fmt::Display for DistributedPlan {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
