"""Tables and settings, on which queries are planned."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import warn
from ._options import BenchOptions, Options, Path
from ._plan import Plan
from ._reports import Benchmark, Explanation
from ._settings import Settings
from ._subplan import Subplan

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Optimizer:
    """Plans queries on some tables, for a cluster.

    It takes the command's options as keywords: see `Options`. It never changes, so threads can
    share it. Each method that takes options lays them over these, for that call. A suite's row
    counts know a query by its `name`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._open(Settings(options), None)

    def replace(self, **options: Unpack[Options]) -> Optimizer:
        """An optimizer with these options in place of its own of the same names."""
        if not options:
            return self
        changed = object.__new__(type(self))
        changed._open(Settings(options, self._settings), self._session)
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
        own = self.replace(**options)
        return Explanation(*own._session.why(name, sql, question))

    def subplans(
        self, sql: str, *, name: str = "query", **options: Unpack[Options]
    ) -> list[Subplan]:
        """What a batch estimator would be asked about, with inputs first."""
        own = self.replace(**options)
        return own._session.subplans(name, sql)

    def load(self, plan: Plan | str, *, name: str = "query") -> Plan:
        """A plan or its JSON, verified on these tables, and costed again on its own cluster."""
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
        settings = Settings(options, self._settings)
        words = [*settings.arguments(), "--", os.fspath(suite)]
        additions = [own.additions for own in [settings, *settings.variants()]]
        report = Benchmark(*_native.benchmark(words, additions))
        if report.failure is not None:
            warn(report.failure)
        return report

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._settings.options.items())
        return f"Optimizer({', '.join(given)})"

    def _open(self, settings: Settings, earlier: _native.Session | None) -> None:
        self._settings = settings
        self._session = _native.Session(settings.arguments(), settings.additions, earlier)
