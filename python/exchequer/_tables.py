"""Arrow tables as inputs. Workers read files, so each is written once as Parquet."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from os import getpid
from pathlib import Path

from ._errors import DataError, UsageError
from ._options import ArrowStream


class Folder:
    """A temporary folder with a file for each table. It goes with its last user."""

    def __init__(self, tables: Mapping[str, ArrowStream]) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="exchequer-"))
        weakref.finalize(self, _remove, self.path, getpid())
        for name, table in tables.items():
            file = self.path / f"{name.lower()}.parquet"
            if not name.isidentifier():
                raise UsageError(f"a table's name must be one word, and `{name}` is not")
            if file.exists():
                raise UsageError(f"two tables are named `{name}`, but for letter case")
            _write(name, table, file)


def _write(name: str, table: ArrowStream, file: Path) -> None:
    # Planning alone should not wait for this import.
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.RecordBatchReader.from_stream(table)
        with pyarrow.parquet.ParquetWriter(file, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    except (pyarrow.ArrowException, TypeError) as error:
        raise DataError(f"the table `{name}`: {error}") from error


def _remove(path: Path, owner: int) -> None:
    # A forked child must leave its parent's files.
    if getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
