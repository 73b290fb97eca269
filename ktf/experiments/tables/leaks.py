"""How much AUC each known leak adds, to the model with which it was published."""

import json
from pathlib import Path

from ktf import models
from ktf.errors import UserError
from ktf.evaluation.metrics import Figures
from ktf.experiments.contenders import Conditions, Contender, outcomes
from ktf.experiments.formats import NOT_RUN, Table, number
from ktf.experiments.tables import leaky
from ktf.experiments.tables.bench import Bench
from ktf.files import write_json
from ktf.training.display import Display
from ktf.training.fitting import Recipe
from ktf.training.plan import Plan
from ktf.training.study import carry_out


def table(bench: Bench) -> Table:
    if bench.models:
        raise UserError("Each leak has a model of its own, so this table takes no --models.")
    contenders = convolutional, attentive, recurrent = bench.contenders(["atckt", "sakt", "dkt"])
    window = models.find(attentive.model).Config.parse(attentive.settings).window
    records: list[Figures] = []
    for name, whole in bench.plans(["assist2009"], contenders):
        split, folder, conditions = whole.measured[0], bench.folder / name, bench.conditions
        plan, padded = Plan.single(split), Plan.single(leaky.with_padding_as_answers(split, window))
        repeated = Plan.single(leaky.with_a_row_for_each_skill(split))
        honest = {each.label: _test_figures(each, plan, folder, conditions) for each in contenders}
        leaks = {
            "layer norm over time": _normed_over_time(convolutional, plan, folder / "leak-time.json", conditions),
            "scored padding": _test_figures(attentive, padded, folder / "leak-padding", conditions),
            "a row for each skill": _test_figures(recurrent, repeated, folder / "leak-rows", conditions),
        }
        for (leak, figures), each in zip(leaks.items(), contenders, strict=True):
            records.append({"dataset": name, "leak": leak, "model": each.label} | _both(honest[each.label], figures))
    cells = [
        {name: record[name] for name in ("dataset", "leak", "model")}
        | {
            "without": number(record["auc"]) if record["answers"] else NOT_RUN,
            "with": number(record["leaky_auc"]) if record["leaky_answers"] else NOT_RUN,
            "added": number(record["added"], "+.4f"),
            "rows scored with it": number(record["leaky_answers"], ","),
        }
        for record in records
    ]
    return Table("Test AUC without and with each leak", records, cells, labels=3)


def _both(honest: Figures, leaked: Figures) -> Figures:
    before, after = honest.get("auc"), leaked.get("auc")
    added = None if before is None or after is None else after - before
    counts = {"answers": honest.get("answers"), "leaky_answers": leaked.get("answers")}
    return {"auc": before, "leaky_auc": after, "added": added} | counts


def _test_figures(contender: Contender, plan: Plan, folder: Path, conditions: Conditions) -> Figures:
    outcome = outcomes([contender], plan, folder, conditions).get(contender.label)
    return outcome.metrics["test"] if outcome else {}


def _normed_over_time(contender: Contender, plan: Plan, file: Path, conditions: Conditions) -> Figures:
    """Only the figures are kept: a run folder of a leaky model could be loaded and believed."""
    settings = leaky.NormedOverTime.Config.parse(contender.settings).model_dump(mode="json")
    request = {"data_checksum": plan.checksum(), "seed": conditions.seed, "settings": settings}
    kept = json.loads(file.read_bytes()) if file.exists() and not conditions.overwrite else {}
    if kept.get("request") != request:
        if conditions.collect_only:
            return {}
        recipe = Recipe(leaky.NormedOverTime, contender.settings, conditions.seed)
        kept = {"request": request, "metrics": carry_out(recipe, plan, Display(conditions.verbose)).metrics}
        if kept["metrics"]["interrupted"]:
            raise KeyboardInterrupt
        write_json(file, kept)
    return kept["metrics"]["test"]
