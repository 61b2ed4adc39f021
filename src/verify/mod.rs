//! Checks a finished plan.
//!
//! The verifier derives what each node's rows have from the leaves up, and checks that against what
//! the node above needs. It shares only the plan types with the search, and reads none of the
//! labels that the search left: no `have`, `need` or `partitioning`. Start reading at
//! [`node::Check::derive`].

mod aggregate;
mod exchange;
mod extension;
mod facts;
mod filter_path;
mod fragments;
mod grid;
mod join;
mod leaf;
mod limit;
mod needs;
mod node;
mod pairing;
mod rows;
mod runtime_filter;
mod scalar;
mod summary;
#[cfg(test)]
mod tests;
mod unfinished;
mod union;
mod widths;
mod window;
mod write;

use self::node::Check;
use self::rows::Rows;
pub(crate) use self::widths::check as check_workers;
use crate::plan::{DistributedPlan, Operator};
use crate::stack::with_room_for;
use crate::{Error, ErrorKind, Result};

impl DistributedPlan {
    /// Checks that the plan gives the right rows however its tables' rows fall.
    ///
    /// # Errors
    /// The first fault found from the leaves up, with its node, the rule that made the node, and
    /// the logical rules that shaped the plan.
    pub fn verify(&self) -> Result<()> {
        let depth = self.nodes().map(|node| node.operator.expression_depth()).max().unwrap_or(0);
        with_room_for(depth, || self.by_position().check_every_node()).map_err(|error| match &self
            .search
            .rewrites[..]
        {
            [] => error,
            rules => refusal(format!("{error}\n  rewritten by: {}", rules.join(", "))),
        })
    }

    fn check_every_node(&self) -> Result<()> {
        fragments::check(self)?;
        widths::check(self)?;
        let mut results: Vec<Option<Rows>> = vec![None; self.fragments.len()];
        for fragment in self.fragments.iter().rev() {
            let nodes: Vec<_> = fragment.root.descendants().collect();
            let mut done: Vec<Rows> = Vec::new();
            for node in nodes.into_iter().rev() {
                let mut inputs = done.split_off(done.len() - node.inputs.len());
                inputs.reverse();
                inputs.extend(node.source().and_then(|source| match node.operator {
                    Operator::SharedScan(_) => results[source].clone(),
                    _ => results[source].take(),
                }));
                done.push(Check { plan: self, tasks: fragment.tasks, node }.derive(inputs)?);
            }
            results[fragment.id] = done.pop().map(|rows| rows.for_readers(self, fragment.id));
        }
        filter_path::check(self)
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Verification, message)
}
