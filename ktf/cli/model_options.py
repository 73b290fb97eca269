"""Arguments and output of the commands that train or load a model."""

import argparse
from typing import TYPE_CHECKING

from ktf.cli.options import add_log, reading_options

if TYPE_CHECKING:
    import pandas as pd

    from ktf.tracer import Tracer


def add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hparam", action="append", default=[], metavar="KEY=VALUE", help="a setting; repeatable")
    parser.add_argument("--epochs", type=int, metavar="N", help="the most epochs to train for")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")


def add_run_and_log(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, as `ktf train` writes")
    add_log(parser)


def run_and_log(args: argparse.Namespace) -> "tuple[Tracer, pd.DataFrame]":
    """The log is read first, so that a mistake in it is reported without waiting for TensorFlow."""
    from ktf.data.sources import read_to_predict

    log = read_to_predict(args.log, **reading_options(args))

    from ktf.tracer import load

    return load(args.run), log
