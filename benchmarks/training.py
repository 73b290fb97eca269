"""Training epochs beside pyKT's and pyBKT's own models: the same students and sizes, one after the other in one run.

python3 -m venv .venv-rivals
.venv-rivals/bin/pip install torch pykt-toolkit==0.0.38 pyBKT 'scikit-learn<1.7'
python benchmarks/training.py --rivals=.venv-rivals/bin/python --models=dkt,sakt
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from ktf import models
from ktf.cli.output import print_table
from ktf.data import benchmarks, splits
from ktf.training.fitting import Recipe, fit

SIZES = {
    "dkt": {"size": 200},
    "sakt": {"size": 256, "heads": 8, "blocks": 1},
    "dkvmn": {"size": 200, "slots": 50},
    "akt": {"size": 256, "heads": 8, "blocks": 1},
    "gkt": {"size": 64, "graph": "dense"},
    "bkt": {},
}


def theirs(args, name, answers):
    with tempfile.TemporaryDirectory() as folder:
        answers.assign(skills=answers["skills"].map(lambda tags: "_".join(sorted(tags)))).to_csv(
            Path(folder, "log.csv")
        )
        command = [args.rivals, Path(__file__).with_name("rivals.py"), "log.csv", name, str(args.seconds)]
        printed = subprocess.run(
            [str(Path(command[0]).absolute()), *command[1:]], cwd=folder, stdout=subprocess.PIPE, check=True
        )
    return json.loads(printed.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rivals", required=True, help="a Python that has pyKT and pyBKT")
    parser.add_argument("--models", default=",".join(SIZES))
    parser.add_argument("--dataset", default="assist2009")
    parser.add_argument("--epochs", type=int, default=3, help="of ktf; the median is reported")
    parser.add_argument("--seconds", type=float, default=60, help="after which a pyKT epoch is scaled from its batches")
    args = parser.parse_args()
    answers = splits.of_folds(benchmarks.load_folds(args.dataset), 1).rows(splits.TRAIN)
    rows = []
    for name in args.models.split(","):
        # pyBKT takes one skill for each answer, so both get the first.
        log = answers.assign(skills=answers["skills"].list[:1]) if name == "bkt" else answers
        rival = theirs(args, name, log)
        fitted = fit(
            Recipe(models.find(name), {"window": 200, "epochs": args.epochs, **SIZES[name]}), splits.everyone(log)
        )
        seconds = median(epoch["seconds"] for epoch in fitted.progress.epochs)
        row = {"model": name, "theirs_s": rival.pop("seconds"), "ktf_s": seconds}
        rows.append(row | {"ratio": row["theirs_s"] / seconds} | rival)
        if name == "bkt":
            chance = fitted.predictor.probabilities(fitted.sequences)
            rows[-1]["ktf_log_loss"] = float(
                -np.log(np.where(fitted.sequences.correct == 1, chance, 1 - chance)).mean()
            )
        print_table(rows[-1:], args.dataset)


if __name__ == "__main__":
    main()
