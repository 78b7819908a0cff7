"""The speed table on a CUDA device, against the peers that can use one."""

from pathlib import Path
from typing import Any

import torch

from benchmarks._jobs import JOBS
from benchmarks.speed import table


def run(data: Path | None) -> list[dict[str, Any]]:
    if not torch.cuda.is_available():
        return []
    return table(JOBS, data, "cuda")
