import numpy as np
from wowcast.evaluation.twitinfo import peaks


def times_of(counts):
    return np.repeat(10.0 * np.arange(len(counts)), counts)


def test_a_climb_is_one_peak_known_at_the_end_of_its_first_bin():
    calm = [10, 12] * 10
    assert peaks(times_of([*calm, 30, 60, 90, 50, 20, *calm, 80, 10])) == [210, 460]


def test_ordinary_wobble_is_no_peak():
    assert peaks(times_of([10, 12] * 30)) == peaks(np.array([])) == []
