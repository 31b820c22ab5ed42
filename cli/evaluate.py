"""`wowcast evaluate`: how good the predictions are on some archives, beside baselines."""

import click
import cloup

from ..agents.settings import Settings
from ..evaluation.recorder import Recorder
from ..evaluation.report import by_the_papers, in_time_order
from ..evaluation.tables import report_text
from ..evaluation.v2s_protocol import FOLDS
from .inputs import Inputs, with_inputs
from .options import with_settings
from .studies import KEPT_DELIVERIES, KEPT_OBSERVATIONS, Study, as_json, output, record, with_study

_FILES = "evaluation.json", "precision_recall.png", "calibration.png"


@cloup.command()
@with_inputs()
@with_study("JSON, and precision-recall and calibration plots,")
@cloup.option("--paper", is_flag=True, help="run each paper's own test instead")
@cloup.option(
    "--splits",
    type=click.IntRange(1, FOLDS),
    default=FOLDS,
    metavar="N",
    help="with --paper, how many of the five 80/20 splits to average (default: all)",
)
@with_settings()
def evaluate(inputs: Inputs, study: Study, paper: bool, splits: int, settings: Settings) -> None:
    archive = inputs.archive(study.out)
    json_name, *plot_names = names = ["paper_" * paper + name for name in _FILES]
    with output(study.out, names) as files:
        limit = study.keep or (KEPT_OBSERVATIONS if paper else KEPT_DELIVERIES)
        history, notes = record(archive, Recorder(settings, limit, judge=not paper, terms=paper))
        report = by_the_papers(history, notes, study.filters, splits) if paper else in_time_order(history, notes)
        files[json_name] = as_json(report, study.provenance(archive, inputs, settings, paper=paper, splits=splits))
        print(files[json_name].decode().rstrip() if study.json else report_text(report), flush=True)
        if study.out:
            from ..evaluation.plots import pictures  # matplotlib is slow to import

            files |= {name: picture for name, picture in zip(plot_names, pictures(report), strict=True) if picture}
    if study.out and not study.json:
        print(f"\nWrote {', '.join(files)} in {study.out}.")
