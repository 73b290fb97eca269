"""Read a log from a file, a folder, a benchmark or a DataFrame.

`sources` opens files as tables, one of the `layouts` finds the columns in them, and `rows` makes the log.
"""

import logging
import os
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ktf.data.readers import layouts
from ktf.data.readers.frames import from_frame
from ktf.data.readers.items import open_items
from ktf.data.readers.logs import by_student, in_order, is_log
from ktf.data.readers.reading import Account, Reading
from ktf.data.readers.rows import release_memory, to_log
from ktf.data.readers.sources import open_tables
from ktf.data.readers.table import Table
from ktf.errors import UserError
from ktf.files import PathLike

Source: TypeAlias = PathLike | pd.DataFrame


def read_log(source: Source, **options: Any) -> pd.DataFrame:
    """Read answers as a log: a DataFrame of student, item, skills, correct and time, in each student's own order.

    `source` is a file, a folder, a benchmark's name or a DataFrame, and its layout is recognised by content. The
    options are the reading flags of the commands: `columns`, `items`, `pass_mark`, `time_format`, `time_unit`,
    `encoding`, `kc_model`, `sheet` and `data_dir`. Joined and dropped rows are counted in logged warnings.
    """
    log, account = read_with_account(source, **options)
    for change in account.changes():
        logging.getLogger("ktf").warning("%s", change)
    return log


def read_with_account(source: Source, **options: Any) -> tuple[pd.DataFrame, Account]:
    """A log, and how it was understood."""
    from ktf.data import benchmarks  # which reads its own files through this package

    reading = Reading(**options)
    if isinstance(source, pd.DataFrame):
        if is_log(source) and not reading.chosen and reading.options.items is None:
            return in_order(source), Account("native")
        log = _read([from_frame(source)], "The DataFrame", reading)
        log.attrs = source.attrs | log.attrs
    elif isinstance(source, str) and source in benchmarks.BENCHMARKS:
        log = by_student(pd.concat(benchmarks.load_folds(source, reading.options.data_dir, reading.account)))
        log = log if reading.options.items is None else read_log(log, items=reading.options.items)
    elif isinstance(source, str | os.PathLike) and os.fspath(source):
        path = Path(source).expanduser()
        if not path.exists():
            raise benchmarks.not_found(str(source))
        log = _read(list(open_tables(path, reading)), str(path), reading)
    else:
        raise UserError(f"A log is a file, a folder, a benchmark's name or a DataFrame, not {source!r:.60}.")
    release_memory()
    return log, reading.account


def _read(tables: list[Table], name: str, reading: Reading) -> pd.DataFrame:
    layout, table, others = layouts.recognise(name, tables, reading)
    rows = layout.read(table, reading, others)
    if rows.items is None and reading.options.items is not None:
        rows.items = open_items(reading.options.items, reading)
    reading.account.files, reading.account.encoding = len(table.parts), table.encoding
    if others := [other for other in others if other.names]:
        names = ", ".join(repr(other.name) for other in others[:5])
        reading.account.notes.append(
            f"Tables passed over, as no answers were recognised in them: {len(others)} ({names})."
        )
    return to_log(table.name, rows, reading)
