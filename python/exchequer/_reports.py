"""What `why` and `bench` report."""

import html
import json
from typing import Any

Table = list[dict[str, Any]]
"""Rows, as `pandas.DataFrame` and `pyarrow.Table.from_pylist` take them."""


class _Report:
    def __init__(self, text: str, json_text: str) -> None:
        self._text, self._json = text, json_text

    def to_json(self) -> str:
        """What the command prints under `--format json`."""
        return self._json

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed."""
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def __repr__(self) -> str:
        return self._text


class Explanation(_Report):
    """The decisions of a search, or the answer to a question about one."""

    def alternatives(self) -> Table:
        """A row for each way that won or lost at each decision; none for a question."""
        return [
            {
                **{key: decision[key] for key in ("node", "operator", "subject", "at_stake")},
                "chosen": way is decision["chosen"],
                **way,
            }
            for decision in self.to_dict().get("decisions", [])
            for way in [decision["chosen"], *decision["lost"]]
        ]


class Benchmark(_Report):
    """The report of a benchmark. A notebook shows its charts."""

    def __init__(self, text: str, json_text: str, page: str, failure: str | None) -> None:
        super().__init__(text, json_text)
        self._page = page
        self.failure = failure
        """Why the command would exit with 1, if it would."""

    def queries(self) -> Table:
        """A row for each query under each strategy and variant."""
        rows: Table = self.to_dict()["queries"]
        return rows

    def to_html(self) -> str:
        """A page of charts."""
        return self._page

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook's alone.
        page = html.escape(self._page)
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'
