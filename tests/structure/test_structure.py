"""The project keeps to its architecture."""

import json
import os
from pathlib import Path

import rules

ROOT = Path(__file__).resolve().parents[2]


def library_objects():
    build = Path(os.environ["MUSTER_BUILD"])
    return {
        (build / entry["file"]).resolve().relative_to(ROOT): build / entry["output"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["output"].startswith("libmuster")
    }


def test_includes_follow_the_arrows_and_cores_include_nothing_impure():
    assert {"base", "space", "runtime/api"} <= set(map(rules.module_of, rules.sources(ROOT)))
    assert rules.check_includes(ROOT) == []


def test_calls_follow_the_arrows_and_cores_are_pure():
    objects = library_objects()
    cores = {
        source
        for source in rules.sources(ROOT)
        if source.suffix == ".c" and rules.module_of(source) in rules.CORES
    }
    assert cores
    assert cores <= set(objects)
    assert rules.check_symbols(objects) == []
