"""The benchmark of likelihood against training time, as a figure."""

import base64
import io
import json

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks._results import RESULTS
from ebm_notes import book
from tools.site.chapters import FIGURE_SCALE

CAPTION = "Test log-likelihood against training time. Higher and further left is better."
ALT = "Three charts, with a line for each library. The table below holds the same numbers."


def figure() -> str:
    "The stored rows of `race` as a Markdown image, with one panel for each data set."
    rows = pd.DataFrame(json.loads(RESULTS.read_text("utf-8"))["race"]["rows"])
    axes = book.figure(rows["data"].nunique())
    for ax, (name, panel) in zip(axes, rows.groupby("data", sort=False)):
        for marker, (library, line) in zip("os^D", panel.groupby("library", sort=False)):
            ax.plot(line["seconds"], line["test"], marker=marker, markersize=4, label=library)
        ax.set(title=name, xscale="log")
        ax.set_xticks([1, 4, 15, 60], ["1", "4", "15", "60"])
    axes[0].set_ylabel("nats per row")
    axes[len(axes) // 2].set_xlabel("seconds of training")
    canvas, image = axes[0].figure, io.BytesIO()
    key = axes[0].get_legend_handles_labels()
    canvas.legend(*key, loc="outside lower center", ncols=4, columnspacing=1, frameon=False)
    canvas.savefig(image, format="png", dpi=2 * canvas.dpi)
    width = round(FIGURE_SCALE * canvas.bbox.width)
    plt.close(canvas)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'![{CAPTION}]({source}){{fig-alt="{ALT}" width={width}}}'
