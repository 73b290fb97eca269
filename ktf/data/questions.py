"""The distinct questions of a log: each is an item with the skills that it was tagged with."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_ONCE = 2_000_000


class Questions(NamedTuple):
    of_row: np.ndarray
    items: list[str]
    skills: list[list[str]]


def distinct_questions(log: pd.DataFrame) -> Questions:
    """Number the questions in order of first appearance, so that later work is per question and not per answer."""
    of_row = np.empty(len(log), np.int32)
    numbers: dict[str, int] = {}
    first_rows = []
    table = pa.Table.from_pandas(log[["item", "skills"]], preserve_index=False)
    for start in range(0, len(log), _ROWS_AT_ONCE):
        part = table.slice(start, _ROWS_AT_ONCE)
        keys = pc.binary_join_element_wise(part["item"].cast(pa.string()), pc.binary_join(part["skills"], "\0"), "\0")
        encoded = keys.combine_chunks().dictionary_encode()
        codes, known = encoded.indices.to_numpy(), len(numbers)
        number = np.array([numbers.setdefault(key, len(numbers)) for key in encoded.dictionary.to_pylist()])
        of_row[start : start + len(codes)] = number[codes]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        first_rows += [part.take(first[number >= known])]
    distinct = pa.concat_tables(first_rows or [table])
    return Questions(of_row, distinct["item"].to_pylist(), distinct["skills"].to_pylist())
