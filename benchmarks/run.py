"""The table of docs/speed.md: every interface, other shapes of stream, and the peers, in one sitting.

    python benchmarks/run.py LOAD [PART...]

LOAD is a folder with events.jsonl and follows.csv, and perhaps raw.jsonl in Twitter's v1.1 format. The peers need
the extra `bench`, and Quix Streams needs Kafka.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from wowcast.agents.warmup import warm_up

PARTS = "interfaces", "shapes", "vowpal", "quix"  # modules here, each with `measure(load, folder)`


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("load", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    args = parser.parse_args()
    warm_up(print)
    print("| Work | Time | Notes |\n|---|---|---|")
    for part in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for work, seconds, notes in importlib.import_module(part).measure(args.load, Path(folder)):
                shown = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
                print(f"| {work} | {shown} | {notes} |", flush=True)


if __name__ == "__main__":
    main()
