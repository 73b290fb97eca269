"""ktf pretrain"""

import argparse

from ktf.cli.model_options import training_log
from ktf.cli.options import add_json, add_log
from ktf.cli.output import print_json, print_table, printable
from ktf.experiments.settings import add_training, model_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    parser.add_argument("--output_dir", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--method", metavar="NAME", help="masked (the default) or bipartite")
    add_training(parser)
    students = parser.add_mutually_exclusive_group()
    students.add_argument("--fold", type=int, metavar="K", help="learn from the training students of this fold")
    students.add_argument("--everyone", action="store_true", help="hold nobody out, for use on other students")
    parser.add_argument("--overwrite", action="store_true", help="replace the embeddings in --output_dir")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    settings = model_settings(args.hparam, args.epochs)
    method = args.method or settings.pop("pretrain", "masked")
    log = training_log(args)

    from ktf.data.splits import everyone
    from ktf.pretraining import pretrain
    from ktf.pretraining.embeddings import check_free
    from ktf.training.plan import plan_for

    check_free(args.output_dir, args.overwrite)
    split = plan_for(log, fold=args.fold, data_dir=args.data_dir).measured[0]
    embeddings = pretrain(everyone(split.log) if args.everyone else split, method, settings, args.seed, verbose=True)
    embeddings.save(args.output_dir, args.overwrite)
    record = embeddings.record
    summary = {
        "method": method,
        "students": len(embeddings.learned),
        "answers": record["answers"],
        "items": len(embeddings.items),
        "skills": len(embeddings.skills),
        "width": embeddings.item_vectors.shape[1],
        "loss": record["losses"][-1],
        "seconds": record["seconds"],
    }
    if args.json:
        print_json({"folder": args.output_dir} | summary | record)
    else:
        print_table(summary)
        print(printable(f"Saved. Train from them with --hparam=pretrain={args.output_dir} --hparam=exercise=item"))
