"""Pre-training into item-level models: each task alone and both, on fewer students, and on rare and unseen items."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ktf import pretraining
from ktf.data.sequences import results, student_offsets
from ktf.data.splits import TRAIN, Split
from ktf.data.students import student_hashes
from ktf.errors import UserError
from ktf.evaluation.metrics import Figures
from ktf.experiments.compare import Answers, paired
from ktf.experiments.contenders import Conditions, Contender, outcomes
from ktf.experiments.formats import Table
from ktf.experiments.tables.bench import Bench
from ktf.experiments.tables.layout import CHANGES, auc_and_change, pivot
from ktf.training.plan import Plan

KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "skill_task": ("masked", {"item_task": 0}),
    "item_task": ("masked", {"skill_task": 0}),
    "masked": ("masked", {}),
    "bipartite": ("bipartite", {}),
}
RARE = 3  # training answers, at most


def table(bench: Bench) -> Table:
    contenders, records = bench.contenders(["dkt", "dkvmn", "gkt"]), []
    for name, plan in bench.plans(["assist2009"], contenders):
        for share, split in {"all": plan.measured[0], "tenth": with_fewer_students(plan.measured[0], 0.1)}.items():
            found = _measure(contenders, Plan.single(split), bench.folder / name / f"pretraining-{share}", bench)
            records += [{"dataset": name, "students": share} | record for record in found]
    shown = [
        record | {"part": f"{record['items']} items" if record["students"] == "all" else "10% of students"}
        for record in records
        if record["students"] == "all" or record["items"] == "all"
    ]
    rows = ("dataset", "model", "pretraining")[len(bench.datasets) < 2 :]
    notes = [CHANGES.format("no pre-training"), f"A rare item has 1 to {RARE} training answers."]
    return Table("Test AUC with exercise=item", records, pivot(shown, rows, "part", auc_and_change), notes, len(rows))


def with_fewer_students(split: Split, share: float) -> Split:
    """A share of the training students, with the same students to validate and test."""
    trains = np.flatnonzero(~split.students_with(split.role != TRAIN))
    kept = np.ones(len(student_offsets(split.log)) - 1, bool)
    kept[trains[np.argsort(student_hashes(split.log)[trains])][max(1, round(share * len(trains))) :]] = False
    rows = np.repeat(kept, np.diff(student_offsets(split.log)))
    description = f"{split.description}; {share:.0%} of the training students"
    return Split(split.log[rows].reset_index(drop=True), split.role[rows], description)


def _measure(contenders: list[Contender], plan: Plan, folder: Path, bench: Bench) -> list[Figures]:
    starts: dict[str, dict[str, str]] = {"none": {}}
    for kind in KINDS:
        if saved := _embeddings(kind, plan, folder / f"embeddings-{kind}", bench.conditions):
            starts[kind] = {"pretrain": str(saved.resolve())}
    records, parts = [], _by_rarity(plan)
    for each in contenders:
        labels = {kind: f"{each.label}-{kind}" for kind in ("none", *KINDS)}
        variants = [
            Contender(labels[kind], each.model, {"exercise": "item", **each.settings, **start})
            for kind, start in starts.items()
        ]
        found = outcomes(variants, plan, folder, bench.conditions)
        for part, answers in parts.items():
            rows = paired(list(labels.values()), found, answers, labels["none"])
            records += [
                {"model": each.label, "pretraining": kind, "items": part} | rows[labels[kind]] for kind in labels
            ]
    return records


def _embeddings(kind: str, plan: Plan, folder: Path, conditions: Conditions) -> Path | None:
    """The folder of a kind's embeddings, which are learned once for all models."""
    request = {"data_checksum": plan.checksum(), "seed": conditions.seed}
    if folder.exists() and not conditions.overwrite:
        if not request.items() <= pretraining.Embeddings.load(folder).record.items():
            raise UserError(f"{folder} was learned from other data or with another seed. Remove it, or --overwrite.")
    elif conditions.collect_only:
        return None
    else:
        made = pretraining.pretrain(plan.measured[0], *KINDS[kind], conditions.seed, conditions.verbose)
        replace(made, record=made.record | request).save(folder, conditions.overwrite)
    return folder


def _by_rarity(plan: Plan) -> dict[str, Answers]:
    split, answers = plan.measured[0], Answers.of(plan)
    item = pd.factorize(split.log["item"])[0]
    seen = np.bincount(item, (split.role == TRAIN) & (results(split.log) >= 0))[item[answers.rows]]
    parts = {"all": seen >= 0, "rare": (seen > 0) & (seen <= RARE), "unseen": seen == 0}
    return {name: replace(answers, scored=answers.scored & chosen) for name, chosen in parts.items()}
