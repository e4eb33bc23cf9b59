"""The benchmark's arithmetic, checks and Muster side. No peer runs here, and no speed counts."""

import os
import struct
import sys
from argparse import Namespace
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from subprocess import CalledProcessError, Popen

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import limits
import pages
import run
import workers
from cases import CASES
from curves import CURVES, Curve
from results import Results
from trial import Sample, Settings, new_trial, output_of


@pytest.fixture
def settings(tmp_path):
    return Settings(Path(os.environ["MUSTER_BUILD"]), tmp_path, warm_up_ms=10, measure_ms=50)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("jobs", {"muster": 100, "peer": 25, "unit": "jobs/s", "peer_name": "Redis Streams"}),
        ("keyed", {"muster": 10_000, "peer": 40_000, "unit": "us/take", "peer_name": "Rinda"}),
    ],
)
def test_runs_alternate_and_the_ratio_of_medians_favours_the_better(settings, name, expected):
    order = []

    def system(label, items):
        def sample(trial):
            order.append(label)
            return Sample(items.pop(), seconds=2)

        return sample

    case = replace(CASES[name], muster=system("m", [9000, 200, 2]), peer=system("p", [50, 70, 10]))
    assert run.compare(name, case, settings, runs=3) == {"case": name, "ratio": 4, **expected}
    assert "".join(order) == "mpmpmp"


def test_each_point_of_a_curve_is_the_median_of_its_runs(settings):
    factors = [9, 1, 2] * 2
    curve = Curve("Size", [10, 20], lambda trial, x: {"cost": x * factors.pop()}, runs=3)
    assert list(run.trace("growth", curve, settings)) == [
        {"curve": "growth", "x": 10, "cost": 20},
        {"curve": "growth", "x": 20, "cost": 40},
    ]


@pytest.mark.parametrize("name", [n for n in CASES if not n.startswith(("total", "cluster"))])
def test_every_item_arrives_through_muster(settings, name):
    with new_trial(settings) as trial:
        sample = CASES[name].muster(trial)
    assert sample.seconds > 0
    assert (sample.syncs_per_request is not None) == name.startswith(("jobs", "queue"))
    assert list(settings.data.iterdir()) == []


@pytest.mark.parametrize("name", ["tuples", "backlogs", "subscriptions", "clients", "payloads"])
def test_a_curve_of_growth_has_all_its_figures(settings, name):
    curve = CURVES[name]
    with new_trial(settings) as trial:
        figures = curve.measure(trial, curve.xs[0])
    assert figures.keys() >= curve.headings.keys() | curve.charted.keys()


def payload(item):
    return struct.pack("Q", item).ljust(100, bytes([ord("a") + item % 26]))


def serve(trial):
    """Starts a node, and returns a function that writes an item there between other words."""
    trial.serve_muster(durable=False)

    def write(before, item, after=()):
        field = f'{{"$bytes":"{b64encode(item).decode()}"}}'
        output_of(trial.program, "write", *before, field, *after, "--url", trial.url)

    return write


@pytest.mark.parametrize(
    ("planted", "complaint"),
    [
        ([payload(0), payload(0)], "item 0 arrived twice"),
        ([payload(99)], "item 99 was never written"),
        ([payload(0)[:-1] + b"!"], "arrived damaged"),
        ([b"short"], "arrived with 5 bytes"),
    ],
)
def test_a_wrong_item_fails_the_run(settings, capfd, planted, complaint):
    with new_trial(settings) as trial:
        write = serve(trial)
        for item in planted:
            write(["job"], item)
        with pytest.raises(CalledProcessError):
            trial.load(trial.generator("cycle-muster"), "items", 1, 2)
    assert complaint in capfd.readouterr().err


@pytest.mark.parametrize(
    ("planted", "complaint"),
    [
        ([0, 0], "item 0 arrived twice"),
        ([99], "item 99 was never sent"),
    ],
)
def test_a_wrong_message_in_a_queue_fails_the_run(settings, capfd, planted, complaint):
    with new_trial(settings) as trial:
        trial.use_tcp()
        write = serve(trial)
        for item in planted:
            write(["--space", "$queue:bench"], payload(item))
        with pytest.raises(CalledProcessError):
            trial.load(trial.generator("flow-muster"), "queue", 2, 1, 1, 10)
    assert complaint in capfd.readouterr().err


