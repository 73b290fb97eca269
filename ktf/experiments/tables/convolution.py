"""The convolutional models against DKT, in AUC and in time, as Shao and Zhang compare them."""

from ktf.evaluation.metrics import Figures
from ktf.experiments.formats import NOT_RUN, Table, number
from ktf.experiments.tables.bench import Bench
from ktf.experiments.tables.layout import CHANGES, auc_and_change


def table(bench: Bench) -> Table:
    contenders = bench.contenders(["dkt", "tckt", "atckt"])
    reference = contenders[0].label
    records = bench.measure(contenders, reference)
    references = {record["dataset"]: record for record in records if record["model"] == reference}
    records = [record | _time_ratios(record, references[record["dataset"]]) for record in records]
    cells = [
        {
            "dataset": record["dataset"],
            "model": record["model"],
            "AUC": auc_and_change(record) if record["epochs"] else NOT_RUN,
            "epochs": number(record["epochs"], "d"),
            "epoch, s": number(record["epoch_seconds"], ".2f"),
            "epoch ratio": number(record["epoch_ratio"], ".2f"),
            "training, s": number(record["train_seconds"], ".1f"),
            "training ratio": number(record["train_ratio"], ".2f"),
        }
        for record in records
    ]
    times = f"An epoch's time is the median, without validation. Ratios are to {reference}: under 1 is faster."
    return Table("Test AUC and training time", records, cells, [CHANGES.format(reference), times], labels=2)


def _time_ratios(record: Figures, reference: Figures) -> Figures:
    both = record["epochs"] and reference["epochs"]
    return {
        f"{part}_ratio": record[f"{part}_seconds"] / reference[f"{part}_seconds"] if both else None
        for part in ("epoch", "train")
    }
