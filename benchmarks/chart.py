"""The README's chart of whole programs, which ``make bench-programs`` draws."""

import math

import matplotlib as mpl
from matplotlib.figure import Figure

COLORS = {"gluonish": "#1565c0", "MXNet": "#ef9a3c", "PyTorch": "#9e9e9e"}


def draw(path, seconds):
    """Write an SVG of bars. `seconds` has each library's time for each program, or else NaN."""
    programs = sorted(seconds, key=lambda name: seconds[name]["gluonish"])
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, (library, color) in enumerate(COLORS.items(), -1):
        times = {i + 0.27 * place: seconds[name][library] for i, name in enumerate(programs)}
        shown = {x: time for x, time in times.items() if not math.isnan(time)}
        axes.bar(list(shown), list(shown.values()), 0.27, color=color, label=library)
    axes.set_xticks(range(len(programs)), programs, rotation=35, ha="right")
    axes.set(ylabel="seconds from start to exit", xlim=(-0.6, len(programs) - 0.4))
    axes.set_title("Whole programs, with nothing cached. Shorter is better.", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(ncols=len(COLORS), frameon=False, loc="upper right")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gluonish"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
