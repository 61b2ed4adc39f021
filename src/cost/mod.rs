//! What a plan costs: its estimated time, if each operator takes as long as its busiest stream.
//!
//! The search describes each operator as a [`Work`], and [`CostWeights`] put a price on it.

mod model;
mod weights;
mod work;

pub use weights::CostWeights;
pub(crate) use work::{Flow, Movement, Task, Work};
