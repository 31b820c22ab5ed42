"""Checks this checkout against a release: the same results, and the release's state going on under the new code.

    python benchmarks/release.py results FILE [FLAG...]    replay under both, and compare
    python benchmarks/release.py state FILE [FLAG...]      the release takes the first half, in one process
    python benchmarks/release.py kafka FILE [FLAG...]      the same on Kafka, with its workers killed

FILE is JSON Lines, and for the last two in time order. FLAGs are replay's, such as --follows or --viral. Each check
prints the columns that differ, and exits with 1 if any does. After a deliberate change of results, that list shows how
far the change reaches. The release is taken from git, so this needs a clone with its history.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from broker import running_broker
from released import differences, halves, resumed_in_process, resumed_on_kafka, run_current, run_release


def main() -> int:
    if len(sys.argv) < 3 or sys.argv[1] not in ("results", "state", "kafka"):
        sys.exit(__doc__)
    check, file, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if check == "results":
            run_release("replay", file, "--out", expected := folder / "release", *flags)
            run_current("replay", file, "--out", found := folder / "current", *flags)
        else:
            first, second = halves(Path(file), folder)
            expected = resumed_in_process(first, second, folder / "release", flags, run_release)
            if check == "state":
                found = resumed_in_process(first, second, folder / "current", flags, run_current)
            else:
                with running_broker() as server:
                    found = resumed_on_kafka(server, first, second, folder / "current", flags)
        lines = differences(found, expected)
    print("\n".join(lines) or "The tables and alerts are the same.")
    return bool(lines)


if __name__ == "__main__":
    sys.exit(main())
