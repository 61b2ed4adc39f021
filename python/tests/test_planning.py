import json
import threading
import xml.etree.ElementTree as ElementTree

import pandas
import pytest

import exchequer

GROUPING = "select o_orderstatus, count(*) from orders group by 1"


def titles(plan):
    return [node["title"] for node in plan.nodes()]


def test_a_plan_is_for_the_cluster_that_the_options_name(large, join):
    plan = large.plan(join)
    file = json.loads(plan.to_json())
    assert plan.cost == pytest.approx(file["cost"], rel=1e-3)
    assert max(fragment["tasks"] for fragment in file["fragments"]) == 16
    assert large.plan(join, workers=2).cost > plan.cost
    assert large.plan(join).to_json() == plan.to_json()


def test_a_plan_shows_itself(large, join):
    plan = large.plan(join)
    assert ElementTree.fromstring(plan._repr_svg_()).tag.endswith("svg")
    assert "customer" in repr(plan)
    assert len(str(plan)) > len(plan.explain("brief")) > len(plan.explain("stages"))
    assert plan.explain("dot").startswith("digraph")
    nodes = pandas.DataFrame(plan.nodes())
    assert nodes[nodes.operator == "scan"].rows.max() == 150e6
    with pytest.raises(exchequer.UsageError, match=r"`png`.*stages-svg"):
        plan.explain("png")


def test_pins_and_bans_steer_one_call(large, join):
    pinned = large.plan(join, pin="broadcast customer")
    banned = large.plan(join, forbid=["broadcast"])
    assert any("broadcast" in title for title in titles(pinned))
    assert not any("broadcast" in title for title in titles(banned))
    assert large.plan(join).cost <= min(pinned.cost, banned.cost)


def test_rules_are_added_as_text_and_as_files(large, tmp_path):
    rule = """(rule filter-alone (need ?any (filter ?condition ?input))
                => (filter ?condition (need (workers single) ?input)))"""
    (tmp_path / "mine.rules").write_text(rule)
    having = f"{GROUPING} having count(*) > 1"
    for options in [{"rule_text": rule}, {"rules": tmp_path}]:
        plan = large.plan(having, pin="rule filter-alone", **options)
        assert "filter-alone" in [node["rule"] for node in plan.nodes()]
    assert large.plan(GROUPING, disable_rule="split-aggregate").cost > large.plan(GROUPING).cost


def test_why_gives_a_table_and_answers_questions(large, join):
    ways = pandas.DataFrame(large.why(join).alternatives())
    assert (ways.groupby("node").chosen.sum() == 1).all()
    assert ways[~ways.chosen].reason.notna().all()
    assert (~ways.chosen).any()
    answer = large.why(join, "why not broadcast o?").to_dict()
    assert answer["other_cost"] > answer["cost"] == pytest.approx(large.plan(join).cost)


def test_a_sample_is_seeded_and_varied(large, join):
    costs = [plan.cost for plan in large.sample(join, 4, seed=1)]
    assert len(set(costs)) == 4
    assert costs == [plan.cost for plan in large.sample(join, 4, seed=1)]


def test_a_loaded_plan_is_verified_and_costed_again(large):
    plan = large.plan(GROUPING)
    assert large.load(plan.to_json()).cost == pytest.approx(plan.cost, rel=0.01)
    assert large.replace(scale_rows={"orders": 10}).load(plan).cost > 1.5 * plan.cost
    with pytest.raises(exchequer.VerificationError):
        large.load(plan.to_json().replace('"partial"', '"single"'))


def test_a_benchmark_gives_a_row_for_each_query_and_variant(small):
    variants = {"wide": {"workers": 8, "forbid": ["broadcast customer"]}}
    report = small.bench("tpch", only=["q3", "q6"], repeat=1, variant=variants)
    table = pandas.DataFrame(report.queries())
    assert list(table.name) == ["q3", "q3", "q6", "q6"]
    assert table.cost[0] == small.plan(small.queries("tpch")["q3"]).cost != table.cost[1]
    assert report.failure is None
    assert "geomean" in repr(report)
    assert "<svg" in report.to_html()


def test_a_failing_query_does_not_end_a_benchmark(small, tmp_path):
    (tmp_path / "bad.sql").write_text("select nothing from nation")
    (tmp_path / "good.sql").write_text("select count(*) from nation")
    with pytest.warns(exchequer.ExchequerWarning) as warnings:
        report = small.bench(tmp_path, execute=True, repeat=1)
    bad, good = report.queries()
    assert report.failure == "1 query failed: bad" == str(warnings[-1].message)
    assert warnings[-1].filename == __file__
    assert "nothing" in bad["error"]
    assert good["execute_ms"] > 0


@pytest.mark.parametrize(
    ("sql", "options", "error", "words"),
    [
        ("select o_totalprise from orders", {}, exchequer.SqlError, "o_totalprice"),
        (GROUPING, {"workers": 0}, exchequer.UsageError, "workers"),
        (GROUPING, {"wokers": 2}, exchequer.UsageError, "workers"),
        (GROUPING, {"pin": "broadcast nowhere"}, exchequer.UsageError, "nowhere"),
        (GROUPING, {"rule_text": "(rule broken"}, exchequer.RuleError, "rule text 1"),
        (GROUPING, {"data": "no/such/folder"}, exchequer.DataError, "no/such/folder"),
        (GROUPING, {"pin": "split", "forbid": "split"}, exchequer.NoPlanError, "split"),
        (GROUPING, {"estimator": 5}, TypeError, "estimator"),
    ],
)
def test_errors_are_typed_and_name_their_cause(large, sql, options, error, words):
    with pytest.raises(error, match=words):
        large.plan(sql, **options)


def test_a_deep_query_is_planned_on_a_small_stack(small):
    sql = "select " + " + ".join(["n_nationkey"] * 400) + " as total from nation"
    texts = []
    usual = threading.stack_size(512 << 10)
    thread = threading.Thread(target=lambda: texts.append(small.plan(sql).measure().to_json()))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert '"actual_rows": 25' in texts[0]
