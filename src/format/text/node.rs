//! What a node does, as a title and some lines of detail.

use std::sync::Arc;

use super::counted;
use super::expr::literal;
use crate::format::{Names, SCOPES, STEPS, word};
use crate::plan::*;

/// Only this many rows of a `values`, or sets of an `expand`, are shown.
const MAX_ROWS: usize = 8;

impl Names {
    /// A fragment in one line.
    pub fn fragment_title(&self, fragment: &Fragment) -> String {
        let (id, mut tasks) = (fragment.id, counted(fragment.tasks, "task"));
        if fragment.first_worker != 0 {
            tasks += &format!(" from worker {}", fragment.first_worker);
        }
        let output = match &fragment.output {
            Some(kind) => format!(", sends by {}", self.movement(kind)),
            None if id == 0 => String::new(),
            None => ", stored for shared scans".into(),
        };
        let held = if fragment.progress == Progress::Held { ", waited for" } else { "" };
        let placement = self.placement(&fragment.partitioning);
        format!("Fragment {id} [{placement}] on {tasks}{output}{held}")
    }

    /// A node in one line.
    pub fn title(&self, node: &PlanNode) -> String {
        self.operator(&node.operator)
    }

    /// An operator in one line: `final aggregate by a, b`.
    pub fn operator(&self, operator: &Operator) -> String {
        match operator {
            Operator::Scan(scan) => {
                let alias = if scan.alias == scan.table.name { "" } else { &scan.alias };
                let mode = match scan.mode {
                    ScanMode::Stored => "",
                    ScanMode::OneCopy => " (one copy)",
                    ScanMode::Share => " (a share of each copy)",
                };
                format!("scan {}{}{mode}", scan.table.name, clause("as", alias.into()))
            }
            Operator::SharedScan(scan) => format!("shared scan of fragment {}", scan.source),
            Operator::Values(values) => format!("values ({})", self.columns(&values.columns)),
            Operator::Filter(condition) => format!("filter {}", self.expr(condition)),
            Operator::Aggregate(Aggregate { step, keys, streaming, .. }) => {
                let (step, method) = (step_word(*step), if *streaming { "streaming " } else { "" });
                format!("{step}{method}aggregate{}", clause("by", self.columns(keys)))
            }
            Operator::Expand(expand) => {
                format!("expand to {}", counted(expand.sets.len(), "grouping set"))
            }
            Operator::Join(join) => self.join_title(join),
            Operator::Sort(order) => format!("sort by {}", self.order(order)),
            Operator::TopN(limit) => self.limit_title("top", limit),
            Operator::Limit(limit) => self.limit_title("limit", limit),
            Operator::Window(Window { partition, order, .. }) => {
                format!("window{}", self.window_keys(partition, order))
            }
            Operator::PartitionTopN(PartitionTopN { partition, order, count, hashed }) => {
                let method = if *hashed { "hashed " } else { "" };
                format!("{method}top {count} of each{}", self.window_keys(partition, order))
            }
            Operator::Union(union) if union.concatenates => "union all, in turn".into(),
            Operator::Union(_) => "union all".into(),
            Operator::Write(Write { target, order, .. }) => {
                let order = clause("order by", self.order(order));
                format!("write {} to {}{order}", target.format, target.path)
            }
            Operator::Commit(commit) => format!("commit {}", commit.target.path),
            Operator::Output(Output { columns, order, .. }) => {
                format!("output {}{}", self.named(columns), clause("order by", self.order(order)))
            }
            Operator::Exchange(Exchange { scope, kind, source }) => {
                let source = source.map_or_else(String::new, |id| format!(" from fragment {id}"));
                format!("{} {}{source}", word(&SCOPES, *scope), self.movement(kind))
            }
            Operator::Extension(extension) => format!("extension {}", extension.name),
            Operator::BuildFilter(BuildFilter { kind, keys, .. }) => {
                format!("build {} filter of {}", kind.name(), self.columns(keys))
            }
            Operator::RuntimeFilter(RuntimeFilter { keys, .. }) => {
                format!("runtime filter on {}", self.columns(keys))
            }
            Operator::Project(_) | Operator::SingleRow | Operator::Unnest(_) => {
                operator.name().replace('_', " ")
            }
        }
    }

