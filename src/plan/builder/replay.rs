//! Builds a plan again from its operators, to rewrite it or to check one that was stored.

use super::check::malformed;
use super::{PlanBuilder, Relation};
use crate::Result;
use crate::error::At;
use crate::plan::*;

impl LogicalPlan {
    /// Builds the plan again from its leaves up, with `change` to make each operator but the output.
    ///
    /// That gets the operator and its new inputs. It can keep the operator with
    /// [`PlanBuilder::add`], or build anything that gives the columns that are read above. Columns
    /// keep their ids, and a label goes to whatever takes its operator's place.
    ///
    /// ```
    /// # use exchequer::plan::*;
    /// # fn sampled(query: &LogicalPlan) -> exchequer::Result<LogicalPlan> {
    /// query.rewrite(|builder, operator, inputs| {
    ///     let is_scan = matches!(operator, Operator::Scan(_));
    ///     let rows = builder.add(operator, inputs)?;
    ///     if is_scan { builder.limit(rows, 0, Some(1000)) } else { Ok(rows) }
    /// })
    /// # }
    /// ```
    pub fn rewrite(
        &self,
        mut change: impl FnMut(&mut PlanBuilder, Operator, Vec<Relation>) -> Result<Relation>,
    ) -> Result<Self> {
        let mut builder = PlanBuilder { columns: self.columns.clone(), ..PlanBuilder::default() };
        // `change` may share subplans of its own, which moves those that follow.
        let mut sources = Vec::new();
        for (position, shared) in self.shared.iter().enumerate() {
            let place = format!("shared subplan {position}");
            let (rows, output) = builder.replay(shared, &sources, &mut change).at(&place)?;
            builder
                .share(rows, &Vec::from_iter(output.columns.iter().map(|it| it.1)))
                .at(&place)?;
            sources.push(builder.shared.len() - 1);
        }
        let (rows, output) = builder.replay(self, &sources, &mut change)?;
        let mut read = Vec::new();
        Operator::Output(output.clone()).for_each_read(&mut |column| read.push(column));
        builder.check_columns("output", read, &rows.available)?;
        output.need.iter().try_for_each(|need| builder.check_need("output", need, &rows))?;
        if output.need.is_some() && !output.order.is_empty() {
            return Err(malformed("a partitioned output takes its order from its need".into()));
        }
        builder.finish(rows.node, output.clone())
    }
}

impl PlanBuilder {
    /// Adds an operator of a logical plan over these inputs, with the checks of the other methods.
    ///
    /// Its columns must be this builder's, as they are in [`LogicalPlan::rewrite`]. Those that an
    /// expression reads, and no input gives, are taken to be [outer](Self::outer).
    pub fn add(&mut self, mut operator: Operator, inputs: Vec<Relation>) -> Result<Relation> {
        let name = operator.name();
        let mut is_known = true;
        operator.rename(&mut |column| {
            is_known &= self.columns.get(column).is_some();
            column
        });
        if !is_known {
            return Err(malformed(format!("{name} names a column of another plan")));
        }
        let (mut given, mut read) = (ColumnSet::default(), ColumnSet::default());
        inputs.iter().for_each(|input| given.add_all(&input.available));
        operator.for_each_defined(&mut |column| _ = given.insert(column));
        for expr in operator.expressions() {
            expr.for_each_column(&mut |column| _ = read.insert(column));
        }
        self.outer.extend(read.iter().filter(|column| !given.contains(*column)));
        let miscounted = |_| malformed(format!("{name} has the wrong number of inputs"));
        match operator {
            Operator::Extension(extension) => self.as_declared(inputs, extension),
            Operator::Join(join) if !join.filters_probe => {
                let [left, right] = inputs.try_into().map_err(miscounted)?;
                self.join(left, right, join)
            }
            Operator::Union(Union { columns, sources, concatenates: false }) => {
                if inputs.len() < 2 || inputs.len() != sources.len() {
                    return Err(miscounted(inputs));
                }
                self.unite(inputs.into_iter().zip(sources).collect(), columns)
            }
            Operator::Scan(_) | Operator::SharedScan(_) | Operator::Values(_) => {
                let [] = inputs.try_into().map_err(miscounted)?;
                self.add_leaf(operator)
            }
            Operator::Join(_) | Operator::Union(_) => Err(not_logical(name)),
            _ => {
                let [input] = inputs.try_into().map_err(miscounted)?;
                self.add_unary(operator, input)
            }
        }
    }

