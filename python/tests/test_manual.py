import re
from pathlib import Path

import pytest

import exchequer


def test_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["informed"].cost != names["plan"].cost


def test_each_keyword_is_an_option_of_the_command():
    own = {"variant", "tables", "rule_text", "estimator", "batch_estimator", "cost_model"}
    for name in exchequer.BenchOptions.__annotations__.keys() - own:
        with pytest.raises(exchequer.UsageError) as refusal:
            exchequer.Optimizer().bench("tpch", **{name: True, "no_such_option": True})
        assert f"unexpected argument '--{name.replace('_', '-')}'" not in str(refusal.value)
