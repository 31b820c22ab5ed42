import numpy as np
import pytest
from histories import history_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy
from wowcast.evaluation.divergences import Updates, dirichlet, jensen_shannon, kullback_leibler
from wowcast.evaluation.history import OBSERVATION, RETWEET, TWEET, table_of
from wowcast.evaluation.metrics import Unsupported
from wowcast.evaluation.surprise_protocol import Trial, surprise_protocol, updates_of
from wowcast.models.text.terms import BIGRAM, TERM


def one_tweet(prior, counts):
    prior, counts = np.array(prior, float), np.array(counts, float)
    return Updates(np.zeros(np.count_nonzero(counts), int), prior[counts > 0], counts[counts > 0], prior.sum()[None])


def test_dirichlet_check_value():
    assert dirichlet(one_tweet([2, 3], [3, 1])) * np.log(2) == pytest.approx([0.361787715], abs=1e-9)


@given(st.lists(st.tuples(st.floats(0.01, 50), st.integers(0, 3)), min_size=1, max_size=12))
def test_the_closed_forms_equal_sums_over_the_whole_vocabulary(vocabulary):
    prior, counts = np.array(vocabulary).T
    update = one_tweet(prior, counts)
    assert kullback_leibler(update) == pytest.approx([entropy(prior + counts, prior, base=2)], abs=1e-4)
    with np.errstate(invalid="ignore"):
        distance = np.nan_to_num(jensenshannon(prior + counts, prior, base=2))
    assert jensen_shannon(update) == pytest.approx([distance**2], abs=1e-9)


def with_words(texts, retweeted):
    """One reader reads every text, given as numbers of words, and retweets some."""
    codes = [[word << 8 | 1 for word in text] + [(BIGRAM | word) << 8 | 1 for word in text[1:]] for text in texts]
    sizes, rows = np.array(list(map(len, codes))), np.arange(len(texts))
    terms = table_of(TERM, code=np.concatenate(codes), share=np.full(sizes.sum(), 0.002))
    read = table_of(OBSERVATION, tweet=rows, position=rows, retweeted=np.array(retweeted))
    tweets = table_of(TWEET, terms=sizes, first_term=sizes.cumsum() - sizes)
    return history_of(tweets, table_of(RETWEET, read[read["retweeted"]]), read, terms=terms)


def test_a_tweet_is_never_part_of_its_own_prior():
    history = with_words([[1, 2], [1, 3], [1, 2, 4]], [True] * 3)
    update = updates_of(history, Trial(np.array([0, 1]), np.array([2]), np.array([], int)), 0)
    assert update.weights == pytest.approx([1.1, 0.1, 1.1, 0.1, 2.1, 1.1, 0.1])
    assert update.masses.tolist() == [52, 52, 54]


def test_high_recall_can_hide_a_useless_detector():
    rng = np.random.default_rng(0)
    retweeted = np.arange(800) % 2 == 0
    texts = [rng.choice(300 if liked else 3000, 8, replace=False) + 1 for liked in retweeted]
    result = surprise_protocol(with_words(texts, retweeted))
    assert (result.readers, result.positives, result.negatives, len(result.results)) == (1, 100, 100, 9)
    for found in result.results:
        assert 0.7 < found.recall < 0.95 < found.false_alarms
        assert found.auc < 0.1


def test_without_negatives_there_is_only_recall():
    result = surprise_protocol(with_words([[n, n + 1] for n in range(1, 20)], [True] * 19))
    assert {(found.false_alarms, found.auc) for found in result.results} == {(None, None)}


def test_too_few_retweets():
    with pytest.raises(Unsupported, match="nobody retweeted 8"):
        surprise_protocol(with_words([[1, 2]] * 3, [True] * 3))
