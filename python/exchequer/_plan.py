"""Plans, and the rows that they give."""

import json
from typing import Any, Literal

from . import _native
from ._reports import Table

Format = Literal["text", "brief", "stages", "json", "dot", "svg", "stages-svg", "html"]


class Plan:
    """A verified distributed plan. A notebook draws it, and `print` explains it."""

    def __init__(self, native: _native.Plan, optimizer: object) -> None:
        self._native = native
        # Callbacks and the files of Arrow tables last as long as their optimizer.
        self._optimizer = optimizer

    @property
    def cost(self) -> float:
        """Its estimated time, in microseconds."""
        return self._native.cost()

    def explain(self, format: Format = "text") -> str:
        """The plan as `exchequer explain` shows it."""
        return self._native.show(format)

    def to_json(self) -> str:
        """The text of a plan file, which `Optimizer.load` and the command read."""
        return self._native.show("json")

    def summary(self) -> dict[str, Any]:
        """Its figures, by the names that a benchmark gives them. Those not measured are `None`."""
        figures: dict[str, Any] = json.loads(self._native.summary())
        return figures

    def nodes(self) -> Table:
        """A row for each node, with what was estimated and what was measured."""
        rows: Table = json.loads(self._native.nodes())
        return rows

    def features(self) -> Table:
        """A row for each node, with its CPU time and the amount that each weight multiplies."""
        rows: Table = json.loads(self._native.features())
        return rows

    def run(self) -> "Result":
        """Runs it, and keeps its rows in memory."""
        measured, stream = self._native.run()
        return Result(Plan(measured, self._optimizer), stream)

    def measure(self) -> "Plan":
        """Runs it, drops its rows, and gives it with what was measured."""
        return Plan(self._native.measure(), self._optimizer)

    def __str__(self) -> str:
        return self._native.show("text")

    def __repr__(self) -> str:
        return self._native.show("brief")

    def _repr_svg_(self) -> str:
        return self._native.show("svg")


class Result:
    """The rows of a run, as an Arrow stream that can be read any number of times."""

    def __init__(self, plan: Plan, stream: bytes) -> None:
        self.plan = plan
        """The plan as it ran, with what was measured."""
        self._stream = stream

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Planning alone should not wait for this import.
        import pyarrow.ipc

        return pyarrow.ipc.open_stream(self._stream).__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        import pyarrow

        return repr(pyarrow.table(self))