@pytest.mark.parametrize("kind", ["topic", "selectors"])
def test_a_published_message_out_of_turn_fails_the_run(settings, capfd, kind):
    with new_trial(settings) as trial:
        trial.use_tcp()
        write = serve(trial)
        words = [*trial.generator("flow-muster"), trial.url, 1, 30_000, kind, 1, 2, 2, 1]
        with Popen(map(str, words)) as generator:
            while generator.poll() is None:
                write(["--space", "$published"], payload(1 << 40), ["bench", "account=0"])
    assert generator.returncode == 1
    assert f"item {1 << 40} came in place of" in capfd.readouterr().err


def test_a_folder_in_memory_is_refused():
    if " /dev/shm tmpfs " not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is not a tmpfs")
    with pytest.raises(SystemExit, match="on tmpfs"):
        run.require_disk(Path("/dev/shm"))


def test_every_limit_of_the_machine_can_be_measured(settings):
    with new_trial(replace(settings, measure_ms=5)) as trial:
        rates = {name: limits.measure(trial, name)["per_s"] for name in limits.LIMITS}
        assert list(trial.data.iterdir()) == []
    assert min(rates.values()) >= 0 < max(rates.values())


def test_a_tail_has_the_figures_of_its_table(settings):
    with new_trial(settings) as trial:
        figures = CURVES["tails"].measure(trial, "queue")
    assert figures.keys() >= CURVES["tails"].headings.keys()
    assert figures["p50_ms"] <= figures["p99_ms"] <= figures["p999_ms"]


def test_a_command_that_skips_a_job_fails_the_run(settings):
    with new_trial(settings) as trial, pytest.raises(SystemExit, match="each job once"):
        workers.timed(trial, workers.numbers(trial, 3), "head", "-2")


def test_the_pages_agree_with_the_results():
    for page in pages.PAGES:
        text = (run.ROOT / page).read_text()
        assert pages.BLOCK.search(text)
        assert pages.filled(text, Results.load(run.ROOT)) == text, "run ./dev bench --redraw"


def case_line(name, muster, peer):
    case = CASES[name]
    figures = {"muster": muster, "peer": peer, "ratio": case.ratio(muster, peer)}
    return {"case": name, "peer_name": case.peer_name, "unit": case.unit, **figures}


def test_tables_show_misses_and_the_share_of_each_ceiling():
    rates = [{"curve": "limits", "x": name, "per_s": 3000} for name in limits.LIMITS]
    lines = case_line("jobs-pipelined", 16_012, 8000), case_line("keyed", 1000, 2e6)
    results = Results(measured={"limits": rates, **{line["case"]: [line] for line in lines}})
    assert pages.block("cases", results).splitlines()[2:] == [
        "| `jobs-pipelined` | Redis Streams | 16,000 jobs/s | 8,000 | **2** | 3, missed |  |",
        "| `keyed` | Rinda | 1,000 µs | 2,000,000 | **2,000** | 1,000 |  |",
    ]
    ceilings = [row.split(" | ")[2:] for row in pages.block("ceilings", results).splitlines()[2:]]
    assert ceilings == [["64,000 jobs/s", "25% |"], ["333 µs", "33% |"]]


def test_publishing_replaces_only_what_was_measured_and_mixes_no_machines(settings, monkeypatch):
    def publish(**speeds):
        def show(name, *_):
            return [case_line(name, speeds[name] or sys.exit("bench: it failed"), 1)]

        monkeypatch.setattr(run, "show", show)
        failed = run.publish(settings.data, settings, Namespace(names=list(speeds)))
        return failed, [(n, c["muster"]) for n, c in Results.load(settings.data).cases().items()]

    publish(queue=1, topic=2, jobs=3)
    assert publish(topic=None, queue=4) == (["topic"], [("jobs", 3), ("topic", 2), ("queue", 4)])
    monkeypatch.setattr(run.machine, "hardware", lambda _: {"cores": 999})
    with pytest.raises(SystemExit, match="different machine"):
        publish(jobs=5)
    assert publish(jobs=5, topic=None, queue=6) == (["topic"], [("jobs", 5), ("queue", 6)])
