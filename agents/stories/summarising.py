"""Writes a story's summary, from which lists of stories are made."""

from ...kernels.compiler import Row, inline, subroutine
from ...models.stories.clusters import WORDS
from ...models.stories.summaries import FULL, STEPS
from ...state.containers.hash_table import ABSENT
from ...state.stories import count_accounts, count_of
from .memory import Memory


@inline
def _scale_curves(story: Row, summary: Row) -> None:
    curve, tweets, both = story["curve"], 1, 1
    for i in range(STEPS):
        tweets = max(tweets, curve[i, 0])
        both = max(both, curve[i, 0] + curve[i, 1])
    for i in range(STEPS):
        summary["curves"][0, i] = int(curve[i, 0] * (FULL / tweets) + 0.5)
        summary["curves"][1, i] = int((curve[i, 0] + curve[i, 1]) * (FULL / both) + 0.5)


@subroutine
def summarise(memory: Memory, slot: int, title: int, summary: Row) -> None:
    """`title` is the shown tweet that gives the story its title, or ABSENT."""
    story, shown = memory.stories.rows[slot], memory.shown.rows[max(title, 0)]
    summary["story"] = story["id"]
    summary["tweets"] = story["tweets"]
    summary["retweets"] = story["retweets"]
    summary["copies"] = story["copies"]
    summary["accounts"] = count_accounts(memory.stories, slot)
    summary["weight"] = story["weight"]
    summary["peak_time"] = story["peak_time"]
    summary["step"] = story["step"]
    summary["origin"] = story["origin"]
    summary["focus"] = story["focus"]
    summary["burst"] = story["burst"]
    summary["plainness"] = shown["plainness"] * (title != ABSENT)
    summary["title_share"] = (1 + shown["retweets"]) / max(count_of(story), 1) * (title != ABSENT)
    scale = FULL / max(story["tweets"] - story["copies"], 1)
    for i in range(WORDS):
        summary["excess"][i] = int(min(story["excess"][i] * scale + 0.5, FULL))
        summary["cells"][i] = story["cells"][i] * (summary["excess"][i] > 0)
    _scale_curves(story, summary)
