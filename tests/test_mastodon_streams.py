import json

import pytest
from archives import lines, read
from wowcast.streams.events import Kind

ADDRESS = "https://one.example/users/ana/statuses/7"
STATUS = {
    "id": "7",
    "uri": ADDRESS,
    "created_at": "2024-05-01T12:00:00Z",
    "account": {"acct": "ana@one.example"},
    "spoiler_text": "result",
    "content": "<p>Two nil</p>",
}
MESSAGES = [
    ("update", json.dumps(STATUS)),
    ("notification", json.dumps({"type": "mention", "status": STATUS | {"id": "8"}})),
    ("status.update", json.dumps(STATUS | {"content": "<p>Two one</p>", "edited_at": "2024-05-01T12:01:00Z"})),
    ("delete", "7"),
]
CAPTURES = {
    "WebSocket": lines(*({"stream": ["public"], "event": event, "payload": data} for event, data in MESSAGES)),
    "HTTP": (":)\n" + "".join(f"event: {event}\ndata: {data}\n\n:thump\n" for event, data in MESSAGES)).encode(),
}


@pytest.mark.parametrize("over", CAPTURES)
def test_a_capture_gives_statuses_edits_and_deletes(saved, over):
    events, rejects = read(saved(CAPTURES[over]))
    assert not rejects
    assert [(event.kind, event.id or event.ref_id, event.text) for event in events] == [
        (Kind.TWEET, ADDRESS, "CW: result\nTwo nil"),
        (Kind.TEXT, ADDRESS, "CW: result\nTwo one"),
        (Kind.DELETE, ADDRESS, ""),
    ]
