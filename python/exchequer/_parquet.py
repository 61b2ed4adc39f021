"""Writes an Arrow stream as Parquet, with nothing lost on the way."""

from pathlib import Path

import pyarrow
import pyarrow.parquet
from pyarrow import types

from ._errors import DataError
from ._options import ArrowStream


def write(name: str, table: ArrowStream, file: Path) -> None:
    try:
        batches = pyarrow.RecordBatchReader.from_stream(table)
        schema = pyarrow.schema([_storable(field) for field in batches.schema])
        if not schema.names:
            raise TypeError("it has no column")
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for batch in batches:
                columns = [_with_plain_dictionary(column) for column in batch.columns]
                writer.write_batch(pyarrow.record_batch(columns, schema.names).cast(schema))
    except (pyarrow.ArrowException, TypeError) as error:
        raise DataError(f"the table `{name}`: {error}") from error


def _storable(field: pyarrow.Field) -> pyarrow.Field:
    own = field.type
    if isinstance(own, pyarrow.ExtensionType):
        raise TypeError(f"the column `{field.name}` has the type {own.extension_name}; convert it")
    # Parquet has no seconds, and a reader keeps the zone only if the unit is kept.
    if types.is_timestamp(own) and own.unit == "s":
        return field.with_type(pyarrow.timestamp("ms", own.tz))
    if _has_views(own):
        return field.with_type(pyarrow.large_string())
    if types.is_struct(own):
        return field.with_type(pyarrow.struct([_storable(member) for member in own]))
    if types.is_list(own) or types.is_large_list(own):
        make = pyarrow.list_ if types.is_list(own) else pyarrow.large_list
        return field.with_type(make(_storable(own.value_field)))
    return field


def _has_views(own: pyarrow.DataType) -> bool:
    """Whether it is a dictionary as Polars has them, which pyarrow can neither write nor cast."""
    return bool(types.is_dictionary(own) and types.is_string_view(own.value_type))


def _with_plain_dictionary(column: pyarrow.Array) -> pyarrow.Array:
    if not _has_views(column.type):
        return column
    return column.dictionary.cast(pyarrow.large_string()).take(column.indices)
