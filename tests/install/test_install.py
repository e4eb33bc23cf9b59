"""What `meson install` gives, used as it lies in a staging folder."""

import json
import os
import re
import shlex
import stat
import tempfile
import tomllib
from pathlib import Path
from subprocess import PIPE, Popen, check_output

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MUSTER_BUILD"])
SANITIZERS = os.environ["MUSTER_SANITIZERS"]
CFLAGS = "-Wall -Wextra -Wpedantic -Werror"
CFLAGS += "" if SANITIZERS == "none" else f" -fsanitize={SANITIZERS}"

# Its own functions have names that the library uses inside.
PROGRAM = """
#include <muster/muster.h>
#include <stdio.h>

int error_set(void) { return 1; }
int value_skip(void) { return 2; }

int main(void)
{
    muster_space *space;
    muster_tuple *job;
    if (muster_open(&space, "memory:", NULL) || muster_writef(space, "job %d", 17) ||
        muster_takef(space, &job, MUSTER_FOREVER, "job :int"))
        return 1;
    printf("%d", (int)muster_tuple_int(job, 2));
    muster_tuple_free(job);
    muster_close(space);
}
"""


class Stage:
    def __init__(self, folder):
        self.folder = folder
        check_output(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder])
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        self.prefix = next(option["value"] for option in options if option["name"] == "prefix")
        self.env = os.environ | {
            "PATH": f"{self.file('bin')}:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": str(self.file("libmuster.so").parent),
            "PKG_CONFIG_PATH": str(self.file("pkgconfig")),
        }

    def file(self, ending):
        (path,) = self.folder.rglob(ending)
        return path

    def sh(self, script, **options):
        return check_output(["bash", "-ec", script], env=self.env, text=True, **options)

    def pkg_config(self, words):
        moved = f"--define-variable=prefix={self.folder}{self.prefix}"
        return self.sh(f"pkg-config {moved} {words} muster").strip()


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("stage"))


@pytest.fixture(scope="module")
def options(stage):
    """Each command's long options, by its help."""
    names = re.findall(r"^  ([\w-]+)  +[A-Z]", stage.sh("muster help"), re.M)
    assert {"serve", "send-back", "bench"} <= set(names)
    pattern = re.compile(r"^  (?:-., |    )(--\S+)", re.M)
    return {name: pattern.findall(stage.sh(f"muster help {name}")) for name in names}


def test_the_program_looks_where_its_library_is_installed(stage):
    if stage.prefix == "/usr":
        pytest.skip("the system's own folders need no run path")
    dynamic = check_output(["readelf", "--dynamic", stage.file("bin/muster")], text=True)
    (folder,) = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
    assert Path(f"{stage.folder}{folder}/libmuster.so.0").exists()


@pytest.mark.parametrize(("library", "table"), [("libmuster.so", "-D"), ("libmuster.a", "-g")])
def test_a_library_exports_what_the_headers_declare_and_no_more(stage, library, table):
    headers = "".join(path.read_text() for path in stage.file("include/muster").iterdir())
    declared = set(re.findall(r"^MUSTER_API [^(;]*\b(\w+)\(", headers, re.M))
    listing = stage.sh(f"nm {table} --defined-only {stage.file(library)}")
    assert set(re.findall(r"^\w+ \w (\S+)", listing, re.M)) == declared
    assert "muster_open" in declared
    assert all(name.startswith("muster_") for name in declared)


@pytest.mark.parametrize("compiler", ["cc -std=c11 -xc", "c++ -std=c++11 -xc++"])
def test_each_header_compiles_alone(stage, compiler):
    headers = stage.file("include/muster")
    stage.sh(f"{compiler} {CFLAGS} {stage.pkg_config('--cflags')} -fsyntax-only {headers}/*.h")


def test_a_cplusplus_program_links_the_shared_library(stage, tmp_path):
    flags = stage.pkg_config("--cflags --libs")
    script = f"c++ {CFLAGS} -xc++ - {flags}; ./a.out"
    assert stage.sh(script, input=PROGRAM, cwd=tmp_path) == "17"


