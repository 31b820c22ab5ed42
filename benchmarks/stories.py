"""The CPU time that stories add to the stages and the reading of the input.

    python benchmarks/stories.py EVENTS [--follows FILE] [--repeat-to 1000000]

Repeats follow each other in stream time, with new ids.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from wowcast.agents.settings import Settings
from wowcast.agents.stages import STAGES, make_stages
from wowcast.streams.archive import Archive


def repeated(batches: list[pa.RecordBatch], events: int) -> Iterator[pa.RecordBatch]:
    span = pc.max(batches[-1]["time"]).as_py() - pc.min(batches[0]["time"]).as_py() + 1
    for turn in range(-(-events // sum(map(len, batches)))):
        for batch in batches:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in "time", "ref_time":
                columns[name] = pc.add(batch[name], turn * span)
            for name in "id", "ref_id":
                renamed = pc.binary_join_element_wise(batch[name], str(turn), "")
                columns[name] = pc.if_else(pc.equal(batch[name], ""), "", renamed)
            yield pa.record_batch(columns, schema=batch.schema)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("--follows")
    parser.add_argument("--repeat-to", type=int, default=0)
    args = parser.parse_args()
    began = time.process_time()
    batches = [chunk.events for chunk in Archive([args.events], args.follows).read() if len(chunk.events)]
    seconds = Counter(reading=time.process_time() - began)
    if args.repeat_to:
        once = sum(map(len, batches))
        batches = list(repeated(batches, args.repeat_to))
        seconds["reading"] *= sum(map(len, batches)) / once
    for timed, part in (False, [batches[-1][:100]]), (True, batches):  # the first round loads the kernels
        stages = make_stages(Settings())
        for batch in part:
            outputs = {"events": batch}
            for spec in STAGES:
                began = time.thread_time()
                output = stages[spec.name].step(*(outputs[name] for name in spec.reads))
                outputs[spec.name] = [output] if spec.agent.sharded else output
                seconds[spec.name] += timed * (time.thread_time() - began)
    print(", ".join(f"{name} {spent:.2f} s" for name, spent in seconds.items()))
    print(f"Stories add {seconds['stories'] / (seconds.total() - seconds['stories']):.1%}")


if __name__ == "__main__":
    main()
