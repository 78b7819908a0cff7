"""Every verb with its defaults, for each kind of unit, on two generated tables."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import ebm_notes as ebm

SIZES = [(1000, 24, 12), (10_000, 120, 64)]  # rows, columns and hidden units
KINDS = ["binary", "binary, CSR", "spin", "categorical", "real"]


def table_of(kind: str, n: int, width: int) -> tuple[Any, Any]:
    "Variables of one kind, and rows in which they are noisy views of eight Gaussian causes."
    random = np.random.default_rng(0)
    x = random.normal(size=(n, 8)) @ random.normal(0, 0.5, (8, width))
    x += random.normal(size=x.shape)
    return {
        "binary": (ebm.binary(width), x > 1),
        "binary, CSR": (ebm.binary(width), sparse.csr_array(x > 3)),
        "spin": (ebm.spin(width), np.sign(x)),
        "categorical": (ebm.categorical(*[5] * width), np.digitize(x, [-2, -0.5, 0.5, 2])),
        "real": (ebm.real(width), x),
    }[kind]


def jobs(kind: str, n: int, width: int, hidden: int) -> dict[str, Callable[[], Any]]:
    units, rows = table_of(kind, n, width)
    model, gaps = ebm.RBM(units, hidden), sparse.csr_array(rows[:1000]).toarray().astype(float)
    gaps[np.random.default_rng(0).random(gaps.shape) < 0.2] = np.nan
    return {
        "fit": partial(ebm.fit, model, rows, warm_start=False, progress=False),
        "features": partial(ebm.features, model, rows),
        "pseudo-likelihood": partial(ebm.pseudo_likelihood, model, rows),
        "log-likelihood": partial(ebm.log_likelihood, model, rows),
        "sample": partial(ebm.sample, model, 1000),
        "impute": partial(ebm.impute, model, gaps),
    }


def seconds(work: Callable[[], Any]) -> float:
    "One timing, or the second if the first is short enough for loading code to matter."
    for _ in range(2):
        start = time.perf_counter()
        work()
        if (spent := time.perf_counter() - start) > 3:
            break
    return float(f"{spent:.2g}")


def run(data: Path | None) -> list[dict[str, Any]]:
    table = []
    for n, width, hidden in SIZES:
        for kind in KINDS:
            row = {"table": f"{n:,} × {width}, {hidden} hidden", "units": kind}
            work = jobs(kind, n, width, hidden)
            table.append(row | {verb: seconds(job) for verb, job in work.items()})
            print(*table[-1].values(), sep=" | ", flush=True)
    return table
