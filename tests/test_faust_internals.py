"""The contract with Faust's and aiokafka's private names. If an upgrade of either fails it, read their source."""

import ast
import asyncio
import inspect
from pathlib import Path

import aiokafka
import faust
import pytest
from faust.assignor import PartitionAssignor
from faust.stores.rocksdb import Store
from faust.transport.drivers import aiokafka as driver
from wowcast.agents.kafka import faust_internals
from wowcast.agents.kafka.app import create_app
from wowcast.agents.kafka.topics import LOGS, Plan
from wowcast.agents.settings import Settings
from wowcast.streams.kafka.broker import Broker

# Each method, with its parameters after `self`.
METHODS = {
    driver.AIOKafkaConsumerThread: {
        "_ensure_consumer": "",
        "_create_consumer": "loop",
        "_fetch_records": "consumer active_partitions timeout max_records",
    },
    driver.Consumer: {"_new_consumer_thread": "", "_to_message": "tp record"},
    driver.Producer: {"_ensure_producer": "", "_settings_extra": ""},
    faust.App: {"_new_transport": "", "_new_producer_transport": ""},
    faust.Table: {"_new_store": ""},
    Store: {"_db_for_partition": "partition", "_visible_keys": "db"},
    PartitionAssignor: {
        "_perform_assignment": "cluster member_metadata",
        "_get_client_metadata": "metadata",
        "_update_member_urls": "clients_metadata",
        "_protocol_assignments": "assignments cl_distribution tp_distribution topic_groups",
    },
}
ATTRIBUTES = {
    aiokafka.AIOKafkaConsumer: ["_isolation_level", "_fetch_max_wait_ms"],
    driver.Consumer: ["_thread"],
    Store: ["_dbs"],
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names(path):
    """Those that a module uses, and those that it defines."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and is_private(node.attr)}
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    defined |= {node.attr for node in own if getattr(node.value, "id", "") == "self"}
    return used, set(filter(is_private, defined))


@pytest.mark.parametrize("owner", METHODS)
def test_the_private_methods_take_what_they_are_given(owner):
    found = {name: " ".join(inspect.signature(getattr(owner, name)).parameters) for name in METHODS[owner]}
    found = {name: parameters.removeprefix("self").strip() for name, parameters in found.items()}
    assert found == METHODS[owner]


@pytest.mark.parametrize("owner", ATTRIBUTES)
def test_the_private_attributes_are_still_set(owner):
    source = "".join(inspect.getsource(base) for base in owner.__mro__ if base.__module__.startswith(("faust", "aio")))
    assert [name for name in ATTRIBUTES[owner] if f"self.{name} =" not in source.replace(": ConsumerThread", "")] == []


def test_the_contract_covers_every_private_name_and_no_other_module_uses_one():
    path = Path(faust_internals.__file__)
    contract = {name for names in (*METHODS.values(), *ATTRIBUTES.values()) for name in names}
    assert set().union(*private_names(path)) == contract
    others = [private_names(other) for other in path.parent.glob("*.py") if other != path]
    used, defined = (set().union(*names) for names in zip(*others, strict=True))
    assert used - defined - {"_replace", "_asdict", "_fields", "_make"} == set()
    assert defined.isdisjoint(name for names in METHODS.values() for name in names)


def test_a_partition_can_come_back_while_its_last_stage_still_has_the_database(tmp_path):
    async def rebalances():
        table = create_app(Broker(("127.0.0.1:1",)), Plan(Settings(), 1), tmp_path, None).tables["shard"]
        table.app.conf.tabledir.mkdir(parents=True)
        old = table.database(0)
        old.put(b"page", b"old")
        table.open_databases().clear()  # as Faust does when a partition is revoked
        assert table.database(0).get(b"page") == b"old"
        table.discard(0)
        table.database(0).put(b"other", b"new")
        del old
        assert list(table.keys_in(table.database(0))) == [b"other"]
        table.discard(0)

    asyncio.run(rebalances())


def test_the_app_has_an_agent_and_a_table_for_each_log(tmp_path):
    async def make():
        return create_app(Broker(("127.0.0.1:1",)), Plan(Settings(), 1), tmp_path, None)

    app = asyncio.run(make())
    assert {name: agent.channel.get_topic_name() for name, agent in app.agents.items()} == {
        name: f"wowcast.{log}" for name, log in LOGS.items()
    }
    assert {name: table.changelog_topic_name for name, table in app.tables.items()} == {
        name: f"wowcast.{name}-state" for name in LOGS
    }
