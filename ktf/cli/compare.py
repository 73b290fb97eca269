"""ktf compare"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

from ktf.cli.model_options import add_split, separate_test, training_log
from ktf.cli.options import add_log
from ktf.cli.output import printable
from ktf.errors import UserError
from ktf.experiments.formats import add_format
from ktf.experiments.settings import add_training, model_settings
from ktf.files import write_text

_SAVED = {"markdown": "comparison.md", "csv": "comparison.csv", "latex": "comparison.tex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    parser.add_argument("--models", required=True, metavar="A,B,C", help="the models to compare, or 'all'")
    parser.add_argument("--output_dir", metavar="DIR", help="holds a run for each model (default: under runs/)")
    add_training(parser)
    add_split(parser)
    parser.add_argument("--overwrite", action="store_true", help="train again the runs in --output_dir")
    add_format(parser)
    parser.epilog = "--hparam=KEY=VALUE goes to every model that has the setting, and MODEL.KEY=VALUE to one."


def run(args: argparse.Namespace) -> None:
    settings = model_settings(args.hparam, args.epochs)
    if not (names := list(dict.fromkeys(args.models.replace(",", " ").split()))):
        raise UserError("--models names no model. Write it like --models=dkt,sakt.")
    log, test = training_log(args), separate_test(args)

    from ktf import models
    from ktf.experiments import compare
    from ktf.experiments.contenders import Conditions, learned_before, outcomes
    from ktf.training.plan import plan_for

    contenders = compare.contenders_of(models.names() if names == ["all"] else names, settings)
    plan = plan_for(log, test, args.split, learned=learned_before(contenders), data_dir=args.data_dir)
    answers = compare.Answers.of(plan)
    if not answers.scored.any():
        raise UserError(f"There are no test answers to compare the models on ({plan.description}).")
    # The default folder depends on what was asked, so the same command finds its earlier runs.
    request = json.dumps([plan.checksum(), settings, args.seed], sort_keys=True)
    default = f"runs/compare-{hashlib.sha256(request.encode()).hexdigest()[:10]}"
    folder = Path(args.output_dir or default).expanduser()
    found = outcomes(contenders, plan, folder, Conditions(args.seed, overwrite=args.overwrite, verbose=True))
    table = compare.ranking(compare.paired(list(found), found, answers), plan.description)
    for form, name in _SAVED.items():
        write_text(folder / name, table.render(form))
    print(table.render(args.format), end="")
    print(printable(f"The runs, and the table as Markdown, CSV and LaTeX, are in {folder}."), file=sys.stderr)