    /// What the title leaves out, a line each. For an exchange or a sort, that is why it is there.
    pub fn details(&self, node: &PlanNode) -> Vec<String> {
        let mut lines = self.operator_details(&node.operator);
        if matches!(
            node.operator,
            Operator::Scan(_) | Operator::Exchange(Exchange { source: Some(_), .. })
        ) && !node.columns.is_empty()
        {
            lines.push(format!("columns: {}", self.columns(&node.columns)));
        }
        if let Some(gap) = &node.enforcement {
            lines.push(format!("need: {}", self.need(&gap.need)));
            lines.push(format!("have: {}", self.have(&gap.have)));
        }
        let rule = node.rule.as_ref().filter(|_| is_a_choice(&node.operator));
        lines.extend(rule.map(|rule| format!("rule: {rule}")));
        if let Some(Measurement { rows_per_task, .. }) = &node.measured
            && !rows_per_task.is_empty()
        {
            let counts: Vec<String> = rows_per_task.iter().map(u64::to_string).collect();
            lines.push(format!("rows per task: {}", counts.join(", ")));
        }
        lines
    }

    pub fn operator_details(&self, operator: &Operator) -> Vec<String> {
        let defined = |column: ColumnId, text: String| format!("{} := {text}", self.column(column));
        let condition = |label, filter: &Option<Expr>| -> Vec<String> {
            filter.iter().map(|filter| format!("{label}: {}", self.expr(filter))).collect()
        };
        match operator {
            Operator::Scan(scan) => condition("where", &scan.filter),
            Operator::SharedScan(SharedScan { columns, .. }) => {
                let renamed = columns.iter().filter(|(new, old)| new != old);
                renamed.map(|(new, old)| defined(*new, self.column(*old).into())).collect()
            }
            Operator::Values(Values { rows, .. }) => {
                first_few(rows.iter().map(|row| format!("({})", self.exprs(row))))
            }
            Operator::Project(computed) => {
                computed.iter().map(|(column, expr)| defined(*column, self.expr(expr))).collect()
            }
            Operator::Aggregate(Aggregate { step, calls, .. }) => {
                calls.iter().map(|call| self.aggregate_call(*step, call)).collect()
            }
            Operator::Expand(expand) => {
                first_few(expand.sets.iter().enumerate().map(|(id, set)| {
                    let held = expand.copies.iter().zip(set).filter(|(_, is_held)| **is_held);
                    let held: Vec<ColumnId> = held.map(|((copy, _), _)| *copy).collect();
                    format!("set {id}: ({})", self.columns(&held))
                }))
            }
            Operator::Join(join) => {
                let mut lines = condition("filter", &join.filter);
                lines.extend(join.mark.map(|mark| format!("mark: {}", self.column(mark))));
                lines.extend(join.filters_probe.then(|| "probe filter: bitmap".into()));
                lines
            }
            Operator::Window(window) => window
                .calls
                .iter()
                .map(|call| defined(call.output, self.window_call(call)))
                .collect(),
            Operator::Output(Output { need: Some(need), .. }) => {
                vec![format!("needs: {}", self.need(need))]
            }
            Operator::Union(Union { columns, sources, .. }) => {
                let definitions = columns.iter().enumerate().map(|(position, column)| {
                    let feeds = sources.iter().filter_map(|source| source.get(position).copied());
                    defined(*column, self.columns(&feeds.collect::<Vec<_>>()))
                });
                definitions.collect()
            }
            Operator::Unnest(Unnest { elements, .. }) => (elements.iter())
                .map(|(element, list)| defined(*element, format!("unnest({})", self.column(*list))))
                .collect(),
            Operator::Exchange(Exchange { kind: ExchangeKind::Range(ranges), .. }) => {
                let bound = |values: &Vec<Literal>| {
                    self.exprs(&Vec::from_iter(values.iter().cloned().map(Expr::from)))
                };
                vec![format!("bounds: {}", first_few(ranges.bounds.iter().map(bound)).join("; "))]
            }
            Operator::Write(write) => vec![format!("columns: {}", self.named(&write.columns))],
            Operator::Extension(extension @ Extension { needs, adds, .. }) => {
                let warning = extension.clusters_apart().then(|| {
                    "warning: its inputs are each clustered, and are not co-partitioned".into()
                });
                let needs = needs.iter().map(|need| format!("needs: {}", self.need(need)));
                let adds = (!adds.is_empty()).then(|| format!("adds: {}", self.columns(adds)));
                needs.chain(adds).chain(warning).collect()
            }
            _ => Vec::new(),
        }
    }

