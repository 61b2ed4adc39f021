"""Tables and settings, on which queries are planned."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import warn
from ._options import BenchOptions, Options, Path, arguments
from ._plan import Plan
from ._reports import Benchmark, Explanation
from ._tables import Folder

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CALLBACKS = ("estimator", "batch_estimator", "cost_model")


class Optimizer:
    """Plans queries on some tables, for a cluster.

    It takes the command's options as keywords: see `Options`. It never changes, so threads can
    share it. Each method that takes options lays them over these, for that call. A suite's row
    counts know a query by its `name`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._open(options, None)

    def replace(self, **options: Unpack[Options]) -> Optimizer:
        """An optimizer with these options in place of its own of the same names."""
        if not options:
            return self
        changed = object.__new__(type(self))
        changed._open(options, self)
        return changed

    def plan(self, sql: str, *, name: str = "query", **options: Unpack[Options]) -> Plan:
        """The cheapest plan, verified."""
        own = self.replace(**options)
        return Plan(own._session.plan(name, sql), own)

    def sample(
        self,
        sql: str,
        count: int,
        *,
        seed: int = 0,
        name: str = "query",
        **options: Unpack[Options],
    ) -> list[Plan]:
        """Up to `count` different valid plans, from nearly the cheapest to far from it."""
        own = self.replace(**options)
        return [Plan(plan, own) for plan in own._session.sample(name, sql, count, seed)]

    def why(
        self,
        sql: str,
        question: str | None = None,
        *,
        name: str = "query",
        **options: Unpack[Options],
    ) -> Explanation:
        """What lost and why, or the answer to a question such as "why not broadcast orders?"."""
        return Explanation(*self.replace(**options)._session.why(name, sql, question))

    def subplans(
        self, sql: str, *, name: str = "query", **options: Unpack[Options]
    ) -> list[_native.Subplan]:
        """What a batch estimator would be asked about, with inputs first."""
        return self.replace(**options)._session.subplans(name, sql)

    def load(self, plan: Plan | str, *, name: str = "query") -> Plan:
        """A plan or its JSON, verified on these tables, with this optimizer's rows and costs."""
        text = plan.to_json() if isinstance(plan, Plan) else plan
        return Plan(self._session.load(name, text), self)

    def queries(self, suite: Path) -> dict[str, str]:
        """The SQL of each query of a suite, by name. A suite is "tpch", a folder or a file."""
        return dict(self._session.queries(suite))

    def catalog(self) -> dict[str, Any]:
        """The tables with their statistics, as a catalog file holds them."""
        catalog: dict[str, Any] = json.loads(self._session.catalog())
        return catalog

    def bench(self, suite: Path, **options: Unpack[BenchOptions]) -> Benchmark:
        """Plans and times a suite. A query that fails does not raise: see `Benchmark.failure`."""
        merged, _folder, additions = _merge(options, self)
        words = [*_arguments(merged), "--", os.fspath(suite)]
        report = Benchmark(*_native.benchmark(words, additions))
        if report.failure is not None:
            warn(report.failure)
        return report

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._options.items() if value is not None)
        return f"Optimizer({', '.join(given)})"

    def _open(self, options: Mapping[str, Any], earlier: Optimizer | None) -> None:
        self._options, self._folder, additions = _merge(options, earlier)
        session = earlier._session if earlier else None
        self._session: _native.Session = _native.Session(
            _arguments(self._options), additions, session
        )


def _merge(
    options: Mapping[str, Any], earlier: Optimizer | None
) -> tuple[dict[str, Any], Folder | None, _native.Additions]:
    """The options in force, the folder of their Arrow tables, and what no argument can spell."""
    merged: dict[str, Any] = {**(earlier._options if earlier else {}), **options}
    folder: Folder | None = earlier._folder if earlier else None
    if "tables" in options:
        tables = merged.pop("tables")
        folder = Folder(tables) if tables else None
    for name in _CALLBACKS:
        if not (merged.get(name) is None or callable(merged[name])):
            raise TypeError(f"`{name}` must be a function, and is {merged[name]!r}")
    rules = merged.get("rule_text") or []
    additions = _native.Additions(
        folder.path if folder else None,
        [rules] if isinstance(rules, str) else rules,
        *(merged.get(name) for name in _CALLBACKS),
    )
    return merged, folder, additions


def _arguments(options: Mapping[str, Any]) -> list[str]:
    return arguments({k: v for k, v in options.items() if k not in (*_CALLBACKS, "rule_text")})
