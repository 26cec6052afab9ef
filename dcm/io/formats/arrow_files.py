"""Read Parquet and Feather files. Parquet's columns are read one at a time, so the file need not fit into memory."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dcm.errors import InputError
from dcm.io.formats.parts import Part, frame_part
from dcm.io.table import from_frame
from dcm.messages import listing


def read_feather(path: Path) -> dict[str, Part]:
    """Read the table in a Feather file."""
    import pandas as pd

    return {"": frame_part(pd.read_feather(path))}


def read_parquet(path: Path) -> dict[str, Part]:
    """Open the table in a Parquet file, with the labels of rows and columns that pandas would give it."""
    import pandas as pd
    from pyarrow import parquet

    metadata, schema = parquet.read_metadata(path), parquet.read_schema(path)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{path}: more than one column is named {listing(repeated)}.")

    def read_columns(names: list[str]) -> Any:
        with parquet.ParquetFile(path, metadata=metadata) as file:
            return file.read(names, use_threads=False)

    indexing = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    names = [name for name in schema.names if name not in indexing]
    index, labels = read_columns(indexing).to_pandas().index, schema.empty_table().to_pandas().columns
    outline = pd.DataFrame(np.broadcast_to(np.int8(0), (metadata.num_rows, len(names))), index, labels, copy=False)

    def read(column: int) -> Any:
        return read_columns([names[column]]).column(0).to_pandas()

    return {"": lambda label, clues: from_frame(outline, label, clues.names, read)}
