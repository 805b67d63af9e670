"""Time and memory of read_table beside pandas.read_csv, each in a fresh process.

python benchmarks/reading.py [--scale 0.1]     writes benchmarks/results/reading.csv at full scale

A time under five seconds is the best of three, since the cost of fresh memory varies a lot.
"""

import argparse
import gzip
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from graphite.files import read_table

# Rows, columns and kind. --scale shortens the longer side.
CASES = {
    "expression": (1_000, 19_000, "floats"),
    "whole transcriptome": (1_000, 60_000, "floats"),
    "read counts": (1_000, 19_000, "counts"),
    "read counts, a panel": (1_000, 4_000, "counts"),
    "read counts, genes as rows": (20_000, 500, "counts"),
    "genes as rows": (19_000, 1_000, "transposed"),
    "gzip": (1_000, 19_000, "gzip"),
    "semicolons and decimal commas": (1_000, 19_000, "commas"),
    "long outcomes": (2_000_000, 4, "long"),
}


def write(folder: Path, rows: int, columns: int, kind: str) -> Path:
    rng = np.random.default_rng(0)
    values = rng.lognormal(1, 2, (rows, columns))
    table = pd.DataFrame(values.astype(int) if kind == "counts" else values.round(6))
    table = table.add_prefix("gene").rename(index="line{}".format).rename_axis("unit")
    if kind == "long":
        table = table.mask(rng.random(table.shape) < 0.05).reset_index(drop=True)
        table.insert(0, "drug", [f"drug{i % 400}" for i in range(rows)])
        table.index = pd.Index([f"line{i // 400}" for i in range(rows)], name="unit")
    path = folder / ("table.csv.gz" if kind == "gzip" else "table.csv")
    text = BytesIO()  # Arrow writes many times faster than pandas
    columns_of = pa.Table.from_pandas(table.reset_index())
    csv.write_csv(columns_of, text, csv.WriteOptions(quoting_style="none"))
    content = text.getvalue()
    content = content.translate(bytes.maketrans(b",.", b";,")) if kind == "commas" else content
    path.write_bytes(gzip.compress(content, 1) if kind == "gzip" else content)
    return path


def peak_megabytes() -> float:
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(reader: str, path: Path, kind: str) -> tuple[float, float]:
    """CPU seconds, and the rise in peak memory."""
    before, start = peak_megabytes(), time.process_time()
    if reader == "read_table":
        read_table(path, transpose=kind == "transposed")
    elif kind == "transposed":
        pd.read_csv(path, index_col=0).transpose()
    else:
        pd.read_csv(path, **({"sep": ";", "decimal": ","} if kind == "commas" else {}))
    return time.process_time() - start, peak_megabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--only", nargs="*", choices=list(CASES), default=list(CASES))
    arguments = parser.parse_args()
    results = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in arguments.only:
            *shape, kind = CASES[case]
            rows, columns = (int(n * arguments.scale) if n == max(shape) else n for n in shape)
            result = {"case": case, "rows": rows, "columns": columns}
            with TemporaryDirectory() as folder:
                path = pool.submit(write, Path(folder), rows, columns, kind).result()
                for reader in ("read_table", "read_csv"):
                    runs = [pool.submit(measure, reader, path, kind).result()]
                    while len(runs) < 3 and runs[0][0] < 5:
                        runs.append(pool.submit(measure, reader, path, kind).result())
                    seconds, megabytes = min(runs)
                    result |= {f"{reader}_seconds": seconds, f"{reader}_megabytes": megabytes}
            results.append(result)
    table = pd.DataFrame(results).round(2)
    print(table.to_string(index=False))
    if arguments.scale == 1 and len(results) == len(CASES):
        table.to_csv(Path(__file__).with_name("results") / "reading.csv", index=False)


if __name__ == "__main__":
    main()
