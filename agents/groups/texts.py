"""The index from MinHash bands to the tweets and texts that have them.

An entry holds the band above 32 bits, and below them 1 + a slot. A band has two places: the latest item to have it, and
the most copied or retweeted, which a passing tweet with one pair of words in common must not displace. A slot may
have been reused, which does no harm, as signatures are always compared.
"""

from ...kernels.compiler import Row, inline
from ...kernels.hashing import mix
from ...kernels.intrinsics import prefetch
from ...models.groups import copies
from ...state.groups import NONE, ItemKind, Memory

_LATEST, _STRONGEST = range(2)


@inline
def _place(memory: Memory, band: int) -> int:
    return mix(band) & (len(memory.texts) - 1)


@inline
def _slot(entry: int, band: int) -> int:
    return (entry & 0xFFFFFFFF) - 1 if entry >> 32 == band else NONE


@inline
def _strength(memory: Memory, slot: int) -> int:
    if slot == NONE:
        return 1
    item = memory.items.rows[slot]
    return item["actions"] + item["spread"] + (item["kind"] == ItemKind.TEXT)


@inline
def find_copy(memory: Memory, fingerprint: Row, own: int) -> tuple[int, float, int]:
    """The slot of an earlier tweet or text like this one, or NONE, and how like it is. Of several, it is the one with
    most copies. Also the greatest spread among them all."""
    for i in range(copies.BANDS):
        prefetch(memory.texts, 2 * _place(memory, fingerprint["bands"][i]))
    best, best_similarity, most, spread = NONE, 0.0, -1, 0
    resembled = NONE
    for i in range(copies.BANDS):
        band = fingerprint["bands"][i]
        for way in range(2):
            slot = _slot(memory.texts[_place(memory, band), way], band)
            if slot != NONE and slot != best and slot != own and slot != resembled:
                item = memory.items.rows[slot]
                similarity = copies.similarity(item["signature"], fingerprint["signature"])
                if similarity >= (copies.PASTED_SIMILARITY if item["pasted"] else copies.SIMILARITY):
                    count = item["actions"] + 1 if item["kind"] == ItemKind.TEXT else 0
                    spread = max(spread, item["spread"])
                    if count > most:
                        best, best_similarity, most = slot, similarity, count
                elif similarity >= copies.RESEMBLANCE and item["kind"] == ItemKind.TEXT:
                    item["loose"] += 1
                    resembled = slot
    return best, best_similarity, spread


@inline
def file(memory: Memory, fingerprint: Row, slot: int) -> None:
    for i in range(copies.BANDS):
        band = fingerprint["bands"][i] + 0
        if band != copies.NO_BAND:
            at, entry = _place(memory, band), band << 32 | 1 + slot
            for candidate in (memory.texts[at, _LATEST], entry):
                strongest = _slot(memory.texts[at, _STRONGEST], band)
                if _strength(memory, _slot(candidate, band)) > _strength(memory, strongest):
                    memory.texts[at, _STRONGEST] = candidate
            memory.texts[at, _LATEST] = entry