def test_a_program_links_the_static_library_whatever_its_own_names(stage, tmp_path):
    flags = stage.pkg_config("--static --cflags --libs").replace("-lmuster", "-l:libmuster.a")
    script = f"cc {CFLAGS} -xc - {flags}; unset LD_LIBRARY_PATH; ./a.out"
    assert stage.sh(script, input=PROGRAM, cwd=tmp_path) == "17"


def test_every_part_has_the_same_version(stage):
    version = stage.pkg_config("--modversion")
    client = tomllib.loads((ROOT / "bindings/python/pyproject.toml").read_text())
    assert stage.sh("muster --version") == f"muster {version}\n"
    assert client["project"]["version"] == version


def test_the_man_page_has_every_command_with_its_options(stage, options):
    page = stage.file("man1/muster.1").read_text().replace("\\-", "-")
    common, *sections = page.partition(".SH EXIT STATUS")[0].split("\n.SS ")
    assert [section.split()[0] for section in sections] == list(options)
    for section, names in zip(sections, options.values(), strict=True):
        listed = re.findall(r"^\.TP\n\\fB(?:-., )?(--[\w-]+)", common + section, re.M)
        assert set(names) <= set(listed)


def complete(stage, *lines):
    """What bash is offered at the end of each line. It finds files and folders by itself."""
    script = f"source {stage.file('completions/muster')}; set +e; compopt() {{ COMPREPLY=($2); }}\n"
    for line in lines:
        words = ["muster", *line.split(" ")]
        script += f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
        script += f'_muster muster {shlex.join(words[:-3:-1])}; echo "${{COMPREPLY[*]}}"\n'
    return [line.split() for line in stage.sh(script).splitlines()]


def test_bash_completes_every_command_and_its_options(stage, options):
    assert complete(stage, "") == [[*options, "help"]]
    assert complete(stage, *(f"{name} --" for name in options)) == list(options.values())


def test_bash_completes_by_the_place_in_the_line(stage):
    cases = {
        "--space serve wat": ["watch"],
        "write count --pri": ["--priority"],
        "write --unique --pri": [],
        "join chat --order c": ["causal"],
        "join chat --order = c": ["causal"],
        "bench t": ["tuples", "topic"],
        "help send-": ["send-back"],
        "stats --key-file ": ["default"],
        "serve ": ["dirnames"],
        "take ": [],
        "write -- --pri": [],
        "work job -- sha256sum ": ["default"],
    }
    assert dict(zip(cases, complete(stage, *cases), strict=True)) == cases
    assert "sha256sum" in complete(stage, "work job -- sha256s")[0]


def test_systemd_waits_for_the_node_and_never_gives_up_on_it(stage):
    settings = dict(re.findall(r"^(\w+)=(.*)", stage.file("muster.service").read_text(), re.M))
    assert (settings["Type"], settings["TimeoutStartSec"]) == ("notify", "infinity")
    assert (settings["Restart"], settings["StartLimitIntervalSec"]) == ("on-failure", "0")
    assert "RestartPreventExitStatus" not in settings


def test_the_service_serves_its_group_and_opens_no_port(stage):
    (line,) = re.findall(r"^ExecStart=(.*)", stage.file("muster.service").read_text(), re.M)
    with tempfile.TemporaryDirectory() as home:  # short enough for a socket's address
        line = line.replace("/var/lib/muster", f"{home}/data").replace("/run/muster", home)
        script = f"exec {stage.folder}{line}"
        with Popen(["sh", "-c", script], env=stage.env, stderr=PIPE, text=True) as node:
            try:
                ready = next(said for said in node.stderr if "listening" in said)
                assert ready == f"muster: listening on unix:{home}/socket\n"
                assert stat.S_IMODE(os.stat(f"{home}/socket").st_mode) == 0o660
                stage.sh(f"muster write job --url unix:{home}/socket")
            finally:
                node.terminate()
    assert node.returncode == 0
