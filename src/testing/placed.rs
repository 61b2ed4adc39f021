//! Distributed plans written by hand, one operator per call, over tables written as text.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::tree::{cut, node};
use crate::catalog::{Layout, StoredOrder, Table, TableColumn};
use crate::plan::*;
use crate::property::{HashFunction, Hashing};

/// A plan under construction.
#[derive(Clone)]
pub(crate) struct Draft {
    cluster: Cluster,
    columns: Rc<RefCell<Columns>>,
}

/// A node and all below it, as one [tree](super::tree).
#[derive(Clone)]
pub(crate) struct Placed {
    draft: Draft,
    pub node: PlanNode,
    /// The calls of the last aggregate below.
    calls: Vec<AggregateCall>,
}

impl Draft {
    pub fn new(workers: u32, streams: u32) -> Self {
        Self { cluster: Cluster { workers, streams }, columns: Rc::default() }
    }

    /// Scans a table such as `t(a, b, x:DOUBLE) key(a) hash(b) buckets(8) sorted(a)`. Its layout may
    /// also be `single()` or `replicated()`.
    pub fn scan(&self, text: &str) -> Placed {
        let mut parts = text.split_terminator(')').map(|part| part.trim().split_once('(').unwrap());
        let (name, declared) = parts.next().unwrap();
        let stored = words(declared).map(|word| {
            let (name, data_type) = word.split_once(':').unwrap_or((word, "BIGINT"));
            TableColumn::new(name, data_type.parse().unwrap())
        });
        let mut table = Table::new(name, stored.collect());
        for (part, list) in parts {
            let position =
                |name: &str| table.columns.iter().position(|own| *own.name == *name).unwrap();
            let positions = || words(list).map(position);
            match (part, &mut table.layout) {
                ("key", _) => table.primary_key = positions().collect(),
                ("hash", layout) => {
                    *layout = Layout::Hash(positions().collect(), HashFunction::default())
                }
                ("buckets", Layout::Hash(_, function)) => function.buckets = list.parse().ok(),
                ("single", layout) => *layout = Layout::Single,
                ("replicated", layout) => *layout = Layout::Replicated,
                ("sorted", _) => {
                    let ascending =
                        |column| StoredOrder { column, descending: false, nulls_first: false };
                    table.sorted_by = positions().map(ascending).collect();
                }
                _ => panic!("a table has no `{part}`"),
            }
        }
        table.primary_key.iter().for_each(|key| table.columns[*key].nullable = false);
        let ids = table.columns.iter().map(|stored| {
            self.columns.borrow_mut().add(Column {
                name: stored.name.clone(),
                qualifier: Some(table.name.clone()),
                data_type: stored.data_type.clone(),
            })
        });
        let ids: Vec<ColumnId> = ids.collect();
        let columns = ids.iter().copied().zip(0..).collect();
        let scan = Scan {
            table: Arc::new(table),
            alias: name.into(),
            columns,
            filter: None,
            mode: ScanMode::Stored,
        };
        self.leaf(Operator::Scan(scan), ids)
    }

    /// One column of constant rows.
    pub fn values(&self, name: &str, cells: &[i64]) -> Placed {
        let columns = vec![self.column(name, DataType::BigInt)];
        let rows = cells.iter().map(|cell| vec![Expr::from(*cell)]).collect();
        self.leaf(Operator::Values(Values { columns: columns.clone(), rows }), columns)
    }

    pub fn column(&self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.borrow_mut().add_computed(name, data_type)
    }

    fn leaf(&self, operator: Operator, columns: Vec<ColumnId>) -> Placed {
        Placed { draft: self.clone(), node: node(operator, Vec::new(), columns), calls: Vec::new() }
    }
}

impl Placed {
    /// The last column of this name that the node gives.
    pub fn id(&self, name: &str) -> ColumnId {
        let columns = self.draft.columns.borrow();
        let found = self.node.columns.iter().rev().find(|id| *columns[**id].name == *name);
        *found.unwrap_or_else(|| panic!("no column `{name}`"))
    }

    pub fn ids(&self, names: &str) -> Vec<ColumnId> {
        words(names).map(|name| self.id(name)).collect()
    }

    /// An order such as `a, -b`, where a minus means descending.
    pub fn order(&self, names: &str) -> Vec<SortKey> {
        let key = |name: &str| match name.strip_prefix('-') {
            Some(name) => SortKey::descending(self.id(name)),
            None => SortKey::ascending(self.id(name)),
        };
        words(names).map(key).collect()
    }

    /// Puts an operator on top, which gives its input's columns and `added`.
    pub fn then(mut self, operator: Operator, added: &[ColumnId]) -> Self {
        let columns = [&self.node.columns, added].concat();
        self.node = node(operator, vec![self.node], columns);
        self
    }

