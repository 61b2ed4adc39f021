//! Plans placed by hand, for forms that the optimizer rarely or never chooses.

use super::harness::{Row, Rows, in_process};
use crate::Result;
use crate::plan::{
    Aggregate, AggregateCall, Cluster, ColumnId, Columns, Cost, DataType, DistributedPlan,
    Exchange, ExchangeKind, Expr, Fragment, Join, JoinKind, Literal, Operator, Output, PlanNode,
    Scope, SearchReport, Step, Values,
};
use crate::property::{HashFunction, Hashing, WorkerHave};

/// A plan under construction. Its root comes last.
struct Plan {
    cluster: Cluster,
    columns: Columns,
    sources: Vec<Fragment>,
    nodes: usize,
}

/// A node, and how many tasks run it.
type Placed = (PlanNode, u32);

impl Plan {
    fn new(workers: u32, streams: u32) -> Self {
        let cluster = Cluster { workers, streams };
        Self { cluster, columns: Columns::default(), sources: Vec::new(), nodes: 0 }
    }

    fn column(&mut self, data_type: DataType) -> ColumnId {
        self.columns.add_computed("c", data_type)
    }

    fn node(&mut self, operator: Operator, inputs: Vec<Placed>, columns: &[ColumnId]) -> Placed {
        self.nodes += 1;
        let tasks = inputs.first().map_or(1, |input| input.1);
        let node = PlanNode {
            id: self.nodes,
            operator,
            inputs: inputs.into_iter().map(|input| input.0).collect(),
            columns: columns.to_vec(),
            rows: 1.0,
            bytes: 1.0,
            cost: Cost::default(),
            rule: None,
            label: None,
            enforcement: None,
            measured: None,
        };
        (node, tasks)
    }

    /// The numbers below `count`.
    fn numbers(&mut self, count: i64, data_type: &DataType) -> (Placed, ColumnId) {
        let column = self.column(data_type.clone());
        let number = |n: i64| Literal::parse(&n.to_string(), data_type.clone()).unwrap();
        let rows = (0..count).map(|n| vec![Expr::Literal(number(n))]).collect();
        let values = Operator::Values(Values { columns: vec![column], rows });
        (self.node(values, Vec::new(), &[column]), column)
    }

    fn remote(&mut self, (root, tasks): Placed, kind: ExchangeKind) -> Placed {
        let (id, columns) = (self.sources.len() + 1, root.columns.clone());
        let receivers = if kind == ExchangeKind::Gather { 1 } else { self.cluster.workers };
        let (partitioning, output) = (WorkerHave::Unknown, Some(kind.clone()));
        self.sources.push(Fragment {
            id,
            tasks,
            first_worker: 0,
            partitioning,
            output,
            root,
            progress: Default::default(),
        });
        let exchange = Exchange { scope: Scope::Remote, kind, source: Some(id) };
        (self.node(Operator::Exchange(exchange), Vec::new(), &columns).0, receivers)
    }

    fn local(&mut self, input: Placed, kind: ExchangeKind) -> Placed {
        let columns = input.0.columns.clone();
        let exchange = Exchange { scope: Scope::Local, kind, source: None };
        self.node(Operator::Exchange(exchange), vec![input], &columns)
    }

    fn call(&mut self, function: &str, args: Vec<Expr>, result: DataType) -> AggregateCall {
        AggregateCall::new(function, args, self.column(DataType::State), self.column(result))
    }

    fn aggregate(
        &mut self,
        input: Placed,
        step: Step,
        keys: &[ColumnId],
        call: &AggregateCall,
    ) -> Placed {
        let result =
            if matches!(step, Step::Single | Step::Final) { call.output } else { call.state };
        let aggregate =
            Aggregate { step, keys: keys.to_vec(), calls: vec![call.clone()], streaming: false };
        self.node(Operator::Aggregate(aggregate), vec![input], &[keys, &[result]].concat())
    }

    fn run(mut self, input: Placed) -> Result<(Vec<Row>, DistributedPlan)> {
        let columns = input.0.columns.clone();
        let named = columns.iter().map(|column| ("c".into(), *column)).collect();
        let output = Operator::Output(Output::new(named, Vec::new()));
        let (root, tasks) = self.node(output, vec![input], &columns);
        let root = Fragment {
            id: 0,
            tasks,
            first_worker: 0,
            partitioning: WorkerHave::Single,
            output: None,
            root,
            progress: Default::default(),
        };
        let mut plan = DistributedPlan {
            cluster: self.cluster,
            columns: self.columns,
            fragments: [root].into_iter().chain(self.sources).collect(),
            cost: Cost::default(),
            search: SearchReport::default(),
            waived: Vec::new(),
            stated_version: 1,
        };
        let mut rows = Rows::default();
        in_process(self.cluster.workers, self.cluster.streams).run(&mut plan, &mut rows)?;
        Ok((rows.0, plan))
    }

    /// How many rows each stream of each worker has, in no order.
    fn rows_per_stream(mut self, input: Placed) -> Vec<u32> {
        let count = self.call("count", Vec::new(), DataType::BigInt);
        let counts = self.aggregate(input, Step::Single, &[], &count);
        let gathered = self.remote(counts, ExchangeKind::Gather);
        self.run(gathered).unwrap().0.iter().map(|row| row[0].parse().unwrap()).collect()
    }
}

