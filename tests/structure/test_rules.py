"""The rules catch each kind of fault, in small trees made for the purpose."""

import subprocess
from pathlib import Path

import pytest
import rules

HEADERS = {f"{module}/it.h": "" for module in [*rules.ARROWS, "tests"]} | {
    "base/it.c": "",
    "base/inline.h": '#include "muster/it.h"\n#include <string.h>\n',
    "base/wrapper.h": '#include "base/it.h"\n',
}


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def include_faults(root, module, written):
    plant(root, HEADERS | {f"{module}/new.c": f"#include {written}\n"})
    return rules.check_includes(root)


@pytest.mark.parametrize(
    ("module", "written"),
    [
        ("base", '"space/it.h"'),
        ("base", '"../space/it.h"'),
        ("base", "<space/it.h>"),
        ("space", '"pubsub/it.h"'),
        ("space", '"groups/it.h"'),
        ("space", '"tests/it.h"'),
        ("groups", '"runtime/log/it.h"'),
        ("pubsub", '"runtime/log/it.h"'),
        ("runtime/log", '"space/it.h"'),
        ("runtime/node", '"runtime/io/it.h"'),
        ("runtime/io", '"runtime/api/it.h"'),
        ("runtime/api", '"runtime/program/it.h"'),
        ("runtime/program", '"runtime/api/it.h"'),
        ("runtime/program", '"base/it.h"'),
        ("runtime/program", '"base/it.c"'),
        ("runtime/program", '"base/wrapper.h"'),
        ("examples", '"base/inline.h"'),
        ("bench", '"space/it.h"'),
        ("include/muster", '"base/inline.h"'),
    ],
)
def test_an_include_against_the_arrows_is_caught(tmp_path, module, written):
    assert include_faults(tmp_path, module, written) == [
        f"{module}/new.c includes {written}, against the arrows"
    ]


def test_every_core_is_denied_the_headers_of_the_outside_world(tmp_path):
    headers = ["uv", "time", "sys/time", "unistd", "fcntl", "sys/socket", "pthread", "sys/random"]
    text = "".join(f"  #  include <{header}.h>\n" for header in headers)
    cores = ["base", "groups", "pubsub", "runtime/log", "runtime/node", "space"]
    plant(tmp_path, {f"{module}/new.c": text for module in [*cores, "runtime/io"]})
    assert rules.check_includes(tmp_path) == [
        f"{core}/new.c includes <{header}.h>, which a core may not use"
        for core in cores
        for header in headers
    ]


@pytest.mark.parametrize("written", ['"uv.h"', "HEADER"])
def test_an_include_in_disguise_is_caught(tmp_path, written):
    assert include_faults(tmp_path, "space", written) == [
        f"space/new.c includes {written}, which is no file of the project"
    ]


def test_a_folder_with_no_place_among_the_arrows_is_caught(tmp_path):
    assert include_faults(tmp_path, "runtime/misc", "<stdint.h>") == [
        "runtime/misc/new.c is in no module"
    ]


@pytest.mark.parametrize(
    ("module", "written"),
    [
        ("base", '"muster/it.h"'),
        ("space", "<msgpack.h>"),
        ("runtime/log", '"groups/it.h"'),
        ("runtime/node", '"pubsub/it.h"'),
        ("runtime/api", '"base/it.h"'),
        ("runtime/program", '"base/inline.h"'),
        ("runtime/program", '"runtime/program/it.h"'),
        ("examples", "<muster/it.h>"),
    ],
)
def test_an_include_along_the_arrows_passes(tmp_path, module, written):
    assert include_faults(tmp_path, module, written) == []


@pytest.fixture(params=[[], ["-fsanitize=address,undefined"]], ids=["plain", "sanitized"])
def symbol_faults(request, tmp_path):
    def check(files):
        plant(tmp_path, files)
        objects = {Path(name): tmp_path / f"{name}.o" for name in files}
        for source, output in objects.items():
            command = ["cc", "-c", "-O1", "-fPIC", "-fno-builtin", "-w", *request.param]
            subprocess.run([*command, tmp_path / source, "-o", output], check=True)
        return rules.check_symbols(objects)

    return check


def calling(*names):
    return "".join(
        f"int {name}(void); int call_{name}(void) {{ return {name}(); }}" for name in names
    )


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(["uv_hrtime", "uv_run"], id="libuv"),
        pytest.param(["clock", "clock_gettime", "gettimeofday", "time"], id="clock"),
        pytest.param(["fopen", "fprintf", "open", "printf", "write"], id="files"),
        pytest.param(["connect", "socket"], id="sockets"),
        pytest.param(["pthread_create", "thrd_create"], id="threads"),
        pytest.param(["arc4random", "getrandom", "rand"], id="randomness"),
        pytest.param(["getenv", "setlocale", "strtok"], id="state of the C library"),
    ],
)
def test_a_core_that_calls_out_is_caught(symbol_faults, names):
    faults = symbol_faults({"space/new.c": calling(*names)})
    assert sorted(faults) == sorted(f"space/new.c uses {n}, which a core may not" for n in names)


@pytest.mark.parametrize(
    "code",
    [
        "int state;",
        "int state = 1;",
        "_Thread_local int state;",
        'const char *state[] = {"the pointers can change"};',
        "int next(void) { static int state; return state++; }",
    ],
)
def test_writable_global_state_is_caught(symbol_faults, code):
    (fault,) = symbol_faults({"base/new.c": code})
    assert fault.startswith("base/new.c has writable global state:")
    assert "state" in fault.partition(":")[2]


def test_a_call_against_the_arrows_is_caught(symbol_faults):
    files = {
        "space/new.c": calling("muster_open"),
        "runtime/api/open.c": "int muster_open(void) { return 0; }",
    }
    assert symbol_faults(files) == [
        "space/new.c uses muster_open of runtime/api, against the arrows"
    ]


def test_pure_cores_and_impure_drivers_pass(symbol_faults):
    files = {
        "base/names.c": 'const char *const names[] = {"a"}; int name(int i) { return *names[i]; }',
        "space/new.c": calling("name", "malloc", "snprintf"),
        "runtime/io/new.c": "int state;" + calling("uv_run", "call_name"),
    }
    assert symbol_faults(files) == []
