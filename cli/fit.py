"""`wowcast fit`: V2S by its paper's batch method, with the paper's rankings."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cloup
import msgspec
import pyarrow as pa

from ..agents.local import saving
from ..agents.local.pipeline import Pipeline
from ..agents.settings import Settings
from ..agents.shard.factors import Values
from ..evaluation import batch
from ..evaluation.filters import ENOUGH, Dataset, strictest
from ..evaluation.history import History
from ..evaluation.metrics import Unsupported
from ..evaluation.rankings import Correlations, Rankings, rankings
from ..evaluation.readers import require_observations
from ..evaluation.recorder import Recorder
from ..evaluation.tables import cell, describe, table
from ..evaluation.v2s_protocol import Size, size_of
from ..outputs.csv_text import csv_header, csv_rows
from ..state.checkpoints.store import Store
from ..streams.archive import Archive
from ..streams.errors import UserError
from .inputs import Inputs, with_inputs
from .options import PATH, with_settings
from .studies import KEPT_OBSERVATIONS, Study, as_json, output, record, with_study
from .terminal import plain

_TABLES = "topic_rankings.csv", "viral_users.csv", "susceptible_users.csv"
_SUMMARY = "fit.json"
_SHOWN = 10
_RANKED_BY = 'Factors are ranked by "at least": a lower bound, which is low if the retweets involve few accounts.'
_MEASURES = "popularity", "retweet_popularity", "virality"
_CORRELATED = (  # in the order of `Correlations`, with what the paper found
    ("topics' popularity and retweet popularity", "0.536"),
    ("topics' popularity and virality", "0.686"),
    ("topics' retweet popularity and virality", "0.912"),
    ("an author's tweets and retweets received (median)", "low"),
    ("a reader's reading and retweets (median)", "low"),
    ("a user's virality and susceptibility (median)", "low"),
)


class Summary(msgspec.Struct):
    size: Size
    objective: list[float]
    correlations: Correlations
    topics: list[dict]
    viral_users: list[dict]  # the first few of each table
    susceptible_users: list[dict]
    reader_sample: int
    notes: list[str]


def _words(topic: dict) -> str:
    return plain(" ".join(topic["words"].split()[:5]))


def _figures(row: dict, factor: str) -> list[str]:
    return [cell(row[factor]), cell(row["lower_bound"]), f"{row['accounts']:,}"]


def _topic_lines(topics: list[dict]) -> Iterator[str]:
    yield "The leading topics by each measure, with their ranks"
    leading = [topic for topic in topics if any((topic[f"{name}_rank"] or 99) <= _SHOWN // 2 for name in _MEASURES)]
    rows = (
        [_words(topic), *(cell(topic[f"{name}_rank"], ".0f") for name in _MEASURES), *_figures(topic, "virality")]
        for topic in leading
        if topic["words"]
    )
    yield from table(["", "popularity", "retweet popularity", "virality", "(factor)", "at least", "accounts"], rows)


def _user_lines(title: str, factor: str, users: list[dict], topics: list[dict]) -> Iterator[str]:
    words = {topic["topic"]: _words(topic) for topic in topics}
    rows = (
        [plain(u["user"]), words[u["topic"]], *_figures(u, factor), f"{u['retweets']:,} of {u['observations']:,}"]
        for u in users
    )
    yield title
    yield from table(["", "topic", factor, "at least", "accounts", "retweeted"], rows, left=2)


def _text(summary: Summary) -> str:
    first, *_, last = summary.objective
    found = zip(_CORRELATED, msgspec.structs.astuple(summary.correlations), strict=True)
    sections = [
        [
            describe(summary.size),
            f"{len(summary.objective) - 1} rounds took the objective from {first:,.1f} to {last:,.1f}.",
        ],
        _topic_lines(summary.topics),
        _user_lines("The most viral authors", "virality", summary.viral_users, summary.topics),
        _user_lines("The most susceptible readers", "susceptibility", summary.susceptible_users, summary.topics),
        [_RANKED_BY],
        ["Rank correlations over topics", *table(["", "here", "paper"], ([a, cell(r), b] for (a, b), r in found))],
        summary.notes,
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _csv(rows: pa.RecordBatch) -> bytes:
    return csv_header(rows.schema.names) + csv_rows(rows)


def _plant(pipeline: Pipeline, history: History, data: Dataset, factors: batch.Factors) -> None:
    authors = Values(history.users[data.authors.users], data.authors.topics, factors.authors)
    readers = Values(history.users[data.readers.users], data.readers.topics, factors.readers)
    pipeline.shard.plant(factors.topics, authors, readers)


def _summary(history: History, data: Dataset, fit: batch.Fit, ranked: Rankings, notes: list[str]) -> Summary:
    leaders = ranked.topics.to_pylist(), ranked.authors[:_SHOWN].to_pylist(), ranked.readers[:_SHOWN].to_pylist()
    return Summary(size_of(history, data), fit.objective, ranked.correlations, *leaders, history.reader_sample, notes)


@cloup.command()
@with_inputs()
@with_study("the whole rankings")
@cloup.option("--state", type=PATH, metavar="DIR", help="start a new state here, for a later run to go on from")
@with_settings()
def fit(inputs: Inputs, study: Study, state: Path | None, settings: Settings) -> None:
    recorder = Recorder(settings, study.keep or KEPT_OBSERVATIONS)
    archive = inputs.archive(study.out)
    with ExitStack() as stack:
        if (store := state and stack.enter_context(Store(state))) and store.note():
            raise UserError(f"{state} already holds a state, which a fit would replace; choose a new folder")
        files = stack.enter_context(output(study.out, [_SUMMARY, *_TABLES]))
        history, notes = record(archive, recorder)
        try:
            require_observations(history, "V2S cannot be fitted")
            filters, data = strictest(history, study.loosenings)
        except Unsupported as reason:
            raise UserError(str(reason)) from None
        if filters != study.filters:
            notes.append(
                f"The paper's filters left fewer than {ENOUGH} retweets, so they were loosened to"
                f" --min-tweets {filters.tweets} --min-focus {filters.focus:g}."
            )
        made_by = study._replace(min_tweets=filters.tweets, min_focus=filters.focus).provenance(
            archive, inputs, settings
        )
        fitted = batch.fit(history, history.retweets, data)
        ranked = rankings(history, data, fitted.factors, recorder.pipeline.annotator.topic_words())
        if store:
            _plant(recorder.pipeline, history, data, fitted.factors)
            progress = saving.Progress(runs=[made_by], finished_files=Archive.digests_in(archive.identity))
            saving.save(store, recorder.pipeline, progress)
        summary = _summary(history, data, fitted, ranked, notes)
        files[_SUMMARY] = as_json(summary, made_by)
        files |= dict(zip(_TABLES, map(_csv, (ranked.topics, ranked.authors, ranked.readers)), strict=True))
    print(files[_SUMMARY].decode().rstrip() if study.json else _text(summary))
    if study.out and not study.json:
        print(f"\nWrote {', '.join(files)} in {study.out}.")
    if state and not study.json:
        print(f"\nA run with --state {state} will go on from this fit.")
