"""Every model on every benchmark."""

from ktf import models
from ktf.evaluation.metrics import Figures
from ktf.experiments.compare import is_level
from ktf.experiments.formats import Table, number
from ktf.experiments.tables.bench import Bench
from ktf.experiments.tables.layout import pivot


def table(bench: Bench) -> Table:
    records = bench.measure(bench.contenders(models.names()))
    note = "* marks the best model on a data set, and those whose paired 95% interval from it includes zero."
    return Table("Test AUC, and seconds of training", records, pivot(records, ("model",), "dataset", _cell), [note])


def _cell(record: Figures) -> str:
    leads = record["difference"] == 0 or is_level(record)
    return f"{number(record['auc'])}{'*' * leads} ({record['train_seconds']:.0f} s)"
