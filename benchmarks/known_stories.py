"""Scores a replay's stories against known ones, beside hashtags and topics; and adjusted surprise against length.

    wowcast replay STREAM --out RESULTS && python benchmarks/known_stories.py RESULTS [KNOWN]

KNOWN is a JSON list of stories, each with a regular expression `pattern`, and optionally the UTC days `from` and `to`.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.stats import spearmanr

LARGEST = 100  # groups that a known story may be matched with


def columns(path: Path) -> dict[str, np.ndarray]:
    types = csv.ConvertOptions(column_types={"story": pa.string(), "tweet_id": pa.string()})
    table = csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=types)
    return {name: table[name].to_numpy() for name in table.column_names}


def members(story: dict[str, str], texts: list[str], days: np.ndarray) -> np.ndarray:
    pattern = re.compile(story["pattern"], re.IGNORECASE | re.DOTALL)
    within = (days >= np.datetime64(story.get("from", "1970"))) & (days <= np.datetime64(story.get("to", "9999")))
    return np.array([inside and bool(pattern.search(text)) for text, inside in zip(texts, within, strict=True)])


def mean_f1(groups: list[str], weights: np.ndarray, known: list[np.ndarray]) -> float:
    """Each known story takes its best group. A tweet whose group is "" is in none."""
    names, numbers = np.unique(groups, return_inverse=True)
    sizes = np.bincount(numbers, weights) * (names != "")
    largest = [group for group in np.argsort(-sizes)[:LARGEST] if sizes[group]]
    overlaps = np.array([np.bincount(numbers, weights * inside)[largest] for inside in known])
    totals = np.array([weights @ inside for inside in known])
    return float((2 * overlaps / (totals[:, None] + sizes[largest])).max(axis=1, initial=0).mean())


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    tweets, outcomes = (columns(Path(sys.argv[1]) / name) for name in ("tweets.csv", "outcomes.csv"))
    lengths = [len(text.split()) for text in tweets["text"]]
    for name in "adjusted_surprise", "stream_surprise":
        print(f"Rank correlation of {name} with word count: {spearmanr(tweets[name], lengths).statistic:.2f}")
    if len(sys.argv) == 3:
        texts = [re.sub(r"http\S+", "", text) for text in outcomes["text"]]
        days = np.nan_to_num(outcomes["time"] // 86400).astype(int).astype("datetime64[D]")
        known = [members(story, texts, days) for story in json.loads(Path(sys.argv[2]).read_text())]
        topics = dict(zip(tweets["tweet_id"], map(str, tweets["topic"]), strict=True))
        groupings = {
            "stories": outcomes["story"].tolist(),
            "the first hashtag": [(re.findall(r"#\w+", text.lower()) or [""])[0] for text in texts],
            "the LDA topic": [topics.get(tweet, "") for tweet in outcomes["tweet_id"]],
        }
        weights = np.sqrt(outcomes["retweets"] + np.isin(outcomes["tweet_id"].astype(str), list(topics)))
        for name, groups in groupings.items():
            print(f"Mean F1 of {name}: {mean_f1(groups, weights, known):.2f}")
