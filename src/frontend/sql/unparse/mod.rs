//! Subplans as SQL, for an estimator that reads queries or runs them.
//!
//! Scans, filters and inner joins share one `SELECT`, which is the form that learned estimators
//! take. Any other operator closes the block below it into a derived table.

mod block;
mod join;
mod scalar;

use std::collections::{BTreeMap, HashSet};

use self::block::Block;
use self::scalar::{call, identifier, order_by, over};
use crate::host::Subplan;
use crate::plan::*;
use crate::stack::descend;

/// A query that gives as many rows as the subplan, unless it holds something that SQL cannot spell.
pub(crate) fn unparse(subplan: &Subplan) -> Option<String> {
    let mut writer = Writer {
        columns: subplan.columns(),
        aliases: HashSet::new(),
        shared: BTreeMap::new(),
        with: Vec::new(),
    };
    let block = writer.block(subplan, &ColumnSet::default())?;
    let (query, _) = block.select(block.columns.clone(), "", writer.columns);
    Some(if writer.with.is_empty() {
        query
    } else {
        format!("WITH {} {query}", writer.with.join(", "))
    })
}

/// Columns, each with its SQL.
type Values = Vec<(ColumnId, String)>;

struct Writer<'a> {
    columns: &'a Columns,
    aliases: HashSet<String>,
    /// By source, the name of its `WITH` query, and those of its columns.
    shared: BTreeMap<usize, (String, Values)>,
    with: Vec<String>,
}

