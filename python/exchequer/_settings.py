"""From keywords to what the native calls take."""

import functools
import os
import shlex
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._errors import UsageError
from ._tables import Folder

_CALLBACKS = ("estimator", "batch_estimator", "cost_model")
_NOT_ARGUMENTS = (*_CALLBACKS, "rule_text", "tables")
# These are read again when a plan runs or an option is replaced, perhaps from another directory.
_PATHS = ("data", "schema", "rules", "weights", "row_counts")


class Settings:
    """Options, laid over earlier ones. It must outlive whatever is made of its `additions`."""

    def __init__(self, options: Mapping[str, Any], earlier: "Settings | None" = None) -> None:
        self.options: dict[str, Any] = dict(earlier.options) if earlier else {}
        self.options.update((name, _kept(name, value)) for name, value in options.items())
        # The collector cannot see into Rust. Were these held there, a model that owns its
        # optimizer would never be freed.
        self._callbacks = [
            None if self.options.get(name) is None else functools.partial(self.options[name])
            for name in _CALLBACKS
        ]
        tables, rules = self.options.get("tables"), self.options.get("rule_text") or []
        self.additions = _native.Additions(
            tables.path if tables else None,
            [rules] if isinstance(rules, str) else rules,
            *(function and weakref.proxy(function) for function in self._callbacks),
        )

    def arguments(self) -> list[str]:
        """The options as the command line spells them."""
        words = []
        for name, value in self.options.items():
            flag = "--" + name.replace("_", "-")
            if name in _NOT_ARGUMENTS or value is None or value is False:
                continue
            if isinstance(value, dict):
                value = [f"{key}={item}" for key, item in value.items()]
            items = value if isinstance(value, list) else [value]
            words += [flag] if value is True else [f"{flag}={item}" for item in items]
        return words

    def variants(self) -> list["Settings"]:
        """Those of a benchmark, which can add to its options but take none away."""
        variants: dict[str, Settings] = self.options.get("variant") or {}
        for label, variant in variants.items():
            for name, value in variant.options.items():
                if not _is_given(value) and _is_given(self.options.get(name)):
                    advice = "give it to a variant, and not to the run"
                    raise UsageError(f"the variant `{label}` cannot take `{name}` away; {advice}")
        return list(variants.values())

    def __str__(self) -> str:
        return shlex.join(self.arguments())


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value not in ([], {})


def _kept(name: str, value: Any) -> Any:
    """A copy of an option's value in plain types, which its giver can no longer change."""
    if value is None:
        return None
    if name in _CALLBACKS:
        if not callable(value):
            raise TypeError(f"`{name}` must be a function, and is {value!r}")
        return value
    if name in ("tables", "variant") and not isinstance(value, Mapping):
        raise TypeError(f"`{name}` must be a dict by name, and is a {type(value).__name__}")
    if name == "tables":
        return Folder(value) if value else None
    if name == "variant":
        return {label: Settings(options) for label, options in value.items()}
    if isinstance(value, Mapping):
        return {",".join(key) if isinstance(key, tuple) else key: it for key, it in value.items()}
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        return os.path.abspath(text) if name in _PATHS and os.path.exists(text) else text
    if isinstance(value, Iterable):
        items = [_kept(name, item) for item in value]
        if name == "only" and not items:
            raise UsageError("`only` names no query")
        return items
    # NumPy's scalars.
    return value.item() if hasattr(value, "item") else value
