"""No text may crash a stage. CI also runs these with bounds checks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import START
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.models.text import tokenizer
from wowcast.models.text.terms import MAX_TERMS
from wowcast.streams.events import Event, Kind, to_batch

SMALL = {"max_users": 1024, "max_tweets": 1024}
# Signs that the tokenizer treats specially, characters of each width and class, and some that folding changes.
PIECES = [*"#@'’.,-:?_ \n\0aZ1éあ漢ก😀…ﷺİßͺ\u0301\ufe0f\u200d\u3164\U00020000\U0010ffff", "http://", "2-1", "the"]
short = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=30).map("".join)


@st.composite
def texts(draw):
    """Often padded, so that what is drawn straddles a limit: of bytes, of 16-bit spans, or of tokens."""
    filler = draw(st.sampled_from(["…", "a", " ", "あ", "😀", "a "]))
    limit = draw(st.sampled_from([0, 65_000, 65_536, tokenizer.MAX_TOKENS * len(filler.encode())]))
    return filler * (max(limit - draw(st.integers(0, 12)), 0) // len(filler.encode())) + draw(short)


@pytest.mark.parametrize("language", ["es", "en"])
def test_a_character_that_straddles_the_limit_on_bytes_is_left_out(language):
    tweets = [Event(Kind.TWEET, START, str(n), "ana", text=" " * n + "…" * 21666 + "あ") for n in range(2)]
    annotated = Annotator(Settings(language=language, **SMALL)).step(to_batch(tweets))
    assert annotated.rows["terms"].tolist() == [0, 0]


@given(texts())
def test_fuzz_tokens_are_whole_characters(text):
    data, tokens = text.encode(), tokenizer.new_tokens()
    count, _ = tokenizer.tokenize(np.frombuffer(data, np.uint8), tokens)
    assert all(data[start:end].decode() for start, end in tokens.found[["start", "end"]][:count])


@given(st.binary(max_size=40))
def test_fuzz_bytes_that_are_not_utf8_give_spans_inside_them(data):
    tokens = tokenizer.new_tokens()
    count, _ = tokenizer.tokenize(np.frombuffer(data, np.uint8), tokens)
    assert all(start < end <= len(data) for start, end in tokens.found[["start", "end"]][:count])


@pytest.mark.parametrize("language", tokenizer.LANGUAGES)
def test_every_language_takes_every_odd_token(language):
    tokens = ["", *PIECES, *(one + other for one in PIECES for other in PIECES), "a" * 65_000]
    terms = tokenizer.Normaliser(language).terms(tokens)
    assert terms[0] == tokenizer.STOP and terms.max() < tokenizer.BIGRAM and terms.min() >= 0


@pytest.mark.parametrize("language", ["es", "tr"])
def test_fuzz_every_stage_takes_any_text(language):
    pipeline, numbers = Pipeline(Settings(language=language, viral=2, **SMALL)), iter(range(10**6))

    @given(texts())
    def check(text):
        n = next(numbers)
        about = {"ref_id": str(n), "ref_user": "ana", "text": text}
        events = [Event(Kind.TWEET, START + n, str(n), "ana", text=text)]
        events += [Event(Kind.RETWEET, START + n, f"{n}{reader}", reader, **about) for reader in ("bo", "cy", "di")]
        (row,) = pipeline.step(to_batch(events)).tweets.to_pylist()
        assert row["text"] == text and 0 <= row["surprise"] < np.inf

    check()
    assert pipeline.snapshot().went_viral
    assert pipeline.annotator.state.tweets.rows["terms"].max() <= MAX_TERMS
