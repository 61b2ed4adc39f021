//! Operators that may have several inputs.

use super::check::malformed;
use super::{PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;
use crate::property::{Hashing, WorkerHave, WorkerNeed};

impl PlanBuilder {
    /// Joins two relations. The optimizer may swap the sides, and reorder inner joins.
    ///
    /// The right side may read [outer](Self::outer) columns of the left, as a lateral join does,
    /// unless the join is full or a right one.
    pub fn join(&mut self, left: Relation, right: Relation, mut join: Join) -> Result<Relation> {
        if join.algorithm.is_some() {
            return Err(malformed("only a rule can choose a join's algorithm".into()));
        }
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
            self.check_typed("join", filter, &DataType::Boolean, &self.readable(&both))?;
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
    /// A second row fails the query. The subquery may read [outer](Self::outer) columns of `input`.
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
        self.unite(branches, columns.clone()).map(|rows| (rows, columns))
    }

    pub(super) fn unite(
        &mut self,
        branches: Vec<(Relation, Vec<ColumnId>)>,
        columns: Vec<ColumnId>,
    ) -> Result<Relation> {
        let mut available = ColumnSet::default();
        self.add_new("union", &mut available, columns.iter().copied())?;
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
        Ok(self.push(Operator::Union(Union::new(columns, sources)), inputs, available))
    }

    /// Applies an operator of the host's to one input, or two. [`Self::extension_of`] takes any
    /// number, and checks that inputs which are meant to meet do.
    pub fn extension(
        &mut self,
        first: Relation,
        second: Option<Relation>,
        extension: Extension,
    ) -> Result<Relation> {
        self.as_declared([first].into_iter().chain(second).collect(), extension)
    }

    /// Applies an operator of the host's to any number of inputs, or to none if it is a
    /// [leaf](Extension::leaf).
    ///
    /// It refuses two inputs that are each [clustered](crate::property::Need::clustered), and
    /// co-partitioned ones whose keys differ in type. The rows of neither would meet.
    pub fn extension_of(
        &mut self,
        inputs: Vec<Relation>,
        extension: Extension,
    ) -> Result<Relation> {
        let name = &extension.name;
        if extension.clusters_apart() {
            return Err(malformed(format!(
                "{name} needs each of its inputs clustered, which does not bring their equal keys \
                 together; use `Need::co_partitioned`"
            )));
        }
        let placements = extension.needs.iter().filter_map(|need| match &need.workers {
            WorkerNeed::Hashed(Hashing { keys, function }) => {
                let types = keys.iter().map(|key| Some(&self.columns.get(*key)?.data_type));
                Some((function, types.collect::<Option<Vec<_>>>()?))
            }
            _ => None,
        });
        if Vec::from_iter(placements).windows(2).any(|pair| pair[0] != pair[1]) {
            return Err(malformed(format!(
                "{name} needs its inputs hashed by different functions or on keys of different \
                 types, so equal keys would not meet"
            )));
        }
        self.as_declared(inputs, extension)
    }

    pub(super) fn as_declared(
        &mut self,
        inputs: Vec<Relation>,
        extension: Extension,
    ) -> Result<Relation> {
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
        let mut available = inputs.first().map(|it| it.available.clone()).unwrap_or_default();
        self.check_columns(name, extension.passes_filters_on.iter().copied(), &available)?;
        let inputs: Vec<_> = inputs.iter().map(|input| input.node).collect();
        self.add_new(name, &mut available, extension.adds.iter().copied())?;
        self.check_columns(name, extension.sorts_by.iter().map(|key| key.column), &available)?;
        match (&extension.origin, inputs.is_empty()) {
            (None, false) | (Some(WorkerHave::Single | WorkerHave::Unknown), true) => {}
            (Some(WorkerHave::Hashed(Hashing { keys, function })), true)
                if !keys.is_empty() && function.buckets != Some(0) =>
            {
                self.check_columns(name, keys.iter().copied(), &available)?
            }
            (_, true) => {
                return Err(malformed(format!(
                    "{name} is a leaf, so its origin must be single, unknown or a hash on some keys"
                )));
            }
            (_, false) => return Err(malformed(format!("{name} has inputs, and so no origin"))),
        }
        Ok(self.push(Operator::Extension(extension), inputs, available))
    }
}