impl Writer<'_> {
    /// Projections and windows that give none of the `wanted` columns are left out.
    fn block(&mut self, subplan: &Subplan, wanted: &ColumnSet) -> Option<Block> {
        let mut operator = subplan.operator();
        match &mut operator {
            Operator::Project(computed) => computed.retain(|(id, _)| wanted.contains(*id)),
            Operator::Window(window) => window.calls.retain(|call| wanted.contains(call.output)),
            // Its partial steps are left out, so it reads their arguments.
            Operator::Aggregate(aggregate) if aggregate.step == Step::Final => {
                aggregate.step = Step::Single
            }
            _ => {}
        }
        let mut below = wanted.clone();
        operator.for_each_read(&mut |column| _ = below.insert(column));
        let inputs = subplan.inputs();
        let inputs = inputs.iter().map(|input| descend(|| self.block(input, &below)));
        let mut inputs = inputs.collect::<Option<Vec<_>>>()?;
        match &operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::SharedScan(scan) => self.shared_scan(scan, subplan),
            Operator::Values(values) => self.values(&values.columns, &values.rows),
            Operator::Union(union) => self.union(union, inputs),
            Operator::Join(join) => self.join(join, inputs.try_into().ok()?),
            unary => self.unary(unary, inputs.pop()?),
        }
    }

    fn unary(&mut self, operator: &Operator, mut input: Block) -> Option<Block> {
        let (mut values, columns) = (input.columns.clone(), self.columns);
        let mut tail = String::new();
        match operator {
            Operator::Filter(condition) => {
                return input.restrict(condition, columns).map(|()| input);
            }
            Operator::Project(computed) => {
                for (id, value) in computed {
                    values.push((*id, input.expr(value, columns)?));
                }
            }
            Operator::Window(window) => {
                for it in &window.calls {
                    let text = call(
                        &it.function,
                        &it.args,
                        (it.distinct, it.ignore_nulls),
                        &[],
                        it.filter,
                        &input,
                        columns,
                    )?;
                    values.push((
                        it.output,
                        format!("{text} {}", over(window, &it.frame, &input, columns)?),
                    ));
                }
            }
            Operator::Aggregate(Aggregate { step: Step::Single, keys, calls, .. }) => {
                values = keys
                    .iter()
                    .map(|key| Some((*key, input.column(*key)?.into())))
                    .collect::<Option<_>>()?;
                if !keys.is_empty() {
                    let keys = Vec::from_iter(values.iter().map(|(_, key)| &**key));
                    tail = format!(" GROUP BY {}", keys.join(", "));
                } else if calls.is_empty() {
                    return Some(self.derived(("SELECT 1 AS one".into(), Vec::new())));
                }
                for it in calls {
                    let text = call(
                        &it.function,
                        &it.args,
                        (it.distinct, it.ignore_nulls),
                        &it.order,
                        it.filter,
                        &input,
                        columns,
                    )?;
                    values.push((it.output, text));
                }
            }
            Operator::Limit(limit) | Operator::TopN(limit)
                if matches!(limit.step, Step::Single | Step::Final) =>
            {
                tail = order_by(&limit.order, &input)?;
                tail.extend(limit.count.map(|count| format!(" LIMIT {count}")));
                tail.extend((limit.offset > 0).then(|| format!(" OFFSET {}", limit.offset)));
            }
            Operator::Unnest(unnest) if !unnest.keep_nulls => {
                for (element, list) in &unnest.elements {
                    values.push((*element, format!("unnest({})", input.column(*list)?)));
                }
            }
            Operator::Expand(expand) => return self.expand(expand, input),
            Operator::SingleRow => {
                let (one, input) = (self.alias("one"), self.closed(input));
                let from =
                    format!("(SELECT 1 AS one) AS {one} LEFT JOIN {} ON TRUE", input.from[0]);
                return Some(self.closed(Block { from: vec![from], ..input }));
            }
            // Partial steps only spare work to the steps above them.
            Operator::Aggregate(_)
            | Operator::Limit(_)
            | Operator::TopN(_)
            | Operator::PartitionTopN(_) => {}
            _ => return None,
        }
        let is_idle = tail.is_empty() && values == input.columns;
        Some(if is_idle { input } else { self.derived(input.select(values, &tail, columns)) })
    }

    fn scan(&mut self, scan: &Scan) -> Option<Block> {
        let (table, alias) = (identifier(&scan.table.name), self.alias(&scan.alias));
        let name =
            |position: usize| format!("{alias}.{}", identifier(&scan.table.columns[position].name));
        let columns = scan.columns.iter().map(|(id, position)| (*id, name(*position))).collect();
        let from = if table == alias { table } else { format!("{table} AS {alias}") };
        let mut block = Block { from: vec![from], conditions: Vec::new(), columns };
        scan.filter.iter().try_for_each(|filter| block.restrict(filter, self.columns))?;
        Some(block)
    }

    fn shared_scan(&mut self, scan: &SharedScan, reader: &Subplan) -> Option<Block> {
        if !self.shared.contains_key(&scan.source) {
            // Other readers may want other columns.
            let all = self.columns.iter().map(|(id, _)| id).collect();
            let body = descend(|| self.block(&reader.shared(scan.source), &all))?;
            let (query, names) = body.select(body.columns.clone(), "", self.columns);
            let name = self.alias(&format!("shared_subplan_{}", self.with.len() + 1));
            self.with.push(format!("{name} AS ({query})"));
            self.shared.insert(scan.source, (name, names));
        }
        let (alias, (table, names)) = (self.alias("shared"), &self.shared[&scan.source]);
        let columns = scan.columns.iter().filter_map(|(own, held)| {
            names
                .iter()
                .find(|(id, _)| id == held)
                .map(|(_, name)| (*own, format!("{alias}.{name}")))
        });
        Some(Block {
            from: vec![format!("{table} AS {alias}")],
            conditions: Vec::new(),
            columns: columns.collect(),
        })
    }

    fn values(&mut self, ids: &[ColumnId], rows: &[Vec<Expr>]) -> Option<Block> {
        let (columns, nothing) = (self.columns, Block::default());
        let nulls = Vec::from_iter(
            ids.iter().map(|id| Literal::null(columns[*id].data_type.clone()).into()),
        );
        let select = |row: &Vec<Expr>, tail| {
            let values =
                ids.iter().zip(row).map(|(id, it)| Some((*id, nothing.expr(it, columns)?)));
            Some(nothing.select(values.collect::<Option<_>>()?, tail, columns))
        };
        match rows.is_empty() {
            true => Some(self.derived(select(&nulls, " WHERE FALSE")?)),
            false => self.united(rows.iter().map(|row| select(row, "")).collect::<Option<_>>()?),
        }
    }

    fn union(&mut self, union: &Union, inputs: Vec<Block>) -> Option<Block> {
        let branches = inputs.iter().zip(&union.sources).map(|(input, sources)| {
            let values = union.columns.iter().zip(sources);
            let values = values.map(|(id, source)| Some((*id, input.column(*source)?.into())));
            Some(input.select(values.collect::<Option<_>>()?, "", self.columns))
        });
        self.united(branches.collect::<Option<_>>()?)
    }

    fn united(&mut self, branches: Vec<(String, Values)>) -> Option<Block> {
        let (queries, mut names): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        Some(self.derived((queries.join(" UNION ALL "), names.pop()?)))
    }

    /// Each row meets each set. A set without keys has a row even if there is no input.
    fn expand(&mut self, expand: &Expand, input: Block) -> Option<Block> {
        let numbers = (0..expand.sets.len() as i32).map(|set| vec![set.into()]);
        let sets = self.values(&[expand.set_id], &Vec::from_iter(numbers))?;
        let mut marked = input.columns.clone();
        marked.extend(expand.present.map(|present| (present, "TRUE".into())));
        let input = self.derived(input.select(marked, "", self.columns));
        let set = sets.column(expand.set_id)?;
        let is_in = |holds: &dyn Fn(&[bool]) -> bool| {
            let numbers = (0..).zip(&expand.sets).filter(|(_, keys)| holds(keys));
            let numbers = Vec::from_iter(numbers.map(|(number, _): (i32, _)| number.to_string()));
            if numbers.is_empty() {
                "FALSE".into()
            } else {
                format!("{set} IN ({})", numbers.join(", "))
            }
        };
        let mut values = [&sets.columns[..], &input.columns].concat();
        for (key, (copy, source)) in expand.copies.iter().enumerate() {
            let (holds, source) = (is_in(&|keys| keys[key]), input.column(*source)?);
            values.push((*copy, format!("CASE WHEN {holds} THEN {source} END")));
        }
        let (sets, rows) = (&sets.from[0], &input.from[0]);
        let mut block = Block { from: vec![sets.clone(), rows.clone()], ..Block::default() };
        if let Some(present) = expand.present {
            let has_no_key = is_in(&|keys| !keys.contains(&true));
            block.from = vec![format!("{sets} LEFT JOIN {rows} ON TRUE")];
            block.conditions.push(format!("({} OR {has_no_key})", input.column(present)?));
        }
        Some(self.derived(block.select(values, "", self.columns)))
    }

    /// The same rows, as one table with no condition.
    fn closed(&mut self, block: Block) -> Block {
        self.derived(block.select(block.columns.clone(), "", self.columns))
    }

    fn derived(&mut self, (query, names): (String, Values)) -> Block {
        let alias = self.alias("t");
        let columns = names.into_iter().map(|(id, name)| (id, format!("{alias}.{name}"))).collect();
        Block { from: vec![format!("({query}) AS {alias}")], conditions: Vec::new(), columns }
    }

    /// No two tables of the query share an alias, so none hides another from a subquery.
    fn alias(&mut self, wish: &str) -> String {
        block::unused_name(wish, &mut self.aliases)
    }
}
