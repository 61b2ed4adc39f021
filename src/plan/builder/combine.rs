//! Operators that may have several inputs.

use super::check::malformed;
use super::{PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;

impl PlanBuilder {
    /// Joins two relations. The optimizer may swap the sides, and reorder inner joins.
    pub fn join(&mut self, left: Relation, right: Relation, mut join: Join) -> Result<Relation> {
        for &(left_key, right_key) in &join.keys {
            self.check_columns("the left side of a join", [left_key], &left.available)?;
            let key_type = &self.columns[left_key].data_type;
            self.check_typed(
                "the right side of a join",
                &right_key.into(),
                key_type,
                &right.available,
            )?;
        }
        let mut both = left.available.clone();
        self.add_new("join", &mut both, right.available.iter())?;
        join.filter = Expr::all(join.filter);
        if let Some(filter) = &join.filter {
            self.check_typed("join", filter, &DataType::Boolean, &both)?;
        }
        if join.mark.is_some() != join.kind.has_mark() {
            return Err(malformed("a mark join, and no other, needs a mark column".into()));
        }
        if join.kind.is_null_aware() && (join.keys.is_empty() || join.nulls_equal) {
            return Err(malformed("a null-aware join needs keys that do not match on NULL".into()));
        }
        let mut available = match (join.kind.gives_left(), join.kind.gives_right()) {
            (true, true) => both,
            (true, false) => left.available,
            (false, _) => right.available,
        };
        self.add_new("join", &mut available, join.mark)?;
        Ok(self.push(Operator::Join(join), vec![left.node, right.node], available))
    }

    /// Adds the columns of a subquery's only row to every row of `input`, or NULL if it has none.
    pub fn scalar_subquery(&mut self, input: Relation, subquery: Relation) -> Result<Relation> {
        let row = self.push(Operator::SingleRow, vec![subquery.node], subquery.available);
        let order = input.order.clone();
        Ok(Relation { order, ..self.join(input, row, Join::new(JoinKind::Inner, Vec::new()))? })
    }

    /// Concatenates branches, each with the columns that it contributes. Gives the new columns.
    pub fn union_all(
        &mut self,
        branches: Vec<(Relation, Vec<ColumnId>)>,
    ) -> Result<(Relation, Vec<ColumnId>)> {
        let [(first, first_sources), _, ..] = branches.as_slice() else {
            return branches
                .into_iter()
                .next()
                .ok_or_else(|| malformed("a union needs a branch".into()));
        };
        self.check_columns("union", first_sources.iter().copied(), &first.available)?;
        let columns: Vec<ColumnId> = first_sources
            .iter()
            .map(|&source| {
                self.columns.add(Column { qualifier: None, ..self.columns[source].clone() })
            })
            .collect();
        for (branch, sources) in &branches {
            if sources.len() != columns.len() {
                return Err(malformed(format!(
                    "each branch of the union needs {} columns",
                    columns.len()
                )));
            }
            for (&source, &column) in sources.iter().zip(&columns) {
                self.check_typed(
                    "union",
                    &source.into(),
                    &self.columns[column].data_type,
                    &branch.available,
                )?;
            }
        }
        let (inputs, sources) =
            branches.into_iter().map(|(branch, sources)| (branch.node, sources)).unzip();
        let union = Operator::Union(Union::new(columns.clone(), sources));
        Ok((self.push(union, inputs, columns.iter().copied().collect()), columns))
    }

    /// Applies an operator of the host's to one input, or two.
    pub fn extension(
        &mut self,
        first: Relation,
        second: Option<Relation>,
        extension: Extension,
    ) -> Result<Relation> {
        let inputs: Vec<&Relation> = [&first].into_iter().chain(&second).collect();
        let name = &*extension.name;
        if extension.needs.len() != inputs.len() {
            return Err(malformed(format!("{name} must declare one need per input")));
        }
        if ![extension.row_factor, extension.nanos_per_row]
            .iter()
            .all(|x| x.is_finite() && *x >= 0.0)
        {
            return Err(malformed(format!(
                "{name} needs a finite row factor and cost, at least 0"
            )));
        }
        let mut readable = ColumnSet::default();
        for (input, need) in inputs.iter().zip(&extension.needs) {
            self.check_need(name, need, input)?;
            readable.add_all(&input.available);
        }
        self.check_columns(name, extension.reads.iter().copied(), &readable)?;
        let inputs = inputs.iter().map(|input| input.node).collect();
        let mut available = first.available;
        self.add_new(name, &mut available, extension.adds.iter().copied())?;
        self.check_columns(name, extension.sorts_by.iter().map(|key| key.column), &available)?;
        Ok(self.push(Operator::Extension(extension), inputs, available))
    }
}
