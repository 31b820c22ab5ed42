"""The retweet network: an edge from each account to each author whom it retweeted."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...streams.errors import UserError
from .engine import among
from .search import Selection, select
from .stored import Stored

if TYPE_CHECKING:
    from networkx import DiGraph

MOST_RETWEETS = 2_000_000  # a graph takes about a kilobyte of memory for each edge as it is written
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
_EDGES = """
    SELECT lower(r.user_id) AS source, lower(t.user_id) AS target, sum(change)::BIGINT AS weight,
        arg_max(r.user, number) AS source_name, max(r.followers) AS source_followers,
        arg_max(t.user, number) AS target_name, max(t.followers) AS target_followers
    FROM {retweets} r JOIN chosen USING (tweet) JOIN {tweets} t USING (tweet)
    WHERE r.user_id != '' AND t.user_id != '' AND NOT %s
    GROUP BY source, target HAVING weight > 0 ORDER BY source, target
"""


def retweet_network(stored: Stored, selection: Selection) -> "DiGraph":
    import networkx

    rows = np.flatnonzero(select(stored, selection)[0] & (stored.totals() > 0))
    if (count := int(stored.totals()[rows].sum())) > MOST_RETWEETS:
        raise UserError(
            f"these tweets have {count:,} retweets, and a network may have {MOST_RETWEETS:,}: narrow the query"
        )
    sql = _EDGES % among("user_key", list(stored.manifest.removed.users))
    graph = networkx.DiGraph()
    for batch in stored.engine.batches(sql, chosen=pa.table({"tweet": rows + stored.base})):
        for edge in batch.to_pylist():
            ends = {end: _NOT_XML.sub("\ufffd", edge[end]) for end in ("source", "target")}
            for end, node in ends.items():
                graph.add_node(node, label=_NOT_XML.sub("\ufffd", edge[f"{end}_name"]))
                if (followers := edge[f"{end}_followers"]) is not None:
                    graph.nodes[node]["followers"] = max(followers, graph.nodes[node].get("followers", 0))
            graph.add_edge(ends["source"], ends["target"], weight=edge["weight"])
    return graph
