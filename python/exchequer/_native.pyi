import os
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsFloat, final

from ._subplan import Subplan

__all__ = ["VERSION", "Additions", "Node", "Plan", "Session", "benchmark"]

VERSION: str

@final
class Node:
    """An operator that must be priced. Costs are in microseconds, and rows are the cluster's."""

    @property
    def operator(self) -> str: ...
    @property
    def cost(self) -> float:
        """Our price, without that of its inputs."""
    @property
    def cpu_cost(self) -> float:
        """The part of that which is work on the busiest stream."""
    @property
    def network_cost(self) -> float:
        """The part which is transfer through the busiest link."""
    @property
    def rows(self) -> float: ...
    @property
    def input_rows(self) -> float: ...
    @property
    def build_rows(self) -> float: ...
    @property
    def features(self) -> dict[str, float]:
        """Those of `Plan.features` that are not 0."""
    @property
    def parallelism(self) -> float:
        """Its CPU time over the whole cluster, as a multiple of `cpu_cost`."""

@final
class Additions:
    def __new__(
        cls,
        tables: os.PathLike[str] | None,
        rules: Sequence[str],
        estimator: Callable[[Subplan], SupportsFloat | None] | None,
        batch_estimator: Callable[[list[Subplan]], Iterable[SupportsFloat | None]] | None,
        cost_model: Callable[[Node], SupportsFloat | None] | None,
    ) -> Additions: ...

@final
class Session:
    def __new__(
        cls, arguments: Sequence[str], additions: Additions, earlier: Session | None
    ) -> Session: ...
    def queries(self, suite: str | os.PathLike[str]) -> list[tuple[str, str]]: ...
    def catalog(self) -> str: ...
    def plan(self, name: str, sql: str) -> Plan: ...
    def sample(self, name: str, sql: str, count: int, seed: int) -> list[Plan]: ...
    def why(self, name: str, sql: str, question: str | None) -> tuple[str, str]: ...
    def subplans(self, name: str, sql: str) -> list[Subplan]: ...
    def load(self, name: str, json: str) -> Plan: ...

@final
class Plan:
    def cost(self) -> float: ...
    def show(self, view: str) -> str: ...
    def summary(self) -> str: ...
    def nodes(self) -> str: ...
    def features(self) -> str: ...
    def measure(self) -> Plan: ...
    def run(self) -> tuple[Plan, bytes]: ...

def benchmark(
    arguments: Sequence[str], additions: Sequence[Additions]
) -> tuple[str, str, str, str | None]: ...