    fn join_title(&self, join: &Join) -> String {
        let sign = if join.nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
        let pairs = join
            .keys
            .iter()
            .map(|(left, right)| format!("{} {sign} {}", self.column(*left), self.column(*right)));
        let kind = match join {
            Join { kind: JoinKind::Inner, keys, filter: None, .. } if keys.is_empty() => "cross",
            _ => join.kind.name(),
        };
        let on = clause("on", pairs.collect::<Vec<_>>().join(" AND "));
        let method = join.algorithm.as_ref().map_or(String::new(), |it| format!(" {}", it.name));
        format!("{}{method} join{on}", kind.replace('_', " "))
    }

    fn limit_title(&self, name: &str, limit: &Limit) -> String {
        let count = limit.count.map_or("all".into(), |count| count.to_string());
        let offset =
            if limit.offset > 0 { format!(" offset {}", limit.offset) } else { String::new() };
        let order = clause("by", self.order(&limit.order));
        format!("{}{name} {count}{offset}{order}", step_word(limit.step))
    }

    fn window_keys(&self, partition: &[ColumnId], order: &[SortKey]) -> String {
        clause("partition by", self.columns(partition)) + &clause("order by", self.order(order))
    }

    fn aggregate_call(&self, step: Step, call: &AggregateCall) -> String {
        let finishes = matches!(step, Step::Single | Step::Final);
        let given = self.column(if finishes { call.output } else { call.state });
        if call.reads_state(step) {
            return format!("{given} := merge {}({})", call.function, self.column(call.state));
        }
        let arguments = self.arguments(&call.function, &call.args, call.distinct);
        let order = clause("ORDER BY", self.order(&call.order));
        let options = self.call_options(call.ignore_nulls, call.filter);
        format!("{given} := {}({arguments}{order}){options}", call.function)
    }

    fn window_call(&self, call: &WindowCall) -> String {
        let bound = |bound: &FrameBound| {
            let distance = |far: &Option<Literal>| far.as_ref().map_or("UNBOUNDED".into(), literal);
            match bound {
                FrameBound::Preceding(far) => format!("{} PRECEDING", distance(far)),
                FrameBound::CurrentRow => "CURRENT ROW".into(),
                FrameBound::Following(far) => format!("{} FOLLOWING", distance(far)),
            }
        };
        let frame = match &call.frame {
            Frame {
                start: FrameBound::Preceding(None), end: FrameBound::Following(None), ..
            } => String::new(),
            Frame { unit, start, end } => {
                let unit = format!("{unit:?}").to_uppercase();
                format!(" {unit} BETWEEN {} AND {}", bound(start), bound(end))
            }
        };
        let arguments = self.arguments(&call.function, &call.args, call.distinct);
        let options = self.call_options(call.ignore_nulls, call.filter);
        format!("{}({arguments}){options}{frame}", call.function)
    }

    fn arguments(&self, function: &str, args: &[Expr], distinct: bool) -> String {
        match (function, args) {
            ("count", []) => "*".into(),
            _ => format!("{}{}", if distinct { "DISTINCT " } else { "" }, self.exprs(args)),
        }
    }

    fn call_options(&self, ignore_nulls: bool, filter: Option<ColumnId>) -> String {
        let filter = filter.map(|filter| format!(" FILTER (WHERE {})", self.column(filter)));
        format!("{}{}", if ignore_nulls { " IGNORE NULLS" } else { "" }, filter.unwrap_or_default())
    }

    fn named(&self, columns: &[(Arc<str>, ColumnId)]) -> String {
        let named = columns.iter().map(|(name, id)| match self.column(*id) {
            own if own
                .strip_suffix(&**name)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.')) =>
            {
                own.into()
            }
            own => format!("{own} as {name}"),
        });
        named.collect::<Vec<String>>().join(", ")
    }
}

/// Whether rules compete to place it, so that the winner is worth naming.
fn is_a_choice(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, Exchange(_) | Sort(_) | Join(_) | Aggregate(_) | TopN(_) | Limit(_))
        || matches!(operator, Window(_) | PartitionTopN(_) | Union(_))
}

fn step_word(step: Step) -> String {
    if step == Step::Single { String::new() } else { format!("{} ", word(&STEPS, step)) }
}

/// The text after its keyword, or nothing if there is no text.
fn clause(keyword: &str, text: String) -> String {
    if text.is_empty() { text } else { format!(" {keyword} {text}") }
}

fn first_few(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let left_out = lines.len().saturating_sub(MAX_ROWS);
    lines.take(MAX_ROWS).chain((left_out > 0).then(|| format!("and {left_out} more"))).collect()
}