    fn add_leaf(&mut self, operator: Operator) -> Result<Relation> {
        let (name, mut available) = (operator.name(), ColumnSet::default());
        match &operator {
            Operator::Values(Values { columns, rows }) => {
                return self.values(columns.clone(), rows.clone());
            }
            Operator::Scan(Scan { table, columns, filter, mode: ScanMode::Stored, .. }) => {
                table.check_fields()?;
                self.add_new(name, &mut available, columns.iter().map(|pair| pair.0))?;
                for &(column, position) in columns {
                    let stored = table.columns.get(position).ok_or_else(|| {
                        malformed(format!("table `{}` has no column {position}", table.name))
                    })?;
                    self.check_typed(name, &column.into(), &stored.data_type, &available)?;
                }
                if let Some(filter) = filter {
                    self.check_typed(name, filter, &DataType::Boolean, &self.readable(&available))?;
                }
            }
            Operator::SharedScan(SharedScan { source, columns }) => {
                let root = self.shared.get(*source).map(|root| &self.nodes[*root].operator);
                let stored = root.ok_or_else(|| no_source(*source))?.output_columns([]);
                self.add_new(name, &mut available, columns.iter().map(|pair| pair.0))?;
                for &(own, source) in columns {
                    self.check_typed(name, &source.into(), &self.columns[own].data_type, &stored)?;
                }
            }
            _ => return Err(not_logical(name)),
        }
        Ok(self.push(operator, Vec::new(), available))
    }

    fn add_unary(&mut self, operator: Operator, input: Relation) -> Result<Relation> {
        let (name, readable) = (operator.name(), self.readable(&input.available));
        let check = |column: ColumnId, value: &Expr| {
            self.check_typed(name, value, &self.columns[column].data_type, &readable)
        };
        match operator {
            Operator::Aggregate(Aggregate {
                step: Step::Single,
                keys,
                calls,
                streaming: false,
            }) => {
                return self.aggregate(input, &keys, calls);
            }
            Operator::Window(Window { partition, order, calls }) => {
                return self.window(input, partition, order, calls);
            }
            Operator::Filter(ref condition) => {
                self.check_typed(name, condition, &DataType::Boolean, &readable)?;
                return self.extend(input, operator);
            }
            Operator::Project(ref computed) => {
                computed.iter().try_for_each(|(column, value)| check(*column, value))?;
                return self.extend(input, operator);
            }
            Operator::Expand(Expand { ref copies, ref sets, set_id, present }) => {
                copies.iter().try_for_each(|(copy, key)| check(*copy, &(*key).into()))?;
                check(set_id, &0.into())?;
                present.map_or(Ok(()), |present| check(present, &true.into()))?;
                if sets.is_empty() || sets.iter().any(|set| set.len() != copies.len()) {
                    return Err(malformed(format!("expand needs sets of {} flags", copies.len())));
                }
            }
            Operator::Limit(Limit { step: Step::Single, .. })
            | Operator::TopN(Limit { step: Step::Single, count: Some(_), .. })
            | Operator::SingleRow
            | Operator::Unnest(_)
            | Operator::Write(_)
            | Operator::Commit(_) => {}
            _ => return Err(not_logical(name)),
        }
        let mut read = Vec::new();
        operator.for_each_read(&mut |column| read.push(column));
        self.check_columns(name, read, &input.available)?;
        let available = if operator.passes(0) { input.available } else { ColumnSet::default() };
        self.extend(Relation { available, order: Vec::new(), ..input }, operator)
    }

    /// Builds all below the output of a plan or of a shared subplan.
    fn replay<'p>(
        &mut self,
        plan: &'p LogicalPlan,
        sources: &[usize],
        change: &mut impl FnMut(&mut Self, Operator, Vec<Relation>) -> Result<Relation>,
    ) -> Result<(Relation, &'p Output)> {
        let mut built: Vec<Option<Relation>> = Vec::new();
        for (position, LogicalNode { operator, inputs }) in plan.nodes.iter().enumerate() {
            let place = format_args!("node {position}");
            let take = |input: &usize| {
                let fault = || format!("its input {input} is no earlier node, or is read twice");
                built.get_mut(*input).and_then(Option::take).ok_or_else(|| malformed(fault()))
            };
            let mut inputs = inputs.iter().map(take).collect::<Result<Vec<_>>>().at(place)?;
            if let (Operator::Output(output), 1) = (operator, inputs.len())
                && position + 1 == plan.nodes.len()
            {
                return Ok((inputs.remove(0), output));
            }
            let mut operator = operator.clone();
            if let Operator::SharedScan(SharedScan { source, .. }) = &mut operator {
                *source = *sources.get(*source).ok_or_else(|| no_source(*source)).at(place)?;
            }
            let rows = change(self, operator, inputs).at(place)?;
            if let Some(label) = plan.label(position) {
                self.label(&rows, label);
            }
            built.push(Some(rows));
        }
        Err(malformed("the last node must be an output of one input".into()))
    }
}

fn not_logical(name: &str) -> crate::Error {
    malformed(format!("such a `{name}` cannot stand inside a logical plan"))
}

fn no_source(source: usize) -> crate::Error {
    malformed(format!("no shared subplan {source} comes before it"))
}
