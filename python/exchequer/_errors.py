"""An exception for each kind of the library's errors."""

import warnings


class Error(Exception):
    """Any failure of exchequer's. Its message names the cause and the place."""


class UsageError(Error, ValueError):
    """An option is unknown, or has a value that makes no sense."""


class SqlError(Error):
    """The SQL is malformed, or uses a construct that cannot be planned."""


class CatalogError(Error):
    """A catalog or a schema is malformed."""


class DataError(Error):
    """A data file is missing, malformed, or contradicts its catalog."""


class RuleError(Error):
    """A rule is malformed or unknown."""


class PlanError(Error):
    """A saved plan is malformed."""


class NoPlanError(Error):
    """The rules, pins and bans allow no plan."""


class VerificationError(Error):
    """A plan could give wrong rows."""


class ExecutionError(Error):
    """A plan failed while it ran."""


class CallbackError(Error):
    """An estimator or a cost model gave something other than a finite number of 0 or more."""


class ExchequerWarning(UserWarning):
    """What the command would print as a warning."""


_BY_KIND = {
    "Usage": UsageError,
    "Sql": SqlError,
    "Catalog": CatalogError,
    "Data": DataError,
    "Rule": RuleError,
    "Plan": PlanError,
    "NoPlan": NoPlanError,
    "Verification": VerificationError,
    "Execution": ExecutionError,
    "Host": CallbackError,
}


def of_kind(kind: str, message: str) -> Error:
    return _BY_KIND.get(kind, Error)(message)


def warn(message: str) -> None:
    # Above this are a method of the package, and then the line that called it.
    warnings.warn(message, ExchequerWarning, stacklevel=3)
