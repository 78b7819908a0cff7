"""Each job against its fastest peer: one process for each, taking turns on the same threads."""

import resource
import time
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks._jobs import JOBS, OURS, Job

ROUNDS = 5


def _serve(pipe: Connection, job: Job, who: str, data: Path | None, device: str) -> None:
    work, units = job.build(who, data, device)
    while pipe.recv():
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        pipe.send((time.perf_counter() - start) / units)
    pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def race(job: Job, names: list[str], data: Path | None, device: str) -> tuple[dict, dict]:
    "Each contender's seconds for a unit of work in each round, and its peak memory in MB."
    context, pipes = get_context("forkserver"), {}
    context.set_forkserver_preload(["benchmarks._jobs"])
    for who in names:
        pipes[who], theirs = context.Pipe()
        context.Process(
            target=_serve, args=(theirs, job, who, data, device), daemon=True
        ).start()
        theirs.close()

    def ask(who: str, more: bool = True) -> float:
        time.sleep(0.1)  # the last contender's threads spin for a while before they sleep
        pipes[who].send(more)
        return pipes[who].recv()

    first = {who: ask(who) for who in names}  # compiles and warms up, and is not counted
    close = [who for who in names if first[who] < 3 * min(first[peer] for peer in names[1:])]
    rounds = [
        {who: ask(who) for who in dict.fromkeys([names[0], *close])} for _ in range(ROUNDS)
    ]
    times = {who: np.array([each[who] for each in rounds]) for who in rounds[0]}
    return times, {who: ask(who, more=False) for who in names}


def product_rate(device: str) -> float:
    "Multiply-adds a second in a large float32 matrix product: numpy's, or torch's on a GPU."
    n, best = 1500 if device == "cpu" else 8000, 0.0
    x = np.ones((n, n), np.float32) if device == "cpu" else torch.ones(n, n, device=device)
    for _ in range(5):
        start = time.perf_counter()
        float((x @ x)[0, 0])
        best = max(best, n**3 / (time.perf_counter() - start))
    return best


def _milliseconds(seconds: np.ndarray) -> str:
    middle = np.median(seconds)
    return f"{float(f'{1e3 * middle:.3g}'):g} ± {np.ptp(seconds) / middle / 2:.0%}"


def table(jobs: list[Job], data: Path | None, device: str) -> list[dict[str, Any]]:
    rows, rate = [], product_rate(device)
    for job in jobs:
        peers = [peer for peer in job.peers if device == "cpu" or peer != "scikit-learn"]
        if not peers:
            continue
        times, memory = race(job, [OURS, *peers], data, device)
        ours = times.pop(OURS)
        peer = min(times, key=lambda who: np.median(times[who]))
        rows.append(
            {
                "job": job.name,
                "ours, ms": _milliseconds(ours),
                "fastest peer": peer,
                "peer, ms": _milliseconds(times[peer]),
                "ratio": round(float(np.median(times[peer]) / np.median(ours)), 1),
                "target": job.target if device == "cpu" else 3,
                "dense products, ms": float(f"{1e3 * job.products / rate:.2g}"),
                "peak MB, ours / peer": f"{memory[OURS]:.0f} / {memory[peer]:.0f}",
            }
        )
        print(*rows[-1].values(), sep=" | ", flush=True)
    return rows


def run(data: Path | None) -> list[dict[str, Any]]:
    return table(JOBS, data, "cpu")
