import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from wowcast.evaluation.metrics import calibration, has_both, log_loss_saved, msle, quality


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2, max_size=40))
def test_rankings_agree_with_their_definitions_under_ties(cases):
    truth, score = map(np.array, zip(*cases, strict=True))
    assume(has_both(truth))
    found = quality(truth, score)
    assert found.ap == pytest.approx(np.mean([truth[score >= s].mean() for s in score[truth]]))
    assert found.auc == pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in score[truth] for b in score[~truth]]))
    assert found.precision[-1] == pytest.approx(truth[score >= score[truth].min()].mean(), abs=1e-5)


def test_log_loss_is_measured_against_the_base_rate():
    truth = np.array([True, False] * 4)
    assert log_loss_saved(truth, np.full(8, 0.5)) == pytest.approx(0)
    assert log_loss_saved(truth, np.where(truth, 0.5**0.5, 1 - 0.5**0.5)) == pytest.approx(50)
    assert np.isfinite(log_loss_saved(truth, (~truth).astype(np.float32)))


def test_calibration_shows_an_overconfident_model():
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 3, 200_000)
    bins = calibration(rng.random(len(p)) < p / 2, p)
    assert sum(part.count for part in bins) == len(p)
    assert [part.observed / part.predicted for part in bins] == pytest.approx([0.5] * 12, abs=0.06)


def test_constant_scores_make_one_bin():
    assert [part.count for part in calibration(np.array([True, False]), np.zeros(2))] == [2]


def test_error_is_in_logs():
    assert msle(np.array([0, 3]), np.array([np.e - 1, 3])) == pytest.approx(0.5)
