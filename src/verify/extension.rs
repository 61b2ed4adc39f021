//! The host's operators, which are held to what they declare.

use super::node::Check;
use super::rows::Rows;
use crate::Result;
use crate::plan::Extension;

impl<'a> Check<'a> {
    pub fn extension(
        &self,
        extension: &Extension,
        mut rows: Rows<'a>,
        second: Option<Rows<'a>>,
    ) -> Result<Rows<'a>> {
        let inputs: Vec<&Rows> = [&rows].into_iter().chain(&second).collect();
        if extension.needs.len() != inputs.len() {
            return Err(self.refuse("it must declare one need per input"));
        }
        for (position, (input, need)) in inputs.iter().zip(&extension.needs).enumerate() {
            self.admit_finished(input)?;
            self.require_of(position, input, need)?;
        }
        for column in &extension.reads {
            let giver = inputs.iter().find(|input| input.columns.contains_key(column));
            self.var(giver.unwrap_or(&&rows), *column)?;
        }
        if extension.keeps_placement {
            rows.multiply();
        } else {
            rows = rows.forgotten();
        }
        if !extension.keeps_order {
            rows.order.clear();
        }
        extension.adds.iter().for_each(|column| _ = rows.add_column(*column));
        if !extension.sorts_by.is_empty() {
            rows.order = self.order(&rows, &extension.sorts_by)?;
        }
        Ok(rows)
    }
}
