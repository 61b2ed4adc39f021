"""Arrow tables as inputs. Workers read files, so each is written once as Parquet."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from ._errors import UsageError
from ._options import ArrowStream


class Folder:
    """A temporary folder with a file for each table. It goes with its last user."""

    def __init__(self, tables: Mapping[str, ArrowStream]) -> None:
        # Planning alone should not wait for pyarrow.
        from ._parquet import write

        self.path, self._names = Path(tempfile.mkdtemp(prefix="exchequer-")), list(tables)
        weakref.finalize(self, _remove, self.path, os.getpid())
        for name, table in tables.items():
            file = self.path / f"{name.lower()}.parquet"
            if not name.isidentifier() or name.startswith("_"):
                raise UsageError(f"the name `{name}` is not one word that starts with a letter")
            if file.exists():
                raise UsageError(f"two tables are named `{name}`, but for letter case")
            write(name, table, file)

    def __repr__(self) -> str:
        return f"<{', '.join(self._names)}>"


def _remove(path: Path, owner: int) -> None:
    # A forked child must leave its parent's files.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
