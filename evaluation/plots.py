"""A report's precision-recall and calibration plots. Figures are made without pyplot, so no window ever opens."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from .metrics import Quality
from .report import NAMES, Report

# Okabe and Ito's colours, which colour-blind people can tell apart. The product's own lines are solid.
_STYLES: dict[str, tuple[str, str]] = {
    "p_retweet": ("#0072B2", "-"),
    "forecast": ("#0072B2", "-"),
    "without_surprise": ("#56B4E9", "-"),
    "v2s": ("#D55E00", "-"),
    "smoothed_rates": ("#000000", "--"),
    "szabo_huberman": ("#000000", "--"),
    "boosted_trees": ("#E69F00", "--"),
    "b1": ("#009E73", "--"),
    "b2": ("#009E73", ":"),
    "b3": ("#009E73", "-."),
    "ctr": ("#CC79A7", "--"),
    "seismic": ("#E69F00", "-."),
}
_AGE_COLOURS = "#56B4E9", "#009E73", "#0072B2"
Panel = Callable[[Any], None]


def _precision_recall(title: str, curves: dict[str, tuple[list[float], float]], base_rate: float) -> Panel:
    def draw(axes: Any) -> None:
        for name, (precision, ap) in curves.items():
            recall, (colour, dashes) = np.arange(1, len(precision) + 1) / len(precision), _STYLES[name]
            axes.plot(recall, precision, color=colour, linestyle=dashes, label=f"{NAMES[name]}  {ap:.3f}")
        axes.axhline(base_rate, color="#999999", linewidth=0.8, label=f"guessing  {base_rate:.3f}")
        axes.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))

    return draw


def _calibration(title: str, lines: list[tuple[str, tuple[str, str], Quality]]) -> Panel:
    def draw(axes: Any) -> None:
        axes.plot([0, 1], [0, 1], color="#999999", linewidth=0.8, label="perfect")
        for label, (colour, dashes), quality in lines:
            points = np.array([(part.predicted, part.observed) for part in quality.calibration])
            axes.plot(*points.T, color=colour, linestyle=dashes, marker="o", markersize=4, label=label, clip_on=False)
        roots = lambda x: np.sqrt(np.maximum(x, 0)), np.square
        ticks = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
        axes.set_xscale("function", functions=roots)
        axes.set_yscale("function", functions=roots)
        axes.set_xticks(ticks, [f"{tick:.0%}" for tick in ticks])
        axes.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
        axes.set(title=title, xlabel="chance given", ylabel="how often it happened", xlim=(0, 1), ylim=(0, 1))

    return draw


def _precision_recall_panels(report: Report) -> Iterator[Panel]:
    if readers := report.readers:
        curves = {name: (q.precision, q.ap) for name, q in readers.models.items()}
        yield _precision_recall("Who retweets what they read", curves, readers.positives / readers.observations)
    if tweets := report.tweets:
        for at in tweets.ages:
            if curves := {name: (m.viral.precision, m.viral.ap) for name, m in at.models.items() if m.viral}:
                yield _precision_recall(f"Which tweets go viral, at {at.age} s", curves, tweets.viral / tweets.tweets)
    if paper := report.v2s_paper:
        curves = {name: (model.precision, model.whole.mean) for name, model in paper.models.items()}
        yield _precision_recall("The V2S paper's test", curves, paper.size.positives / paper.size.observations)


def _calibration_panels(report: Report) -> Iterator[Panel]:
    if report.readers:
        lines = [(NAMES[name], _STYLES[name], q) for name, q in report.readers.models.items() if q.calibration]
        yield _calibration("The chance of a retweet", lines)
    if report.tweets:
        found = zip(report.tweets.ages, _AGE_COLOURS, strict=True)
        lines = [(f"at {at.age} s", (colour, "-"), q) for at, colour in found if (q := at.models["forecast"].viral)]
        if lines:
            yield _calibration("The chance of going viral", lines)


def _figure(panels: list[Panel]) -> Figure:
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure((6 * columns, 5.4 * rows), dpi=110, layout="constrained")
    for number, draw in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        draw(axes)
        axes.grid(color="#eeeeee")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=9, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.13))
    return figure


def _picture(panels: list[Panel], format: str) -> bytes | None:
    """With no date and no random ids, so that the same report gives the same bytes."""
    if not panels:
        return None
    undated = {"CreationDate" if format == "pdf" else "Date": None}
    with rc_context({"svg.hashsalt": "wowcast", "pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
        _figure(panels).savefig(buffer := io.BytesIO(), format=format, metadata=undated)
    return buffer.getvalue()


def pictures(report: Report, format: str) -> tuple[bytes | None, bytes | None]:
    """Precision-recall and calibration, as "png", "svg" or "pdf". One with nothing to show is None."""
    return _picture(list(_precision_recall_panels(report)), format), _picture(list(_calibration_panels(report)), format)
