"""What writing CSV costs in a whole replay, with wowcast's kernel and with Arrow's writer in its place.

    python benchmarks/exports.py FILE [FLAG...]    FLAGs are replay's, such as --follows or --deliveries

Both writers get the same batches in one run, and are timed by their thread's CPU time.
"""

import contextlib
import io
import sys
import tempfile
import time
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from wowcast.cli.main import main
from wowcast.outputs import csv_text, tables

seconds: Counter[str] = Counter()
written: Counter[str] = Counter()


def with_arrow(batch: pa.RecordBatch, guard: bool = True) -> pa.Buffer:
    """The formula guard is applied only to columns that need it, and numbers are not rounded."""
    starts = pa.array(list(csv_text.FORMULA_STARTS))
    for i, column in enumerate(batch.columns):
        if guard and column.type == pa.string():
            formulas = pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), starts)
            if pc.any(formulas).as_py():
                guarded = pc.binary_join_element_wise(pc.if_else(formulas, "'", ""), column, "")
                batch = batch.set_column(i, batch.schema.names[i], guarded)
    sink = pa.BufferOutputStream()
    csv.write_csv(batch, sink, csv.WriteOptions(include_header=False, batch_size=8192))
    return sink.getvalue()


def with_both(batch: pa.RecordBatch, guard: bool = True) -> memoryview:
    for name, writer in ("Arrow", with_arrow), ("kernel", csv_text.csv_rows):
        began = time.thread_time()
        rows = writer(batch, guard)
        seconds[name] += time.thread_time() - began
        written[name] += len(rows)
    return rows


if __name__ == "__main__":
    tables.csv_rows = with_both
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        if status := main(["replay", *sys.argv[1:], "--out", folder]):
            sys.exit(status)
    rest = time.process_time() - seconds.total()
    for name, own in seconds.items():
        print(f"{name:<8}{own:6.2f} s of CPU for {written[name] / 1e6:,.0f} MB; the whole run {rest + own:6.2f} s")
