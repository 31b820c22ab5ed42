"""A report as lines of text."""

from collections.abc import Iterable, Iterator, Sequence

from .forecasts import RANGE_FROM, AtAge, Day, Tweets
from .readers import Readers
from .report import NAMES, Report
from .surprise_protocol import SurpriseProtocol
from .v2s_protocol import Size, Spread, V2sProtocol


def cell(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Iterator[str]:
    """The first `left` columns are words, and the others numbers."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (text.ljust(widths[i]) if i < left else text.rjust(widths[i]) for i, text in enumerate(line))
        yield "  " + "   ".join(cells).rstrip()


def _readers(readers: Readers) -> Iterator[str]:
    yield "Who retweets what they read"
    yield (
        f"The later {readers.observations:,} observations, {readers.positives:,} of them retweets."
        f" Guessing has average precision {readers.positives / readers.observations:.3f}."
    )
    rows = ([NAMES[name], cell(q.ap), cell(q.auc), cell(q.rce, ".1f")] for name, q in readers.models.items())
    yield from table(["", "average precision", "AUC", "log loss saved, %"], rows)


def _forecasts(tweets: Tweets) -> Iterator[str]:
    counts = " to ".join(f"{count:,}" for count in dict.fromkeys(tweets.threshold))
    yield "Retweets in the first hour"
    yield f"The later {tweets.tweets:,} tweets, of which {tweets.viral:,} went viral ({counts} retweets)."
    rows = (
        [f"{at.age} s", NAMES[name], cell(model.msle), cell(model.viral.ap if model.viral else None)]
        for at in tweets.ages
        for name, model in at.models.items()
    )
    yield from table(["age", "", "squared log error", "average precision for viral"], rows, left=2)
    yield from _ranges(tweets.ages)


def _day(day: Day) -> Iterator[str]:
    yield "Retweets in the first 24 hours"
    yield f"The later {day.tweets:,} tweets of those that were followed for as long."
    rows = ([f"{at.age} s", NAMES[name], cell(model.msle)] for at in day.ages for name, model in at.models.items())
    yield from table(["age", "", "squared log error"], rows, left=2)
    yield from _ranges(day.ages)


def _ranges(ages: list[AtAge]) -> Iterator[str]:
    for at in ages:
        if at.in_range is not None:
            yield (
                f"At {at.age} s, the 80% range held {at.in_range:.0%} of outcomes,"
                f" among {at.ranged:,} tweets with {RANGE_FROM} or more retweets by then."
            )


def _alerts(tweets: Tweets) -> Iterator[str]:
    yield "Alerts on those tweets"
    rows = (
        [
            NAMES[name],
            *(f"{count:,}" for count in (rule.alerts, rule.early, rule.late, rule.false, rule.missed)),
            cell(rule.precision),
            cell(rule.recall),
            cell(rule.median_lead, ",.0f"),
        ]
        for name, rule in tweets.alerts.items()
    )
    yield from table(["", "alerts", "early", "late", "false", "missed", "precision", "recall", "median lead, s"], rows)


def describe(size: Size) -> str:
    return (
        f"The filters leave {size.observations:,} of {size.unfiltered:,} observations:"
        f" {size.positives:,} retweets, {size.tweets:,} tweets, {size.authors:,} authors, {size.readers:,} readers."
    )


def _v2s_paper(result: V2sProtocol) -> Iterator[str]:
    def spread(found: Spread | None) -> str:
        return f"{found.mean:.3f}" + f" +/- {found.deviation:.3f}" * (result.splits > 1) if found else "-"

    yield "The V2S paper's test"
    yield describe(result.size)
    yield (
        f"Average precision on {result.splits} random 80/20 split{'s' * (result.splits > 1)}."
        f" Guessing has {result.size.positives / result.size.observations:.3f}. Smoothed rates are not in the paper."
    )
    rows = ([NAMES[name], spread(model.whole), spread(model.retweeters)] for name, model in result.models.items())
    yield from table(["", "all readers", "readers with a retweet"], rows)


def _surprise_paper(result: SurpriseProtocol) -> Iterator[str]:
    yield "The surprise paper's test"
    yield (
        f"The {result.readers} most active readers' last {result.positives:,} retweets, and {result.negatives:,} tweets"
        f" that {result.readers_with_negatives} of them read meanwhile and did not retweet."
    )
    rows = ([NAMES[r.divergence], r.terms, cell(r.recall), cell(r.false_alarms), cell(r.auc)] for r in result.results)
    yield from table(["", "", "recall", "false alarms", "AUC"], rows, left=2)
    yield "Surprise tells retweets apart only as far as recall exceeds false alarms, and AUC exceeds 0.5."


def report_text(report: Report) -> str:
    sections = [
        _readers(report.readers) if report.readers else (),
        _forecasts(report.tweets) if report.tweets else (),
        _alerts(report.tweets) if report.tweets else (),
        _day(report.tweets.day) if report.tweets and report.tweets.day else (),
        _v2s_paper(report.v2s_paper) if report.v2s_paper else (),
        _surprise_paper(report.surprise_paper) if report.surprise_paper else (),
        report.notes,
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))
