"""What an estimator is asked about."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Subplan:
    """A part of a query whose rows must be estimated."""

    id: str
    """The same in every search of its query, whatever the cluster and the estimates."""
    operator: str
    """The name of its topmost operator, such as "scan", "join" or "aggregate"."""
    tables: list[str] = field(hash=False)
    """The tables that it reads, once for each use."""
    aliases: list[str] = field(hash=False)
    """The names that the query gives to those."""
    sql: str | None
    """A query that gives as many rows, if SQL can spell one."""
    estimate: float
    """Our estimate of its rows."""
