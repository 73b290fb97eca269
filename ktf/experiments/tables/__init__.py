"""The papers' experiments, each as one command.

python -m ktf.experiments.tables NAME --output_dir=DIR

Each table is a module here whose `table(bench)` returns it. Runs are kept in DIR/DATASET/LABEL, and tables share them.
"""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from ktf.errors import UserError, plain_errors, unknown
from ktf.experiments.formats import add_format
from ktf.experiments.parser import Parser
from ktf.experiments.settings import add_training, model_settings

TABLES = {
    "benchmarks": "every model on every benchmark",
    "sakt_ablations": "SAKT without each of its parts",
    "convolution": "the convolutional models against DKT, in AUC and in time",
    "pretraining": "each kind of pre-training, into DKT, DKVMN and GKT",
    "leaks": "the AUC that each known leak adds",
}


def main(argv: Sequence[str] | None = None) -> int:
    with plain_errors():
        args = _parser().parse(list(sys.argv[1:] if argv is None else argv))
        if args.name not in TABLES:
            raise unknown("table", args.name, TABLES)
        if args.collect_only and args.overwrite:
            raise UserError("Give --collect_only or --overwrite, not both.")
        if not 0 < args.minutes < 1e6:
            raise UserError(f"--minutes must be above 0 and under a million, not {args.minutes}.")

        from ktf.experiments.contenders import Conditions
        from ktf.experiments.tables.bench import Bench

        conditions = Conditions(args.seed, args.minutes, args.collect_only, args.overwrite, verbose=True)
        settings = model_settings(args.hparam, args.epochs)
        bench = Bench(args.output_dir.expanduser(), args.datasets, args.models, settings, conditions, args.data_dir)
        print(importlib.import_module(f"{__name__}.{args.name}").table(bench).render(args.format), end="")
    return 0


def _parser() -> Parser:
    listed = "\n".join(f"  {name:<16}{summary}" for name, summary in TABLES.items())
    parser = Parser(f"python -m {__name__}", f"tables:\n{listed}", "--hparam works as for `ktf compare`.")
    parser.add_argument("name", metavar="NAME", help="the table to make")
    parser.add_argument("--output_dir", type=Path, required=True, metavar="DIR", help="where the runs are kept")
    parser.add_argument("--datasets", type=_names, default=[], metavar="A,B", help="benchmarks' names, or logs")
    parser.add_argument("--models", type=_names, default=[], metavar="A,B", help="in place of the table's own")
    add_training(parser)
    parser.add_argument("--minutes", type=float, default=20, metavar="N", help="the limit for one run (default: 20)")
    parser.add_argument("--collect_only", action="store_true", help="train nothing, and show the finished runs")
    parser.add_argument("--overwrite", action="store_true", help="train finished runs again")
    parser.add_argument("--data_dir", metavar="DIR", help="where benchmarks are kept (default: $KTF_DATA_DIR)")
    add_format(parser)
    return parser


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
