"""`wowcast evaluate`: how good the predictions are on some archives, beside baselines."""

import argparse

from ..evaluation.recorder import Recorder
from ..evaluation.report import by_the_papers, in_time_order
from ..evaluation.tables import report_text
from ..evaluation.v2s_protocol import FOLDS
from .inputs import archive_from
from .options import settings_from
from .studies import KEPT_DELIVERIES, KEPT_OBSERVATIONS, add_study, as_json, filters_from, output, record

_FILES = "evaluation.json", "precision_recall.png", "calibration.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, "JSON, and precision-recall and calibration plots,")
    parser.add_argument("--paper", action="store_true", help="run each paper's own test instead")
    parser.add_argument(
        "--splits",
        type=int,
        choices=range(1, FOLDS + 1),
        default=FOLDS,
        metavar="N",
        help="with --paper, how many of the five 80/20 splits to average (default: all)",
    )


def run(args: argparse.Namespace) -> None:
    settings, archive = settings_from(args), archive_from(args)
    json_name, *plot_names = names = ["paper_" * args.paper + name for name in _FILES]
    with output(args.out, names) as files:
        limit = args.keep or (KEPT_OBSERVATIONS if args.paper else KEPT_DELIVERIES)
        history, notes = record(archive, Recorder(settings, limit, judge=not args.paper, terms=args.paper))
        if args.paper:
            report = by_the_papers(history, notes, filters_from(args), args.splits)
        else:
            report = in_time_order(history, notes)
        files[json_name] = as_json(report)
        print(files[json_name].decode().rstrip() if args.json else report_text(report), flush=True)
        if args.out:
            from ..evaluation.plots import pictures  # matplotlib is slow to import

            files |= {name: picture for name, picture in zip(plot_names, pictures(report), strict=True) if picture}
    if args.out and not args.json:
        print(f"\nWrote {', '.join(files)} in {args.out}.")
