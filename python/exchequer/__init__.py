"""Plans SQL for a cluster by cost, runs the plans, and lets Python steer the search.

>>> import exchequer
>>> optimizer = exchequer.Optimizer(data="tpch:1", workers=16)
>>> plan = optimizer.plan("select o_custkey, count(*) from orders group by 1")
"""

from ._errors import (
    CallbackError,
    CatalogError,
    DataError,
    Error,
    ExchequerWarning,
    ExecutionError,
    NoPlanError,
    PlanError,
    RuleError,
    SqlError,
    UsageError,
    VerificationError,
)
from ._native import VERSION as __version__
from ._native import Node
from ._optimizer import Optimizer
from ._options import BenchOptions, Options
from ._plan import Plan, Result
from ._reports import Benchmark, Explanation
from ._subplan import Subplan

__all__ = [
    "BenchOptions",
    "Benchmark",
    "CallbackError",
    "CatalogError",
    "DataError",
    "Error",
    "ExchequerWarning",
    "ExecutionError",
    "Explanation",
    "NoPlanError",
    "Node",
    "Optimizer",
    "Options",
    "Plan",
    "PlanError",
    "Result",
    "RuleError",
    "SqlError",
    "Subplan",
    "UsageError",
    "VerificationError",
    "__version__",
]
