"""Fills the pages' tables from the results. Each lies between two comments that name it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cases import CASES
from curves import CURVES, Curve
from headlines import headline
from limits import CEILINGS, LIMITS
from results import Result, Results, rounded
from tails import TAILS

PAGES = (
    "README.md",
    "docs/performance.md",
    "docs/benchmarks/growth.md",
    "docs/benchmarks/machine.md",
)
BLOCK = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
MISSING = "Not measured yet.\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, texts: int = 1) -> str:
    """The columns after the first `texts` hold numbers."""
    rule = ["---" if i < texts else "--:" for i in range(len(headings))]
    lines = [f"| {' | '.join(row)} |\n" for row in (headings, *rows)]
    return "".join([lines[0], f"|{'|'.join(rule)}|\n", *lines[1:]]) if lines[1:] else MISSING


def with_unit(value: float, unit: str) -> str:
    """A time needs no word for what it is the time of."""
    name = {"us": "µs", "ms": "ms"}.get(unit.partition("/")[0], unit)
    return f"{rounded(value)} {name}"


def hardware(results: Results) -> str:
    if not (machine := results.hardware):
        return MISSING
    kind = "a virtual machine" if machine["virtual"] else "a machine"
    peers = ", ".join(f"{name} {version}" for name, version in results.peers.items())
    return (
        f"Measured on {kind} with {machine['cores']} cores ({machine['processor']}), "
        f"{machine['memory_gib']} GiB and {machine['file_system']}, under {machine['system']} "
        f"and Linux {machine['kernel']}.\nThe peers are {peers}.\n"
    )


def headlines(results: Results) -> str:
    rows = [
        (*headline(name, case["peer_name"])[:2], f"{rounded(case['ratio'], 2)}×")
        for name, case in results.cases().items()
    ]
    return table(["Work", "Peer", "Muster's speed over the peer's"], rows, texts=2)


def cases(results: Results) -> str:
    def row(name: str, case: Result) -> list[str]:
        target = headline(name, case["peer_name"]).target
        missed = ", missed" if target and case["ratio"] < target else ""
        return [
            f"`{name}`",
            case["peer_name"],
            with_unit(case["muster"], case["unit"]),
            rounded(case["peer"]),
            f"**{rounded(case['ratio'])}**",
            f"{rounded(target)}{missed}" if target else "",
            rounded(case["syncs_per_request"], 2) if "syncs_per_request" in case else "",
        ]

    headings = ["Case", "Peer", "Muster", "The peer", "Ratio", "Target", "Syncs per request"]
    return table(headings, [row(*each) for each in results.cases().items()], texts=2)


def limit_rates(results: Results) -> dict[str, float]:
    return {point["x"]: point["per_s"] for point in results.points("limits")}


def limits(results: Results) -> str:
    rates = limit_rates(results)
    rows = [
        (limit.title, f"{rounded(1e6 / rate)} µs" if limit.is_latency else f"{rounded(rate)}/s")
        for name, limit in LIMITS.items()
        if (rate := rates.get(name))
    ]
    return table(["The machine alone", "Time or rate"], rows)


def ceilings(results: Results) -> str:
    rates, rows = limit_rates(results), []
    for name, case in results.cases().items():
        if name in CEILINGS and rates.keys() >= LIMITS.keys():
            best = CEILINGS[name].of(rates)
            share = f"{CASES[name].ratio(case['muster'], best):.0%}"
            rows.append((f"`{name}`", CEILINGS[name].reason, with_unit(best, case["unit"]), share))
    return table(["Case", "At best", "Ceiling", "Muster reaches"], rows, texts=2)


def growth(curve: Curve, points: list[Result]) -> str:
    figures = [key for point in points[:1] for key in point if key not in ("curve", "x")]
    headings = curve.headings or {figure: figure for figure in figures}

    def row(point: Result) -> list[str]:
        x = point["x"]
        label = f"{x:,}" if isinstance(x, int) else TAILS[x].title if x in TAILS else x
        return [label, *(rounded(point[key]) if key in point else "" for key in headings)]

    return table([curve.x_name, *headings.values()], map(row, points))


def block(name: str, results: Results) -> str:
    makers = {make.__name__: make for make in (hardware, headlines, cases, limits, ceilings)}
    return makers[name](results) if name in makers else growth(CURVES[name], results.points(name))


def filled(text: str, results: Results) -> str:
    return BLOCK.sub(lambda found: f"{found[1]}\n{block(found[2], results)}\n{found[3]}", text)


def fill(root: Path, results: Results) -> None:
    for page in PAGES:
        (root / page).write_text(filled((root / page).read_text(), results))
