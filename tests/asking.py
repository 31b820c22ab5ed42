"""The checks of questions on Kafka, for the tests that have a cluster running."""

import contextlib
import json
import re

import msgspec
from cluster import until
from kafka import KafkaProducer
from wowcast.agents.kafka.wire import expand
from wowcast.api import Client, UserError

DRAFT = "Embargoed: a quagga scores the winning goal"


def _answer(question, *arguments):
    """None while the stages are still settling."""
    with contextlib.suppress(UserError):
        return question(*arguments)


def _readable(value):
    with contextlib.suppress(Exception):
        return expand(value) if int.from_bytes(value[1:8]) < 1 << 28 else value
    return value


def assert_answers_questions(cluster):
    """Of a cluster that has scored an archive, and is now idle."""
    clients = [Client(re.findall(r"dashboard at (\S+)", worker.log)[-1]) for worker in cluster.workers.values()]
    author = max(cluster.messages("scores"), key=lambda score: score["audience"])["user_id"]
    draft = until(lambda: _answer(clients[0].predict, author, DRAFT), "an answer")
    story = next(iter(cluster.workers.values())).snapshot()["stories"][0]["id"]
    questions = (
        ("predict", author, DRAFT),
        ("reader", draft.readers[0].user_id),
        ("topic", draft.topic),
        ("story", story),
    )
    answers = [[getattr(client, name)(*arguments) for name, *arguments in questions] for client in clients]
    assert all(each == answers[0] for each in answers) and answers[0][0] == draft
    assert any(tweet.text for tweet in answers[0][1].timeline) and answers[0][3].authors
    assert not any(b"quagga" in _readable(record.value) for record in cluster.read("status"))
    assert not any("quagga" in worker.log for worker in cluster.workers.values())

    with contextlib.closing(KafkaProducer(bootstrap_servers=cluster.server.address)) as producer:
        tweet = {"id": "posted-draft", "time": draft.time, "user": author, "text": DRAFT}
        producer.send(cluster.broker.topic("input"), json.dumps(tweet).encode()).get(60)

    def row(topic):
        return until(lambda: [each for each in cluster.messages(topic) if each["tweet_id"] == tweet["id"]], topic)[0]

    real, predicted = row("scores") | row("forecasts"), msgspec.structs.asdict(draft)
    shared = real.keys() & predicted.keys() - {"user"}
    assert {name: real[name] for name in shared} == {name: predicted[name] for name in shared} and "forecast" in shared
    assert clients[-1].timeline(draft.readers[0].user_id)[0].text == DRAFT