    /// Changes the topmost operator.
    pub fn edit(mut self, change: impl FnOnce(&mut Operator)) -> Self {
        change(&mut self.node.operator);
        self
    }

    /// Prunes the topmost node's columns.
    pub fn keep(mut self, names: &str) -> Self {
        self.node.columns = self.ids(names);
        self
    }

    /// A remote exchange such as `gather`, `hash a, b` or `merge -a`.
    pub fn remote(self, kind: &str) -> Self {
        self.exchange(Scope::Remote, kind)
    }

    pub fn local(self, kind: &str) -> Self {
        self.exchange(Scope::Local, kind)
    }

    /// A remote hash, then a local one.
    pub fn shuffle(self, keys: &str) -> Self {
        self.remote(&format!("hash {keys}")).local(&format!("hash {keys}"))
    }

    fn exchange(self, scope: Scope, kind: &str) -> Self {
        let kind = match kind.split_once(' ').unwrap_or((kind, "")) {
            ("hash", keys) => ExchangeKind::Hash(Hashing {
                keys: self.ids(keys),
                function: HashFunction::default(),
            }),
            ("merge", order) => ExchangeKind::Merge(self.order(order)),
            ("gather", _) => ExchangeKind::Gather,
            ("broadcast", _) => ExchangeKind::Broadcast,
            ("round_robin", _) => ExchangeKind::RoundRobin,
            _ => panic!("no exchange `{kind}`"),
        };
        self.then(Operator::Exchange(Exchange { scope, kind, source: None }), &[])
    }

    /// A reader of this subplan. Readers of equal subplans share one fragment.
    pub fn shared(&self, suffix: &str) -> Self {
        let renamed = self.node.columns.iter().map(|old| {
            let Column { name, data_type, .. } = self.draft.columns.borrow()[*old].clone();
            (self.draft.column(&format!("{name}{suffix}"), data_type), *old)
        });
        let columns: Vec<_> = renamed.collect();
        let given = columns.iter().map(|(new, _)| *new).collect();
        let scan = Operator::SharedScan(SharedScan { source: 0, columns });
        Self { node: node(scan, vec![self.node.clone()], given), ..self.clone() }
    }

