"""Each compiled gradient against finite differences of its loss, which is written here in plain NumPy."""

import numpy as np
import pytest
from wowcast.models.retweet import blend, features, v2s

pytestmark = pytest.mark.parametrize("seed", range(3))


def differences(loss, x, step=1e-6):
    nudges = np.eye(x.size).reshape(-1, *x.shape) * step
    return np.reshape([(loss(x + nudge) - loss(x - nudge)) / (2 * step) for nudge in nudges], x.shape)


def squash(z):
    return (np.tanh(z) + 1) / 2


def log_loss(p, reads, labels):
    """A correction, with no read, is a positive's loss less a negative's."""
    return -(labels * np.log(p) + (reads - labels) * np.log(1 - p)).sum()


def outcomes(rng, count):
    reads = (rng.random(count) < 0.8).astype(np.int8)
    return reads, ((rng.random(count) < 0.3) | (reads == 0)).astype(np.int8)


def test_v2s(seed):
    rng = np.random.default_rng(seed)
    z, weights, (reads, labels) = rng.normal(size=(3, 3, 20)), rng.dirichlet([1, 1, 1], 20).T, outcomes(rng, 20)
    found = np.zeros(z.shape, np.float32)
    v2s.gradients(z.astype(np.float32), np.array([*weights, 0 * reads], np.float32), reads, labels, found)
    expected = differences(lambda z: log_loss((weights * squash(z).prod(0)).sum(0), reads, labels), z)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-5)


def test_the_papers_regulariser(seed):
    rng = np.random.default_rng(seed)
    z, popularity, found = rng.normal(size=30), rng.dirichlet(np.ones(30)), np.zeros(30, np.float32)

    def penalty(z):
        return 0.7 * ((squash(z) - popularity * squash(z).sum()) ** 2).sum() + 0.2 * (squash(z) ** 2).sum()

    value = v2s.regulariser(squash(z).astype(np.float32), popularity.astype(np.float32), 0.7, 0.2, found)
    assert value == pytest.approx(penalty(z), rel=1e-4)
    np.testing.assert_allclose(found, differences(penalty, z), rtol=2e-3, atol=1e-5)


def test_the_blend(seed):
    rng, model = np.random.default_rng(seed), blend.new_blend()
    batch = model.batch
    batch.features[:] = rng.integers(-60, 60, batch.features.shape)
    batch.reads[:], batch.labels[:] = outcomes(rng, blend.BATCH)

    def loss(weights):
        units = batch.features / features.ONE @ weights[:-1]
        logits = np.c_[units[:, 0], np.maximum(units[:, 1:], 0)] @ weights[-1]
        logits = np.where(batch.reads, logits, np.minimum(logits, 3))
        return log_loss(1 / (1 + np.exp(-logits)), batch.reads, batch.labels)

    model.weights[:, :-1, 0] *= 2  # so that some corrections reach the floor of their loss
    weights = model.weights[blend.LEARNING].astype(float)
    found = blend.loss_and_gradient(model.weights[blend.LEARNING], model.floors, batch, model.scratch)
    assert found == pytest.approx(loss(weights), rel=1e-3)
    np.testing.assert_allclose(model.scratch.gradient / features.ONE, differences(loss, weights), rtol=2e-3, atol=1e-3)
