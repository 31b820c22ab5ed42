"""`wowcast evaluate`: how good the predictions are on some archives, beside baselines."""

import click
import cloup

from ..agents.settings import Settings
from ..evaluation import trees
from ..evaluation.recorder import Recorder
from ..evaluation.report import by_the_papers, in_time_order
from ..evaluation.tables import report_text
from ..evaluation.v2s_protocol import FOLDS
from .inputs import Inputs, with_inputs
from .options import with_settings
from .studies import KEPT_DELIVERIES, KEPT_OBSERVATIONS, Study, as_json, output, record, with_study

_PLOTS, _FORMATS = ("precision_recall", "calibration"), ("png", "svg", "pdf")


@cloup.command()
@with_inputs()
@with_study("JSON, and precision-recall and calibration plots,")
@cloup.option("--plots", type=click.Choice(_FORMATS), default="png", show_default=True, help="the plots' format")
@cloup.option("--no-trees", is_flag=True, help="leave out the boosted trees, which run if LightGBM is installed")
@cloup.option("--paper", is_flag=True, help="run each paper's own test instead")
@cloup.option(
    "--splits",
    type=click.IntRange(1, FOLDS),
    default=FOLDS,
    metavar="N",
    help="with --paper, how many of the five 80/20 splits to average (default: all)",
)
@with_settings()
def evaluate(
    inputs: Inputs, study: Study, plots: str, no_trees: bool, paper: bool, splits: int, settings: Settings
) -> None:
    archive = inputs.archive(study.out)
    prefix, with_trees = "paper_" * paper, not no_trees and trees.installed()
    json_name, plot_names = f"{prefix}evaluation.json", [f"{prefix}{plot}.{plots}" for plot in _PLOTS]
    with output(study.out, [json_name, *(f"{prefix}{plot}.{each}" for plot in _PLOTS for each in _FORMATS)]) as files:
        limit = study.keep or (KEPT_OBSERVATIONS if paper else KEPT_DELIVERIES)
        history, notes = record(archive, Recorder(settings, limit, judge=not paper, terms=paper or with_trees))
        if paper:
            report = by_the_papers(history, notes, study.filters, splits)
        else:
            report = in_time_order(history, notes, with_trees)
        files[json_name] = as_json(report, study.provenance(archive, inputs, settings, paper=paper, splits=splits))
        print(files[json_name].decode().rstrip() if study.json else report_text(report), flush=True)
        if study.out:
            from ..evaluation.plots import pictures  # matplotlib is slow to import

            files |= {
                name: picture for name, picture in zip(plot_names, pictures(report, plots), strict=True) if picture
            }
    if study.out and not study.json:
        print(f"\nWrote {', '.join(files)} in {study.out}.")
