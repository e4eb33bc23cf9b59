"""Draws the results as SVG, on a clear ground and in colours that suit light and dark pages."""

import math
from pathlib import Path
from typing import Any

import matplotlib
from curves import CURVES
from headlines import headline
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from results import FOLDER, Results, rounded
from tails import TAILS

INK, BLUE, ORANGE, GREEN = "#737e8c", "#3584e4", "#d9730d", "#2a9d6f"
WIDTH = 8.4  # inches

STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "muster",  # so that the same results give the same file
    "figure.constrained_layout.use": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.alpha": 0.22,
    "legend.frameon": False,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **dict.fromkeys(["text.color", "axes.labelcolor", "grid.color"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
}


def brief(value: float, _: object = None) -> str:
    for factor, letter in (1e6, "M"), (1e3, "k"):
        if value >= factor:
            return rounded(value / factor) + letter
    return rounded(value)


def label_powers(axis: Any, suffix: str = "", most: int = 9) -> None:
    axis.set_major_locator(LogLocator(numticks=most))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: rounded(value) + suffix if suffix else brief(value))
    )


def rows(labels: list[str], row_inches: float, suffix: str) -> Any:
    """Axes with a row for each label, and a logarithmic scale across."""
    axes = Figure(figsize=(WIDTH, 0.9 + row_inches * len(labels))).subplots()
    axes.set_xscale("log")
    label_powers(axes.xaxis, suffix)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="x")
    return axes


def annotate(axes: Any, text: str, x: float, y: float, offset: float, **style: Any) -> None:
    side = "left" if offset > 0 else "right"
    axes.annotate(
        text, (x, y), (offset, 0), textcoords="offset points", ha=side, va="center", **style
    )


def add_legend(axes: Any) -> None:
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncol=3, borderaxespad=0, handletextpad=0.3
    )


def ratios(results: Results) -> Any:
    cases = results.cases()
    if not cases:
        return None
    lines = [headline(name, case["peer_name"]) for name, case in cases.items()]
    labels = [
        f"{line.work} · {case['peer_name']}"
        for line, case in zip(lines, cases.values(), strict=True)
    ]
    axes = rows(labels, 0.28, "×")
    for y, (line, case) in enumerate(zip(lines, cases.values(), strict=True)):
        ratio, target = case["ratio"], line.target or 1
        colour = BLUE if ratio >= target else ORANGE
        axes.barh(y, ratio - 1, left=1, height=0.5, color=colour, alpha=0.8, linewidth=0)
        annotate(
            axes, f"{rounded(ratio, 2)}×", max(ratio, target), y, 6, color=colour, weight="bold"
        )
    targets = [(line.target, y) for y, line in enumerate(lines) if line.target]
    mark = {"linestyle": "", "marker": "|", "markersize": 17, "markeredgewidth": 1.8}
    axes.plot([x for x, _ in targets], [y for _, y in targets], color=INK, label="Target", **mark)
    axes.plot([], [], "s", color=ORANGE, label="Short of its target, or slower")
    axes.axvline(1, color=INK, linewidth=0.8)
    spread = [case["ratio"] for case in cases.values()] + [1] + [x for x, _ in targets]
    axes.set_xlim(min(spread) / 1.3, max(spread) * 5)
    axes.set_xlabel("Muster's speed over the peer's")
    add_legend(axes)
    return axes.figure


def tails(results: Results) -> Any:
    points = results.points("tails")
    if not points:
        return None
    axes = rows([f"{TAILS[p['x']].title}, {brief(p['rate'])}/s" for p in points], 0.32, " ms")
    for y, point in enumerate(points):
        first, last = point["p50_ms"], point["p999_ms"]
        axes.plot([first, last], [y, y], color=INK, alpha=0.4, linewidth=2)
        annotate(axes, rounded(first, 2), first, y, -8, color=GREEN)
        annotate(axes, rounded(last, 2), last, y, 8, color=ORANGE)
    ranks = (
        ("p50", "p50_ms", "o", GREEN),
        ("p99", "p99_ms", "s", BLUE),
        ("p99.9", "p999_ms", "D", ORANGE),
    )
    for label, key, marker, colour in ranks:
        axes.plot([p[key] for p in points], range(len(points)), marker, color=colour, label=label)
    axes.margins(x=0.12)
    axes.set_xlabel("Latency at half of the peak")
    add_legend(axes)
    return axes.figure


def panel(axes: Any, x_name: str, title: str, points: dict[float, float]) -> None:
    axes.plot(list(points), list(points.values()), "o-", color=BLUE, markersize=4, clip_on=False)
    axes.set(title=title, xlabel=x_name)
    if max(points) >= 100 * min(points) > 0:
        axes.set_xscale("log")
        label_powers(axes.xaxis, most=7)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 4, 5, 10]))
    if max(points.values()) >= 100 * min(points.values()) > 0:
        axes.set_yscale("log")
        label_powers(axes.yaxis)
    else:
        axes.set_ylim(0, 1.15 * max(points.values()) or 1)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(brief))
    axes.grid()


def growth(results: Results) -> Any:
    panels = [
        (curve.x_name, title, points)
        for name, curve in CURVES.items()
        for figure, title in curve.charted.items()
        if (points := {p["x"]: p[figure] for p in results.points(name) if figure in p})
    ]
    if not panels:
        return None
    lines = math.ceil(len(panels) / 3)
    sheet = Figure(figsize=(WIDTH, 2.1 * lines))
    sheet.get_layout_engine().set(hspace=0.1, wspace=0.06)
    for place, each in enumerate(panels):
        panel(sheet.add_subplot(lines, 3, place + 1), *each)
    return sheet


def draw(root: Path, results: Results) -> None:
    with matplotlib.rc_context(STYLE):
        for chart in ratios, tails, growth:
            path = root / FOLDER / f"{chart.__name__}.svg"
            if figure := chart(results):
                figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})
            else:
                path.unlink(missing_ok=True)
