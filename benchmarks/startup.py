"""Whole commands, each in a new process: imports, compilation and a small job end to end."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._data import clustered_bits

COMMAND = str(Path(sys.executable).with_name("ebm-notes"))


def seconds(command: list[str], folder: str, repeats: int = 3, **env: str) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(
            command, cwd=folder, env=os.environ | env, capture_output=True, check=True
        )
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 2)


def import_seconds() -> dict[str, float]:
    "What each import adds to the ones before it, timed inside a new process."
    names = "torch", "ebm_notes", "ebm_notes.verbs"
    script = "import time; " + "; ".join(
        f"start = time.perf_counter(); import {name}; print(time.perf_counter() - start)"
        for name in names
    )
    runs = [subprocess.check_output([sys.executable, "-c", script]).split() for _ in range(5)]
    labels = "import torch", "then import ebm_notes", "then the first use of a verb's name"
    return dict(zip(labels, np.median(np.array(runs, float), 0).round(3).tolist()))


def run(data: Path | None) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        rows, what = Path(folder, "rows.csv"), "nltcs" if data else "16,000 generated rows"
        if data:
            rows = data / "tables/nltcs.train.data"
        else:
            np.savetxt(rows, clustered_bits(16_000, 16, 0.3), "%d", ",")
        found = import_seconds()
        found["ebm-notes --help"] = seconds([COMMAND, "--help"], folder, 5)
        for label in ("compiling everything", "compiled"):
            found[f"ebm-notes demo, {label}"] = seconds(
                [COMMAND, "demo"], folder, 1, NUMBA_CACHE_DIR=folder
            )
        for words in (
            ["fit", rows, "-o", "model"],
            ["score", "model", rows],
            ["features", "model", rows, "-o", "features.npy"],
            ["sample", "model", "-n", "10000", "-o", "samples.csv"],
        ):
            found[f"ebm-notes {words[0]}, {what}"] = seconds(
                [COMMAND, *map(str, words)], folder
            )
    return [{"command": command, "seconds": value} for command, value in found.items()]
