//! The host's operators and join algorithms, which are held to what they declare.

use super::node::Check;
use super::rows::{Function, Reach, Rows, Streams};
use crate::Result;
use crate::plan::{Extension, JoinAlgorithm, Promise};
use crate::property::{Need, StreamNeed, WorkerHave};

impl<'a> Check<'a> {
    pub fn extension(&self, extension: &Extension, inputs: Vec<Rows<'a>>) -> Result<Rows<'a>> {
        if extension.needs.len() != inputs.len() {
            return Err(self.refuse("it must declare one need per input"));
        }
        for (position, (input, need)) in inputs.iter().zip(&extension.needs).enumerate() {
            self.admit_finished(input)?;
            self.require_of(position, input, need)?;
        }
        for column in &extension.reads {
            let giver = inputs.iter().find(|input| input.columns.contains_key(column));
            let giver = giver.or(inputs.first());
            self.var(giver.ok_or_else(|| self.refuse("a leaf can read no column"))?, *column)?;
        }
        let mut rows = match inputs.into_iter().next() {
            None => self.leaf(extension)?,
            Some(mut rows) => {
                if extension.keeps_placement {
                    rows.multiply();
                } else {
                    rows = rows.forgotten();
                }
                if !extension.keeps_order {
                    rows.order.clear();
                }
                extension.adds.iter().for_each(|column| _ = rows.add_column(*column));
                rows
            }
        };
        if !extension.sorts_by.is_empty() {
            rows.order = self.order(&rows, &extension.sorts_by)?;
        }
        Ok(rows)
    }

    fn leaf(&self, extension: &Extension) -> Result<Rows<'a>> {
        let cause = "its rows come out";
        let mut rows = match extension.origin {
            Some(WorkerHave::Single) => Rows::new(self.on_one_worker(cause)?, Streams::One),
            Some(WorkerHave::Unknown | WorkerHave::Hashed(_)) => {
                Rows::new(self.on_all_workers(cause)?, self.parallel())
            }
            _ => return Err(self.refuse("a leaf's origin must be single, unknown or hashed")),
        };
        extension.adds.iter().for_each(|column| _ = rows.add_column(*column));
        if let (Some(WorkerHave::Hashed(hashing)), Reach::Spread) = (&extension.origin, rows.reach)
        {
            let keys = self.vars(&rows, &hashing.keys)?;
            rows.worker.hash(&mut rows.facts, &Function::Hash(hashing.function.clone()), keys);
        }
        Ok(rows)
    }

    pub fn check_algorithm(&self, algorithm: &JoinAlgorithm, sides: [&Rows; 2]) -> Result<()> {
        let is_shared = sides[1].streams == Streams::One;
        for (side, order) in
            [&algorithm.probe_order, &algorithm.build_order].into_iter().enumerate()
        {
            let mut need = Need::default().sorted_by(order);
            if algorithm.pairs_streams && is_shared {
                need.streams = StreamNeed::One;
            }
            self.require_of(side, sides[side], &super::needs::or_on_each_copy(need, sides[side]))?;
        }
        Ok(())
    }

    /// Forgets what the plan's engine does not keep through this operator.
    pub fn waive(&self, rows: &mut Rows) {
        let is_own = |(kind, _): &&(_, _)| self.node.operator.kind() == Some(*kind);
        for (_, promise) in self.plan.waived.iter().filter(is_own) {
            match promise {
                Promise::Order => rows.order.clear(),
                Promise::Streams => rows.move_to_streams(rows.streams),
            }
        }
    }
}
