import datetime
import gc
import pathlib
import signal
import threading

import pandas
import pyarrow
import pytest

import exchequer


def rows(plan):
    return pyarrow.table(plan.run()).to_pylist()


def test_a_result_is_an_arrow_stream_that_can_be_read_again(small):
    result = small.plan("select r_name from region order by 1 limit 2").run()
    assert pyarrow.table(result) == pyarrow.table({"r_name": ["AFRICA", "AMERICA"]})
    assert pyarrow.table(result).num_rows == 2
    assert result.plan.nodes()[0]["actual_rows"] == 2
    empty = pyarrow.table(small.plan("select r_name from region where r_name = ''").run())
    assert (empty.num_rows, empty.column_names) == (0, ["r_name"])


def test_arrow_tables_are_inputs_beside_the_data(small):
    day = datetime.date(2020, 2, 29)
    visits = pyarrow.table({"nation": [0, 0, 1, None], "day": [day] * 4})
    frame = pandas.DataFrame({"nation": [0, 1], "Weight": [0.5, 2.0]})
    plan = small.plan(
        """select n_name, sum(weight) as total, max(day) as last
           from visits v join weights w on v.nation = w.nation join nation on n_nationkey = v.nation
           group by 1 order by 1""",
        tables={"visits": visits, "Weights": frame},
    )
    gc.collect()
    assert rows(plan) == [
        {"n_name": "ALGERIA", "total": 1.0, "last": day},
        {"n_name": "ARGENTINA", "total": 2.0, "last": day},
    ]


def test_arrow_tables_get_statistics_and_leave_no_files():
    reader = pyarrow.table({"k": [n % 7 for n in range(1000)]}).to_reader()
    optimizer = exchequer.Optimizer(tables={"t": reader})
    (table,) = optimizer.catalog()["tables"]
    assert (table["rows"], table["columns"][0]["distinct"]) == (1000, 7)
    assert rows(optimizer.plan("select count(*) as n from t", workers=3)) == [{"n": 1000}]
    file = pathlib.Path(table["path"])
    assert file.exists()
    del optimizer
    gc.collect()
    assert not file.exists()


def test_types_that_parquet_or_pandas_lack_keep_their_values():
    words = pyarrow.array(["x", "y"], pyarrow.string_view())
    table = {
        "word": pyarrow.DictionaryArray.from_arrays([1, None], words),
        "moment": pyarrow.array([1_600_000_000] * 2, pyarrow.timestamp("s", "America/New_York")),
    }
    plan = exchequer.Optimizer(tables={"t": pyarrow.table(table)}).plan(
        "select max(extract(hour from moment)) as hour, array_agg(word order by word) as all from t"
    )
    (row,) = pyarrow.table(plan.run()).to_pandas().itertuples()
    assert (row.hour, row.all[0], pandas.isna(row.all[1])) == (8, "y", True)


def test_options_are_kept_as_they_were_given(tmp_path, monkeypatch):
    for folder, text in [("here", "k\n1\n"), ("there", "k\n5\n")]:
        (tmp_path / folder / "data").mkdir(parents=True)
        (tmp_path / folder / "data" / "t.csv").write_text(text)
    monkeypatch.chdir(tmp_path / "here")
    counts = {("t",): 77}
    optimizer = exchequer.Optimizer(data="data", set_rows=counts)
    counts.clear()
    monkeypatch.chdir(tmp_path / "there")
    plan = optimizer.plan("select k from t", workers=2)
    assert (plan.nodes()[0]["rows"], rows(plan)) == (77, [{"k": 1}])


@pytest.mark.parametrize(
    ("tables", "error"),
    [
        ({"../t": pyarrow.table({"k": [1]})}, exchequer.UsageError),
        ({"_t": pyarrow.table({"k": [1]})}, exchequer.UsageError),
        ({"t": [1]}, exchequer.DataError),
        ({"t": pyarrow.table({})}, exchequer.DataError),
        (
            {"t": pandas.DataFrame({"k": pandas.period_range("2020", periods=1)})},
            exchequer.DataError,
        ),
    ],
)
def test_a_bad_table_is_refused_by_name(tables, error):
    with pytest.raises(error, match="t`"):
        exchequer.Optimizer(tables=tables)


def test_a_measured_plan_has_features_beside_its_times(small, join):
    plan = small.plan(join)
    assert plan.summary()["cpu_ms"] is None
    measured = plan.measure()
    features = pandas.DataFrame(measured.features()).set_index("node")
    nodes = pandas.DataFrame(measured.nodes()).set_index("node").sort_index()
    assert features.finished.all()
    assert features.cpu_ms.equals(nodes.cpu_ms)
    assert (features.build_row_ns > 0).equals(nodes.operator == "join")
    assert features.cpu_ms[nodes.operator == "scan"].min() > 0
    assert measured.summary()["rows_moved"] >= nodes.actual_rows[0] > 0


def test_an_adaptive_run_gives_the_same_rows(small):
    sql = small.queries("tpch")["q3"]
    misled = small.plan(sql, scale_rows={"lineitem": 0.001}, adaptive=True)
    assert rows(misled) == rows(small.plan(sql))


def test_a_failing_run_raises(small):
    with pytest.raises(exchequer.ExecutionError, match="zero"):
        small.plan("select 1 / (n_nationkey - 3) from nation").run()


def endless_run(optimizer):
    product = "lineitem a, lineitem b, lineitem c"
    total = "a.l_orderkey + b.l_partkey + c.l_suppkey"
    optimizer.plan(f"select count(*) from {product} where ({total}) % 7 = 1").run()


def endless_search(optimizer):
    optimizer.sample(optimizer.queries("tpch")["q8"], 1_000_000)


@pytest.fixture
def ctrl_c_handler():
    # A background job starts with the signal ignored, and Python then leaves it so.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("ctrl_c_handler")
@pytest.mark.parametrize("work", [endless_run, endless_search])
def test_another_thread_runs_meanwhile_and_ctrl_c_interrupts(small, work):
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        work(small)
    assert rows(small.plan("select count(*) as n from nation")) == [{"n": 25}]
