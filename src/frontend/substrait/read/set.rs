//! Unions, intersections and differences.

use ::substrait::proto::SetRel;
use ::substrait::proto::set_rel::SetOp;

use super::{Reader, malformed, unsupported};
use crate::Result;
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::scalar::cast;
use crate::plan::{ColumnId, DataType, Expr, JoinKind};

impl Reader<'_> {
    pub(super) fn set(&mut self, set: &SetRel) -> Result<Rows> {
        let mut inputs = Vec::new();
        for (number, input) in set.inputs.iter().enumerate() {
            inputs.push(self.within(format!("input {number}"), |this| this.input(Some(input)))?);
        }
        let [first, _, ..] = &inputs[..] else { return Err(malformed("it needs two inputs")) };
        if inputs.iter().any(|input| input.columns.len() != first.columns.len()) {
            return Err(malformed("its inputs have different numbers of columns"));
        }
        let mut types = Vec::new();
        for position in 0..first.columns.len() {
            let values = inputs.iter().map(|input| input.columns[position].into()).collect();
            let (_, common) =
                self.alike(values).map_err(|it| it.at(format_args!("field {position}")))?;
            types.push(common);
        }
        if set.op() != SetOp::UnionAll {
            inputs.iter().try_for_each(|input| self.refuse_states(&input.columns))?;
        }
        let (kind, is_distinct) = match set.op() {
            SetOp::UnionAll => return Ok(self.union(inputs, &types)),
            SetOp::UnionDistinct => return Ok(distinct(self.union(inputs, &types))),
            SetOp::MinusPrimary => (JoinKind::Anti, true),
            SetOp::MinusPrimaryAll => (JoinKind::Anti, false),
            SetOp::IntersectionPrimary | SetOp::IntersectionMultiset => (JoinKind::Semi, true),
            SetOp::IntersectionMultisetAll => (JoinKind::Semi, false),
            other => return Err(unsupported(other.as_str_name())),
        };
        let first = inputs.remove(0);
        if set.op() == SetOp::IntersectionPrimary && inputs.len() > 1 {
            inputs = vec![self.union(inputs, &types)];
        }
        let first = self.typed(first, &types);
        let Rows { mut node, columns, .. } = if is_distinct { distinct(first) } else { first };
        let keys = |columns: &[ColumnId]| columns.iter().copied().map(Expr::from).collect();
        for input in inputs {
            let other = self.typed(input, &types);
            let (left, right) = ((node, keys(&columns)), (other.node, keys(&other.columns)));
            node = self.workspace.set_operation(kind, is_distinct, left, right);
        }
        Ok(Rows::unordered(node, columns))
    }

    fn union(&mut self, inputs: Vec<Rows>, types: &[DataType]) -> Rows {
        let mut columns = Vec::new();
        for (position, data_type) in types.iter().enumerate() {
            let name = self.workspace.name_of(inputs[0].columns[position]).clone();
            columns.push(self.workspace.new_column(&name, data_type.clone()));
            if inputs.iter().any(|input| self.states.contains(input.columns[position])) {
                self.states.insert(columns[position]);
            }
        }
        self.workspace.union(columns, inputs)
    }

    fn typed(&mut self, rows: Rows, types: &[DataType]) -> Rows {
        let known = &self.workspace.columns;
        let values =
            rows.columns.iter().zip(types).map(|(it, to)| cast((*it).into(), to.clone(), known));
        let values = values.collect();
        let (node, columns) = self.workspace.compute(rows.node, values);
        Rows::unordered(node, columns)
    }
}

fn distinct(Rows { node, columns, .. }: Rows) -> Rows {
    Rows::unordered(node.aggregate(columns.clone(), Vec::new()), columns)
}
