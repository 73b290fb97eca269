"""SAKT without each of its parts, as in the ablation study of Pandey and Karypis (2019)."""

from typing import Any

from ktf.errors import UserError
from ktf.experiments.contenders import Contender
from ktf.experiments.formats import Table
from ktf.experiments.tables.bench import Bench
from ktf.experiments.tables.layout import CHANGES, auc_and_change, pivot

ABLATIONS: dict[str, dict[str, Any]] = {
    "no_positions": {"positions": False},
    "no_residuals": {"residuals": False},
    "no_dropout": {"dropout": 0},
    "one_head": {"heads": 1},
    "no_block": {"blocks": 0},
    "two_blocks": {"blocks": 2},
}


def table(bench: Bench) -> Table:
    whole, *others = bench.contenders(["sakt"])
    if others:
        raise UserError("This table takes one model.")
    ablated = [
        Contender(f"{whole.label}-{name}", whole.model, {**whole.settings, **change})
        for name, change in ABLATIONS.items()
    ]
    records = bench.measure([whole, *ablated], whole.label)
    cells = pivot(records, ("model",), "dataset", auc_and_change)
    return Table("Test AUC with one part changed", records, cells, [CHANGES.format("the whole model")])
