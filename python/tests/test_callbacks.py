import gc
import math
import pickle
import threading
import weakref

import numpy
import pyarrow
import pytest

import exchequer


def broadcast_rows(plan):
    return [node["rows"] for node in plan.nodes() if "broadcast" in node["title"]]


def tiny_orders(subplan):
    return 10 if subplan.tables == ["orders"] else None


def test_an_estimator_that_answers_nothing_changes_nothing(large, join):
    assert large.plan(join, estimator=lambda _: None).to_json() == large.plan(join).to_json()


def test_an_estimator_changes_a_plan(large, join):
    assert broadcast_rows(large.plan(join, plan_version=1)) == []
    assert broadcast_rows(large.plan(join, plan_version=1, estimator=tiny_orders)) == [160]


def test_a_batch_estimator_is_asked_once_and_gives_the_same_plan(large, join):
    batches = []

    def estimate_all(subplans):
        batches.append(subplans)
        return [tiny_orders(subplan) for subplan in subplans]

    plan = large.plan(join, batch_estimator=estimate_all)
    assert plan.to_json() == large.plan(join, estimator=tiny_orders).to_json()
    assert [[it.id for it in batch] for batch in batches] == [
        [it.id for it in large.subplans(join)]
    ]
    doubled = large.plan(
        join, batch_estimator=lambda all: 2 * numpy.array([s.estimate for s in all])
    )
    assert doubled.nodes()[0]["rows"] == pytest.approx(2 * large.plan(join).nodes()[0]["rows"])


def test_a_subplan_describes_itself(large, join):
    by_tables = {tuple(sorted(it.tables)): it for it in large.subplans(join)}
    orders, both = by_tables["orders",], by_tables["customer", "orders"]
    assert (orders.operator, orders.aliases, orders.estimate) == ("scan", ["o"], 150e6)
    assert both.sql.count("SELECT") == 1
    assert "customer.c_acctbal > 0" in both.sql
    assert {pickle.loads(pickle.dumps(both))} == {both}


def test_ids_outlast_clusters_and_estimates(large):
    sql = large.queries("tpch")["q5"]
    joins = [
        {it.id: sorted(it.tables) for it in large.subplans(sql, **options) if it.operator == "join"}
        for options in [{}, {"workers": 3, "scale_rows": {"lineitem": 1e-6}}]
    ]
    shared = joins[0].keys() & joins[1].keys()
    assert len(shared) >= 30
    assert all(joins[0][key] == joins[1][key] for key in shared)


@pytest.mark.parametrize(
    "condition",
    ["coalesce(n_regionkey, 0) > c_nationkey", "n_regionkey is not distinct from c_nationkey"],
)
def test_a_join_that_lacks_a_condition_has_another_id(small, condition):
    sql = f"""select 1 from customer join (orders left join nation on o_custkey = n_nationkey)
              on c_custkey = o_custkey where {condition}"""
    seen = []
    small.plan(sql, estimator=seen.append)
    counts = {}
    for subplan in seen:
        count = pyarrow.table(small.plan(subplan.sql).run()).num_rows
        assert counts.setdefault(subplan.id, count) == count


def test_a_model_that_owns_its_optimizer_is_freed(large, join):
    class Model:
        def __init__(self):
            self.optimizer = large.replace(estimator=self.estimate)

        def estimate(self, subplan):
            return tiny_orders(subplan)

    model = Model()
    gc.collect()
    assert model.optimizer.plan(join).cost == large.plan(join, estimator=tiny_orders).cost
    watcher = weakref.ref(model)
    del model
    gc.collect()
    assert watcher() is None


def test_an_estimator_may_run_the_subplans_on_its_callers_thread(small):
    def true_rows(subplan):
        assert threading.current_thread() is threading.main_thread()
        count = small.plan(f"select count(*) from ({subplan.sql}) rows_of").run()
        return pyarrow.table(count)[0][0].as_py()

    sql = """select count(*) from orders join lineitem on o_orderkey = l_orderkey
             where o_orderdate > date '1996-01-01' and l_shipdate < date '1996-03-01'"""

    def error(**options):
        nodes = small.plan(sql, plan_version=1, **options).measure().nodes()
        (join,) = [node for node in nodes if node["operator"] == "join"]
        return join["rows"] / join["actual_rows"]

    assert error() > 2
    assert error(estimator=true_rows) == pytest.approx(1)


def test_a_cost_model_prices_the_plan(large, join):
    ours = large.plan(join, plan_version=1)
    doubled = large.plan(join, plan_version=1, cost_model=lambda node: 2 * node.cost)
    assert doubled.cost == pytest.approx(2 * ours.cost)
    assert large.plan(join, cost_model=lambda _: None).cost == pytest.approx(large.plan(join).cost)


def test_a_cost_model_changes_a_plan(large, join):
    def no_hashing(node):
        return 1e12 if "partition_row_ns" in node.features else None

    assert broadcast_rows(large.plan(join, plan_version=1, cost_model=no_hashing))


def test_a_cost_model_sees_the_features_that_a_plan_reports(large):
    seen = []
    plan = large.plan("select max(o_totalprice) from orders", cost_model=seen.append)
    (row,) = [row for row in plan.features() if row["operator"] == "scan"]
    node = next(node for node in seen if node.operator == "scan")
    assert node.features == {name: row[name] for name in row if name.endswith("_ns") and row[name]}
    assert (node.input_rows, node.parallelism) == (150e6, pytest.approx(64))


def test_a_benchmark_uses_the_callbacks(large, join, tmp_path):
    (tmp_path / "join.sql").write_text(join)
    (row,) = large.bench(tmp_path, repeat=1, estimator=tiny_orders).queries()
    assert row["cost"] == large.plan(join, estimator=tiny_orders).cost
    variant = {"mine": {"estimator": tiny_orders}}
    ours, mine = large.bench(tmp_path, repeat=1, variant=variant).queries()
    assert (ours["cost"], mine["cost"]) == (large.plan(join).cost, row["cost"])
    with pytest.raises(exchequer.UsageError, match="cannot take `estimator` away"):
        large.bench(tmp_path, estimator=tiny_orders, variant={"ours": {"estimator": None}})


@pytest.mark.parametrize("option", ["estimator", "batch_estimator", "cost_model"])
def test_what_a_callback_raises_ends_the_work(large, join, option):
    calls = []

    def fail(argument):
        calls.append(argument)
        raise LookupError("no model")

    with pytest.raises(LookupError, match="no model"):
        large.plan(join, **{option: fail})
    with pytest.raises(LookupError, match="no model"):
        large.bench("tpch", **{option: fail})
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"estimator": lambda _: -1}, exchequer.CallbackError, "-1 rows"),
        ({"estimator": lambda _: "many"}, exchequer.CallbackError, "'many'"),
        ({"cost_model": lambda _: math.nan}, exchequer.CallbackError, "NaN"),
        ({"batch_estimator": lambda _: [1]}, exchequer.CallbackError, "answered for 1 of"),
        ({"batch_estimator": lambda _: {0: 1}}, exchequer.CallbackError, "gave a dict"),
        ({"estimator": print, "batch_estimator": print}, exchequer.UsageError, "not both"),
    ],
)
def test_a_bad_answer_is_refused(large, join, options, error, words):
    with pytest.raises(error, match=words):
        large.plan(join, **options)