fn hash(key: ColumnId, buckets: Option<u32>) -> ExchangeKind {
    ExchangeKind::Hash(Hashing { keys: vec![key], function: HashFunction { name: None, buckets } })
}

#[test]
fn a_local_hash_after_a_remote_one_fills_every_stream() {
    for data_type in [DataType::Int, DataType::Varchar] {
        let mut plan = Plan::new(4, 4);
        let (numbers, key) = plan.numbers(4_000, &data_type);
        let on_workers = plan.remote(numbers, hash(key, None));
        let on_streams = plan.local(on_workers, hash(key, None));
        let counts = plan.rows_per_stream(on_streams);
        assert_eq!(counts.len(), 16);
        assert!(counts.iter().all(|rows| (180..320).contains(rows)), "{counts:?}");
    }
}

#[test]
fn a_remote_round_robin_spreads_even_a_few_rows() {
    let mut plan = Plan::new(3, 2);
    let (numbers, _) = plan.numbers(12, &DataType::Int);
    let spread = plan.remote(numbers, ExchangeKind::RoundRobin);
    assert_eq!(plan.rows_per_stream(spread), [2; 6]);
}

#[test]
fn a_bucket_lies_on_the_worker_of_its_number() {
    let mut plan = Plan::new(4, 2);
    let (numbers, key) = plan.numbers(1_000, &DataType::Int);
    let bucketed = plan.remote(numbers, hash(key, Some(5)));
    let gathered = plan.remote(bucketed, ExchangeKind::Gather);
    let (_, plan) = plan.run(gathered).unwrap();
    let measured = plan.fragments[2].root.measured.clone().unwrap();
    let buckets: Vec<_> = measured.rows_per_task.iter().map(|rows| (rows + 100) / 200).collect();
    assert_eq!((buckets, measured.bytes), (vec![2, 1, 1, 1], Some(4_000)));
}

/// Functions with the type of their argument, the type of their result, and that result on no rows.
fn functions() -> Vec<(&'static str, DataType, DataType, &'static str)> {
    let decimal = |precision, scale| DataType::Decimal { precision, scale };
    vec![
        ("count", DataType::Int, DataType::BigInt, "0"),
        ("approx_distinct", DataType::Int, DataType::BigInt, "0"),
        ("sum", DataType::BigInt, DataType::BigInt, "NULL"),
        ("min", DataType::Varchar, DataType::Varchar, "NULL"),
        ("avg", DataType::Double, DataType::Double, "NULL"),
        ("avg", decimal(9, 2), decimal(13, 6), "NULL"),
        ("var_samp", DataType::Double, DataType::Double, "NULL"),
        ("stddev_pop", DataType::Double, DataType::Double, "NULL"),
        ("median", DataType::Double, DataType::Double, "NULL"),
        ("first_value", DataType::Int, DataType::Int, "NULL"),
        ("array_agg", DataType::Int, DataType::Other("List(Int32)".into()), "NULL"),
    ]
}

/// States of no rows come from a partial step without keys, or as the padding of an outer join.
#[test]
fn states_of_no_rows_merge_in_every_step() {
    for (function, argument, result, expected) in functions() {
        for (is_padded, is_grouped) in [(false, true), (true, true), (true, false), (false, false)]
        {
            let mut plan = Plan::new(1, 1);
            let (nothing, value) = plan.numbers(0, &argument);
            let call = plan.call(function, vec![value.into()], result.clone());
            let partial_keys = if is_padded { &[value][..] } else { &[] };
            let states = plan.aggregate(nothing, Step::Partial, partial_keys, &call);
            let (one, key) = plan.numbers(1, &DataType::Int);
            let join = Operator::Join(Join::new(JoinKind::Left, Vec::new()));
            let joined = plan.node(join, vec![one, states], &[call.state, key]);
            let keys = if is_grouped { &[key][..] } else { &[] };
            let merged = plan.aggregate(joined, Step::Intermediate, keys, &call);
            let results = plan.aggregate(merged, Step::Final, keys, &call);
            let case = format!("{function}({argument}), padded {is_padded}, grouped {is_grouped}");
            let rows = plan.run(results).unwrap_or_else(|error| panic!("{case}: {error}")).0;
            assert_eq!((rows.len(), rows[0].last().unwrap().as_str()), (1, expected), "{case}");
        }
    }
}

#[test]
fn what_every_task_would_repeat_is_refused() {
    let mut plan = Plan::new(2, 1);
    let ((values, _), _) = plan.numbers(3, &DataType::Int);
    let gathered = plan.remote((values, 2), ExchangeKind::Gather);
    let error = plan.run(gathered).err().unwrap();
    assert_eq!(error.to_string(), "a list of values must run in one task, not in 2");

    let mut plan = Plan::new(2, 1);
    let (values, _) = plan.numbers(3, &DataType::Int);
    let (on_two, _) = plan.remote(values, ExchangeKind::Gather);
    let gathered = plan.remote((on_two, 2), ExchangeKind::Gather);
    let error = plan.run(gathered).err().unwrap();
    assert_eq!(error.to_string(), "a remote gather or merge must run in one task, not in 2");
}
