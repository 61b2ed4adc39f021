//! What a plan costs: its estimated time, if each operator takes as long as its busiest stream.
//!
//! The search describes each operator as a [`Work`], and a [`CostModel`] puts a price on it. The
//! built-in one is [`CostWeights`].

pub(crate) mod cardinality;
mod model;
mod weights;
mod work;

pub use weights::CostWeights;
pub(crate) use work::{DistinctCalls, Movement, Size, Task};
pub use work::{Flow, Work};

use crate::plan::{Cost, Operator};

/// What the built-in model sees of one node, beside the time that it took.
///
/// The model's CPU time for the node, in nanoseconds and over the whole cluster, is the sum of each
/// amount times its weight.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CostFeatures {
    /// The node's id.
    pub node: usize,
    /// By the name of a field of [`CostWeights`]. Those that play no part are left out.
    pub amounts: Vec<(&'static str, f64)>,
    /// Its CPU time, if that was measured.
    pub cpu: Option<std::time::Duration>,
}

/// Prices operators. A plan costs the sum of its operators' prices.
///
/// ```
/// use exchequer::cost::{CostModel, CostWeights, Work};
/// use exchequer::plan::{Cost, Operator};
///
/// /// An engine that writes whatever it sends to disk first.
/// struct Staged(CostWeights);
///
/// impl CostModel for Staged {
///     fn cost(&self, operator: &Operator, work: &Work) -> Cost {
///         let mut cost = self.0.cost(operator, work);
///         cost.network *= 3.0;
///         cost
///     }
/// }
///
/// let optimizer = exchequer::Optimizer::builder().cost_model(Staged(Default::default())).build()?;
/// # Ok::<(), exchequer::Error>(())
/// ```
pub trait CostModel: Send + Sync {
    /// The price of one operator, without its inputs. A part that is negative or not finite fails
    /// the search.
    ///
    /// The plan found is the cheapest if the price never falls when rows grow.
    fn cost(&self, operator: &Operator, work: &Work) -> Cost;
}

impl CostModel for CostWeights {
    fn cost(&self, _: &Operator, work: &Work) -> Cost {
        self.price(work)
    }
}
