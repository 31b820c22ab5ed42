import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.models.text.terms import BIGRAM, MAX_TERMS
from wowcast.streams.events import Event, Kind, to_batch


def annotate(texts, annotator=None, first=0, **settings):
    events = (Event(Kind.TWEET, n, str(n), "ana", text=text) for n, text in enumerate(texts, first))
    return (annotator or Annotator(Settings(**settings))).step(to_batch(events))


def spelled(text, bigrams=False, **settings):
    terms = annotate([text], **settings).terms
    terms = terms[(terms["code"] >> 8 >= BIGRAM) == bigrams]
    return [text.encode()[start:end].decode() for start, end in terms[["start", "end"]].tolist()]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The keeper saves, and SAVED it! #GER @Ana http://t.co/x", ["keeper", "saves", "#GER", "@Ana"]),
        ("It's 2-1 and we don’t care", ["2-1", "care"]),
        ("Гол! هدف 🎉", ["Гол", "هدف", "🎉"]),
        ("世界杯 好", ["世界", "界杯", "好"]),
        ("", []),
    ],
)
def test_words(text, words):
    assert spelled(text) == words


def test_bigrams_skip_stop_words_and_the_language_is_a_setting():
    assert spelled("goal of the season today", bigrams=True) == ["goal of the season", "season today"]
    assert spelled("los goles y el gol", language="es") == ["goles"]


ANY_TEXT = Annotator(Settings())


@given(st.text(), st.integers(1, 300))
def test_any_text_gets_a_finite_surprise_and_three_topics(text, repeats):
    (row,) = annotate([text * repeats], ANY_TEXT, first=int(ANY_TEXT.state.texts[0])).rows
    assert 0 <= row["surprise"] < 100 and row["terms"] <= MAX_TERMS
    assert row["topic_weights"].sum() == pytest.approx(1) and len(set(row["topics"])) == 3


def test_topics_keep_subjects_apart_and_keep_their_identity():
    rng = np.random.default_rng(0)
    subjects = rng.integers(20, size=6000)
    texts = [" ".join(f"s{subject}w{word}" for word in rng.choice(30, 8)) for subject in subjects]
    annotator = Annotator(Settings())
    topics = annotate(texts, annotator).rows["topics"][:, 0]
    early = np.zeros((100, 20))
    np.add.at(early, (topics[1000:2000], subjects[1000:2000]), 1)
    assert np.mean(early.argmax(1)[topics[-1000:]] == subjects[-1000:]) > 0.9
    assert annotator.topic_words()[topics[-1]][0].startswith(f"s{subjects[-1]}w")


def test_the_familiar_surprises_the_stream_less():
    surprise = annotate(["late winner at the near post"] * 50 + ["volcano closes the airport today"]).rows["surprise"]
    assert surprise[49] < surprise[0] / 2 < surprise[50]