    /// A column, a whole number, `random`, or one of `a = b`, `a < b`, `a + b` and `a coalesce b`.
    pub fn expr(&self, text: &str) -> Expr {
        let call = |function: &str, args, volatile| Expr::Call {
            function: function.into(),
            args,
            data_type: DataType::BigInt,
            volatile,
        };
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["random"] => call("random", Vec::new(), true),
            [atom] => atom.parse::<i64>().map_or_else(|_| self.id(atom).into(), Expr::from),
            [left, "=", right] => self.expr(left).compare(Comparison::Equal, self.expr(right)),
            [left, "<", right] => self.expr(left).compare(Comparison::Less, self.expr(right)),
            [left, function, right] => {
                call(function, vec![self.expr(left), self.expr(right)], false)
            }
            _ => panic!("no expression `{text}`"),
        }
    }

    pub fn filter(self, condition: &str) -> Self {
        let condition = self.expr(condition);
        self.then(Operator::Filter(condition), &[])
    }

    pub fn project(self, name: &str, expr: &str) -> Self {
        let expr = self.expr(expr);
        let data_type = expr.data_type(&self.draft.columns.borrow());
        let column = self.draft.column(name, data_type);
        self.then(Operator::Project(vec![(column, expr)]), &[column])
    }

    pub fn sort(self, order: &str) -> Self {
        let order = self.order(order);
        self.then(Operator::Sort(order), &[])
    }

    /// A first step, with calls such as `sum a, count`. Each result is named after its function.
    pub fn aggregate(mut self, step: Step, keys: &str, calls: &str) -> Self {
        let call = |text: &str| {
            let (function, argument) = text.split_once(' ').unwrap_or((text, ""));
            AggregateCall::new(
                function,
                self.ids(argument).into_iter().map(Expr::from).collect(),
                self.draft.column(function, DataType::State),
                self.draft.column(function, DataType::BigInt),
            )
        };
        self.calls = words(calls).map(call).collect();
        self.merge(step, keys)
    }

    /// A single step that counts the rows of each group.
    pub fn group(self, keys: &str) -> Self {
        self.aggregate(Step::Single, keys, "count")
    }

    /// Another step with the calls of the one below.
    pub fn merge(mut self, step: Step, keys: &str) -> Self {
        let (keys, calls) = (self.ids(keys), self.calls.clone());
        let finishes = matches!(step, Step::Single | Step::Final);
        let results = calls.iter().map(|call| if finishes { call.output } else { call.state });
        let columns = keys.iter().copied().chain(results).collect();
        let aggregate = Aggregate { step, keys, calls, streaming: false };
        self.node = node(Operator::Aggregate(aggregate), vec![self.node], columns);
        self
    }

    /// `ROLLUP` of one key, or with `total` false the sets `(key)` and `(key)`. The copy is `copy`.
    pub fn expand(self, key: &str, total: bool) -> Self {
        let copy = self.draft.column("copy", DataType::BigInt);
        let set_id = self.draft.column("set", DataType::Int);
        let present = total.then(|| self.draft.column("present", DataType::Boolean));
        let sets = vec![vec![true], vec![!total]];
        let expand = Expand { copies: vec![(copy, self.id(key))], sets, set_id, present };
        self.then(
            Operator::Expand(expand),
            &[copy, set_id].into_iter().chain(present).collect::<Vec<_>>(),
        )
    }

    /// A join on keys such as `a = x, b = y`.
    pub fn join(mut self, kind: JoinKind, right: Self, keys: &str) -> Self {
        let pairs = words(keys).map(|pair| pair.split_once(" = ").unwrap());
        let mut join = Join::new(kind, pairs.map(|(a, b)| (self.id(a), right.id(b))).collect());
        join.mark = kind.has_mark().then(|| self.draft.column("mark", DataType::Boolean));
        let left_columns = self.node.columns.iter().filter(|_| kind.gives_left());
        let right_columns = right.node.columns.iter().filter(|_| kind.gives_right());
        let columns = left_columns.chain(right_columns).copied().chain(join.mark).collect();
        self.node = node(Operator::Join(join), vec![self.node, right.node], columns);
        self.calls.extend(right.calls);
        self
    }

    /// A union by position, whose columns have the first branch's names.
    pub fn union(mut self, other: Self) -> Self {
        let columns = self.node.columns.iter().map(|&id| {
            let Column { name, data_type, .. } = self.draft.columns.borrow()[id].clone();
            // Reusing a state's id lets the step above find it.
            if data_type == DataType::State { id } else { self.draft.column(&name, data_type) }
        });
        let columns: Vec<ColumnId> = columns.collect();
        let sources = vec![self.node.columns.clone(), other.node.columns.clone()];
        let union = Operator::Union(Union::new(columns.clone(), sources));
        self.node = node(union, vec![self.node, other.node], columns);
        self
    }

    pub fn top(self, step: Step, order: &str, offset: u64, count: u64) -> Self {
        let limit = Limit { step, order: self.order(order), offset, count: Some(count) };
        self.then(Operator::TopN(limit), &[])
    }

    pub fn limit(self, step: Step, order: &str, offset: u64, count: u64) -> Self {
        let limit = Limit { step, order: self.order(order), offset, count: Some(count) };
        self.then(Operator::Limit(limit), &[])
    }

    /// A window with one call, whose result is named after its function.
    pub fn window(self, function: &str, partition: &str, order: &str) -> Self {
        let output = self.draft.column(function, DataType::BigInt);
        let calls = vec![WindowCall::new(function, Vec::new(), output)];
        let window = Window { partition: self.ids(partition), order: self.order(order), calls };
        self.then(Operator::Window(window), &[output])
    }

    pub fn partition_top(self, partition: &str, order: &str, count: u64) -> Self {
        let top = PartitionTopN {
            partition: self.ids(partition),
            order: self.order(order),
            count,
            hashed: false,
        };
        self.then(Operator::PartitionTopN(top), &[])
    }

    pub fn write(self) -> Self {
        let file = self.draft.column("file", DataType::Varchar);
        let rows = self.draft.column("rows", DataType::BigInt);
        let write =
            Write { target: target(), columns: self.named(), order: Vec::new(), file, rows };
        self.then(Operator::Write(write), &[file, rows]).keep("file, rows")
    }

    pub fn commit(self) -> Self {
        let total = self.draft.column("total", DataType::BigInt);
        let commit =
            Commit { target: target(), file: self.id("file"), rows: self.id("rows"), total };
        self.then(Operator::Commit(commit), &[total]).keep("total")
    }

    /// Gathers the rows, and ends the plan.
    pub fn gathered(self) -> DistributedPlan {
        self.remote("gather").output("")
    }

    /// Ends the plan, and cuts it into fragments.
    pub fn output(self, order: &str) -> DistributedPlan {
        let output = Output::new(self.named(), self.order(order));
        let Self { draft, node, .. } = self.then(Operator::Output(output), &[]);
        cut(node, draft.cluster, draft.columns.borrow().clone())
    }

    fn named(&self) -> Vec<(Arc<str>, ColumnId)> {
        let columns = self.draft.columns.borrow();
        let values =
            self.node.columns.iter().filter(|id| columns[**id].data_type != DataType::State);
        values.map(|id| (columns[*id].name.clone(), *id)).collect()
    }
}

fn target() -> WriteTarget {
    WriteTarget { path: "out".into(), format: "csv".into() }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|word| !word.is_empty())
}
