"""Measures Muster beside its peers. docs/benchmarks/method.md gives the method."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import machine
import pages
from cases import CASES, Case
from curves import CURVES, Curve
from hosts import TOOLS_PATH
from results import Result, Results
from trial import Sample, Settings, Trial, new_trial, output_of

ROOT = Path(__file__).resolve().parents[1]
CHART_PACKAGES = ("python3-matplotlib",)
OUTER_NETWORK = "MUSTER_BENCH_OUTER_NETWORK"
SUBJECTS: dict[str, Case | Curve] = {**CASES, **CURVES}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    choices = f"cases: {', '.join(CASES)}; curves: {', '.join(CURVES)}"
    add("names", nargs="*", metavar="NAME", help=f"{choices} (default: all the cases)")
    add("--json", action="store_true", help="print a line of JSON for each case or point")
    add("--runs", type=int, default=3, metavar="N", help="runs of each system (default: 3)")
    add("--seconds", type=float, default=3, metavar="S", help="measured in a run (default: 3)")
    add("--data", type=Path, metavar="DIR", help="a folder on a disk (default: the build's)")
    outputs = parser.add_mutually_exclusive_group()
    outputs.add_argument(
        "--publish",
        action="store_true",
        help="put the figures in the docs (default: every case and curve)",
    )
    outputs.add_argument(
        "--redraw",
        action="store_true",
        help="measure nothing: make the docs' tables and charts anew",
    )
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--packages", action="store_true", help="only name the Debian packages that peers need")
    add("--unpacked", action="store_true", help="only name those that are unpacked, not installed")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in SUBJECTS]:
        parser.error(f"there is no case or curve {unknown[0]}; choose from {choices}")
    if options.runs < 3 or not 0.01 <= options.seconds <= 600:
        parser.error("--runs must be at least 3, and --seconds from 0.01 to 600")
    if options.redraw and options.names:
        parser.error("--redraw measures nothing; to replace some figures, give --publish NAME")
    if not options.redraw:
        options.names = options.names or list(SUBJECTS if options.publish else CASES)
    return options


def leave_the_network() -> None:
    """Starts this program anew in an empty network namespace: peers listen where they please."""
    network = os.readlink("/proc/self/ns/net")
    if os.environ.get(OUTER_NETWORK, network) != network:
        output_of("env", f"PATH={TOOLS_PATH}", "ip", "link", "set", "lo", "up")
        return
    unshare = ["unshare", "--net", *(["--user", "--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        sys.exit("bench: this user may not make the network namespace that peers run in")
    os.execvpe("unshare", unshare + sys.orig_argv, os.environ | {OUTER_NETWORK: network})


def require_disk(folder: Path) -> None:
    kind = output_of("stat", "--file-system", "--format=%T", "--", folder).strip()
    if kind in ("tmpfs", "ramfs"):
        sys.exit(f"bench: {folder} is on {kind}, where a sync is free; choose a disk with --data")


def take_sample(system: Callable[[Trial], Sample], settings: Settings) -> Sample:
    with new_trial(settings) as trial:
        sample = system(trial)
    if sample.items == 0:
        sys.exit("bench: nothing was finished in the time measured; raise --seconds")
    return sample


def compare(name: str, case: Case, settings: Settings, runs: int) -> Result:
    ours, theirs = [], []
    for run in range(runs):
        ours.append(take_sample(case.muster, settings))
        theirs.append(take_sample(case.peer, settings))
        figures = describe(case, case.figure(ours[-1]), case.figure(theirs[-1]))
        print(f"  {name}, run {run + 1} of {runs}: {figures}", file=sys.stderr)

    muster, peer = median(map(case.figure, ours)), median(map(case.figure, theirs))
    result = {
        "case": name,
        "muster": round(muster, 1),
        "peer": round(peer, 1),
        "peer_name": case.peer_name,
        "unit": case.unit,
        "ratio": round(case.ratio(muster, peer), 3),
    }
    if syncs := [s.syncs_per_request for s in ours if s.syncs_per_request is not None]:
        result["syncs_per_request"] = round(median(syncs), 4)
    return result


def trace(name: str, curve: Curve, settings: Settings) -> Iterator[Result]:
    for x in curve.xs:
        runs = []
        for _ in range(curve.runs):
            with new_trial(settings) as trial:
                runs.append(curve.measure(trial, x))
        figures = {figure: round(median(run[figure] for run in runs), 3) for figure in runs[0]}
        yield {"curve": name, "x": x, **figures}


def measure(name: str, settings: Settings, runs: int) -> Iterator[Result]:
    if name in CASES:
        yield compare(name, CASES[name], settings, runs)
    else:
        yield from trace(name, CURVES[name], settings)


def describe(case: Case, muster: float, peer: float) -> str:
    return f"Muster {muster:,.0f} and {case.peer_name} {peer:,.0f} {case.unit}"


def summary(result: Result) -> str:
    if "curve" in result:
        figures = [f"{key} {value:,}" for key, value in result.items() if key not in ("curve", "x")]
        return f"{result['curve']} at {result['x']}: {', '.join(figures)}"
    text = f"{result['case']}: {describe(CASES[result['case']], result['muster'], result['peer'])}"
    text += f", ratio {result['ratio']:,.2f}"
    if "syncs_per_request" in result:
        text += f", {result['syncs_per_request']} syncs per request"
    return text


def show(name: str, settings: Settings, options: argparse.Namespace) -> list[Result]:
    os.sync()  # or what a build or an earlier case wrote would slow this one's syncs
    shown = []
    for result in measure(name, settings, options.runs):
        line = json.dumps(result, separators=(",", ":"))
        print(line if options.json else summary(result), flush=True)
        shown.append(result)
    return shown


def redraw(root: Path) -> None:
    import charts  # only now, since measuring does not need its library

    results = Results.load(root)
    pages.fill(root, results)
    charts.draw(root, results)


def publish(root: Path, settings: Settings, options: argparse.Namespace) -> list[str]:
    """Saves each result as it comes, and returns the names that failed and keep their old ones."""
    results, hardware, failed = Results.load(root), machine.hardware(settings.data), []
    if results.hardware != hardware:
        if results.measured.keys() & SUBJECTS.keys() - set(options.names):
            sys.exit("bench: the other figures are from a different machine, so publish them all")
        results = Results(hardware)
    results.peers |= machine.peers(settings.build)
    for name in options.names:
        try:
            measured = results.measured | {name: show(name, settings, options)}
        except (OSError, subprocess.SubprocessError, SystemExit) as error:
            if isinstance(error, SystemExit) and isinstance(error.code, int):
                raise  # a signal
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
            continue
        results.measured = {each: measured[each] for each in SUBJECTS if each in measured}
        results.save(root)
    return failed


def packages(options: argparse.Namespace) -> set[str]:
    subjects = [SUBJECTS[name] for name in options.names]
    if options.unpacked:
        return {package for each in subjects for package in each.unpacked}
    for_charts = CHART_PACKAGES if options.publish or options.redraw else ()
    return {*for_charts, *(package for each in subjects for package in each.packages)}


def main() -> None:
    options = parse_options()
    if options.packages or options.unpacked:
        print(*sorted(packages(options)))
        return
    if options.redraw:
        redraw(ROOT)
        return
    leave_the_network()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    measure_ms = round(options.seconds * 1000)
    settings = Settings(
        build=options.build.resolve(),
        data=(options.data or options.build).resolve(),
        warm_up_ms=measure_ms // 3,
        measure_ms=measure_ms,
    )
    require_disk(settings.data)
    if not options.publish:
        for name in options.names:
            show(name, settings, options)
        return
    failed = publish(ROOT, settings, options)
    redraw(ROOT)
    if failed:
        sys.exit(f"bench: some figures were not replaced; try --publish {' '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
