import os
from pathlib import Path

import pytest
from broker import NoBroker, running_broker
from hypothesis import settings
from wowcast.agents.warmup import warm_up

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    warm_up(print)  # once, and not in every process that the tests start


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no runner is left alone with one at the end."""
    longest = ["kafka_cluster", "kafka_faults", "changes", "exports", "sending_runs", "browser", "kafka_deploy"]
    places = {f"test_{name}.py": place for place, name in enumerate(longest)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def server(unavailable):
    """A Kafka broker. A test that stops it starts it again."""
    try:
        with running_broker() as server:
            yield server
    except NoBroker as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def shared():
    """Real data, which is other people's and so is kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of real data, ../shared, is absent")
    return folder


@pytest.fixture(scope="session")
def unavailable():
    """Call it with the reason when a server or browser cannot be had: it skips, or in CI fails."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture
def saved(tmp_path):
    """Call it with some bytes to get a file that holds them."""

    def save(content, name=None):
        path = tmp_path / (name or f"input-{len(list(tmp_path.iterdir()))}")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    return save
