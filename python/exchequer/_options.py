"""The types of the command's options, as keywords."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, SupportsFloat, TypedDict

from ._native import Node
from ._subplan import Subplan

Path = str | os.PathLike[str]
Texts = str | Sequence[str]
Number = SupportsFloat | None


class ArrowStream(Protocol):
    """A table of pyarrow, pandas, Polars, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class Options(TypedDict, total=False):
    """`exchequer run --help` describes all but the last five. `None` leaves one out."""

    data: Path | None
    schema: Path | None
    by_position: bool
    workers: int | None
    streams: int | None
    strategy: Texts | None
    rules: Path | Sequence[Path] | None
    disable_rule: Texts | None
    pin: Texts | None
    forbid: Texts | None
    weights: Path | None
    weight: Mapping[str, float] | None
    row_counts: Path | None
    set_rows: Mapping[str, float] | None
    scale_rows: Mapping[str, float] | None
    estimate_noise: float | None
    noise_seed: int | None
    no_calendar_estimate: bool
    random_costs: int | None
    adaptive: bool
    plan_version: int | None
    without: Texts | None
    cluster: Texts | None
    timeout: float | None
    memory_limit: int | str | None
    link_gbit: float | None

    tables: Mapping[str, ArrowStream] | None
    rule_text: Texts | None
    estimator: Callable[[Subplan], Number] | None
    batch_estimator: Callable[[list[Subplan]], Iterable[Number]] | None
    cost_model: Callable[[Node], Number] | None


class BenchOptions(Options, total=False):
    """`exchequer bench --help` describes them."""

    execute: bool
    repeat: int | None
    only: Texts | None
    save: Path | None
    variant: Mapping[str, Options] | None
    baseline: Path | None
    sample: int | None
    seed: int | None
    no_row_check: bool
    save_rows: Path | None
    answers: Path | None
    true_rows: Path | None
    datafusion_option: Mapping[str, str] | None
    max_ratio: Mapping[str, float] | None
    max_mean: Mapping[str, float] | None
