"""ktf audit"""

import argparse

from ktf.cli.model_options import add_run_and_log, run_and_log
from ktf.cli.options import add_json
from ktf.cli.output import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_and_log(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    tracer, log = run_and_log(args)
    verdict = tracer.audit(log)
    if args.json:
        print_json(verdict)
    else:
        print_table(verdict["checks"], f"The largest change in {verdict['predictions']:,} logits up to an answer t")
        print("Passed: no prediction moved." if verdict["passed"] else "FAILED: this model uses the future.")
    return 0 if verdict["passed"] else 1
