"""Several models on the same answers, with intervals for their AUCs and for the differences between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from ktf import models
from ktf.data.sequences import results, student_offsets
from ktf.data.splits import TEST
from ktf.errors import UserError, unknown
from ktf.evaluation.metrics import Figures, figures, interval, resampled_auc, scored
from ktf.experiments.contenders import Contender, Outcome
from ktf.experiments.formats import NOT_RUN, Table, number, span
from ktf.training.plan import Plan

INTERVALS = "Intervals are 95%, from resampling the test students. Differences are paired on the same samples."
_FIGURES = ("auc", "auc_interval", "difference", "difference_interval", "accuracy", "log_loss", "answers")
_OF_THE_RUN = ("validation_auc", "epochs", "epoch_seconds", "train_seconds")


def contenders_of(names: Sequence[str], settings: Mapping[str, str]) -> list[Contender]:
    """A setting goes to each of the models that has it, or if written MODEL.KEY to that model alone."""
    fields = {name: models.find(name).Config.model_fields for name in names}
    chosen: dict[str, dict[str, str]] = {name: {} for name in names}
    for text in sorted(settings, key=lambda text: "." in text):
        owner, _, key = text.rpartition(".")
        if owner and owner not in names:
            raise UserError(f"The setting {text} is for {owner}, which is not among the models being compared.")
        candidates = [owner] if owner else names
        if not (takers := [name for name in candidates if key in fields[name]]):
            raise unknown("setting", key, dict.fromkeys(known for name in candidates for known in fields[name]))
        for name in takers:
            chosen[name][key] = settings[text]
    return [Contender(name, name, own) for name, own in chosen.items()]


@dataclass(frozen=True)
class Answers:
    """A plan's test answers, in the order of a run's predictions."""

    rows: np.ndarray  # in the log
    student: np.ndarray
    correct: np.ndarray
    scored: np.ndarray

    @classmethod
    def of(cls, plan: Plan) -> "Answers":
        log = plan.measured[0].log
        rows = np.flatnonzero(np.any([split.role == TEST for split in plan.measured], axis=0))
        offsets, correct = student_offsets(log), results(log)
        return cls(rows, np.searchsorted(offsets, rows, side="right"), correct[rows], scored(correct, offsets)[rows])


def paired(
    labels: Sequence[str], outcomes: Mapping[str, Outcome], answers: Answers, reference: str | None = None
) -> dict[str, Figures]:
    """Figures for each label, all None if it was not run. Differences are from `reference`, by default the best."""
    correct, student = answers.correct[answers.scored], answers.student[answers.scored]
    rows: dict[str, Figures] = {}
    samples = {}
    for label, outcome in outcomes.items():
        probability, metrics = outcome.probability[answers.scored], outcome.metrics
        samples[label] = resampled_auc(correct, probability, student)
        rows[label] = figures(correct, probability) | {
            "auc_interval": interval(samples[label]),
            "validation_auc": metrics["validation"]["auc"],
            "epochs": len(metrics["epoch_seconds"]),
            "epoch_seconds": median(metrics["epoch_seconds"]),
            "train_seconds": metrics["train_seconds"],
        }
    reference = reference or min(rows, key=lambda label: _rank(rows[label]), default=None)
    if reference in rows and rows[reference]["auc"] is not None:
        for label, row in rows.items():
            row["difference"] = row["auc"] - rows[reference]["auc"]
            row["difference_interval"] = None if label == reference else interval(samples[label] - samples[reference])
    return {label: {name: rows.get(label, {}).get(name) for name in _FIGURES + _OF_THE_RUN} for label in labels}


def ranking(rows: Mapping[str, Figures], description: str) -> Table:
    """The table that `ktf compare` prints, with the best model first."""
    records = sorted(({"model": label, **row} for label, row in rows.items()), key=_rank)
    cells = [
        {
            "model": row["model"],
            "AUC": number(row["auc"]) if row["epochs"] else NOT_RUN,
            "95% interval": span(row["auc_interval"]),
            "from the best": number(row["difference"], "+.4f") if place else "-",
            "paired interval": span(row["difference_interval"], "+.4f"),
            "accuracy": number(row["accuracy"]),
            "log loss": number(row["log_loss"]),
            "training, s": number(row["train_seconds"], ".1f"),
        }
        for place, row in enumerate(records)
    ]
    notes = [INTERVALS]
    if level := [row["model"] for row in records[1:] if is_level(row)]:
        notes.append(f"These test students do not tell {records[0]['model']} apart from: {', '.join(level)}.")
    return Table(f"Test figures: {description}", records, cells, notes)


def is_level(row: Figures) -> bool:
    """Whether the interval of a row's difference from the reference includes zero."""
    return bool(row["difference_interval"]) and row["difference_interval"][0] <= 0 <= row["difference_interval"][1]


def _rank(row: Figures) -> tuple[float, float]:
    return -(row["auc"] or 0), np.inf if row["log_loss"] is None else row["log_loss"]
