import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from uncached import kernel
from wowcast.kernels import maths
from wowcast.kernels.hashing import id_keys, user_keys, utf8
from wowcast.state.containers import hash_table, strings


@kernel
def toggle(table, key):
    slot = hash_table.find(table, key)
    if slot == hash_table.ABSENT:
        return hash_table.add(table, key)
    hash_table.remove(table, slot)
    return hash_table.ABSENT


@kernel
def push_if_new(table, key):
    return hash_table.find(table, key) == hash_table.ABSENT and hash_table.push(table, key) >= 0


@kernel
def replace(store, old, column, i):
    strings.drop(store, old)
    return strings.keep(store, column, i)


@kernel
def logs_and_powers(x):
    return maths.log2(x), maths.exp2(np.log2(x))


def test_keys_behave_as_a_dict():
    rng = np.random.default_rng(0)
    table, expected = hash_table.new_hash_table(3000), {}
    for key in (rng.integers(0, 3000, 20_000) * 6 + 1).tolist():
        slot = toggle(table, key)
        assert (slot == hash_table.ABSENT) == (expected.pop(key, None) is not None)
        if slot != hash_table.ABSENT:
            expected[key] = slot
    assert sorted(expected.values()) == hash_table.live_slots(table).tolist()


def test_a_ring_holds_the_latest_keys():
    table, expected = hash_table.new_hash_table(700), []
    for key in (np.random.default_rng(0).integers(0, 2000, 10_000) * 2 + 1).tolist():
        assert push_if_new(table, key) == (key not in expected)
        expected = expected if key in expected else [*expected, key][-700:]


@given(st.lists(st.text(max_size=40), min_size=1))
def test_strings_come_back_and_leave_no_trace(texts):
    store, held, column = strings.new_strings(1), np.zeros(4, np.int64), utf8(pa.array([*texts, ""]))
    expected = [""] * 4
    for i, text in enumerate(texts):
        held[i % 4], expected[i % 4] = replace(store, held[i % 4], column, i), text
    assert strings.to_arrow(store, held).to_pylist() == expected
    for string in held:
        replace(store, string, column, len(texts))
    assert all(text.encode() not in store.scratch.tobytes() for text in texts if len(text.strip("\0")) > 4)


def test_keys_are_stable_and_only_users_ignore_case():
    column = pa.array(["skipped", "Ana", "ana", ""]).slice(1)
    assert user_keys(column).tolist() == [9009889633689733515] * 2 + [0]
    assert id_keys(column)[0] != id_keys(column)[1]


def test_polynomials_match_the_library():
    for x in np.geomspace(1e-12, 1e12, 500).astype(np.float32):
        assert np.allclose(logs_and_powers(x), (np.log2(x), x), rtol=2e-5, atol=1e-6)
