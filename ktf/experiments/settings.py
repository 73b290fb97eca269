"""Settings as they are typed on a command line."""

import argparse
from collections.abc import Iterable

from ktf.errors import UserError


def add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hparam", action="append", default=[], metavar="KEY=VALUE", help="a setting; repeatable")
    parser.add_argument("--epochs", type=int, metavar="N", help="the most epochs to train for")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")


def key_values(pairs: Iterable[str], flag: str = "hparam") -> dict[str, str]:
    """`KEY=VALUE` texts as a dict. A later value replaces an earlier one, so a flag can override a flagfile."""
    parts = [pair.partition("=") for pair in pairs]
    for key, equals, _ in parts:
        if not equals:
            raise UserError(f"--{flag}={key} has no value. Write it as --{flag}=KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in parts}


def model_settings(hparams: Iterable[str], epochs: int | None = None) -> dict[str, str]:
    settings = key_values(hparams) | ({} if epochs is None else {"epochs": str(epochs)})
    for name in settings.keys() & {"seed", "model", "verbose", "self"}:
        raise UserError(f"{name} is not one of a model's settings, so --hparam cannot set it.")
    return settings
