"""Records laid out for reading."""

from collections.abc import Callable

from ktf.evaluation.metrics import Figures
from ktf.experiments.compare import is_level
from ktf.experiments.formats import NOT_RUN, number

CHANGES = "In brackets is the difference from {}; ~ marks one whose paired 95% interval includes zero."


def pivot(records: list[Figures], rows: tuple[str, ...], column: str, cell: Callable[[Figures], str]) -> list[dict]:
    """A row for each combination of the fields in `rows`, and a column for each value of the field `column`."""
    cells: dict[tuple, dict[str, str]] = {}
    for record in records:
        labels = {name: record[name] for name in rows}
        cells.setdefault(tuple(labels.values()), labels)[record[column]] = cell(record) if record["epochs"] else NOT_RUN
    return list(cells.values())


def auc_and_change(record: Figures) -> str:
    if record["difference_interval"] is None:
        return number(record["auc"])
    return f"{record['auc']:.4f} ({record['difference']:+.4f}{' ~' * is_level(record)})"
