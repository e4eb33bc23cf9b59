"""The README and the tutorial do what they show, and the other pages' C compiles."""

import os
import re
import socket
from contextlib import ExitStack
from subprocess import run

import pytest
from pages import BUILD, ROOT, listings, prose
from terminal import Terminal, exchanges

ADDRESS = re.compile(r"127\.0\.0\.1:\d+")


@pytest.fixture
def terminal(tmp_path, tmp_path_factory):
    """A new user's, as if Muster were installed."""
    home = str(tmp_path_factory.mktemp("home"))
    environment = {name: value for name, value in os.environ.items() if "MUSTER" not in name} | {
        "XDG_RUNTIME_DIR": home,
        "XDG_STATE_HOME": home,
        "LC_ALL": "C",
        "PATH": f"{BUILD}/runtime/program:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{BUILD}/meson-uninstalled",
        "LD_LIBRARY_PATH": str(BUILD),
    }
    sanitizers = os.environ["MUSTER_SANITIZERS"]
    flags = "-Wall -Wextra -Werror" if sanitizers == "none" else f"-fsanitize={sanitizers}"
    with Terminal(tmp_path, environment) as terminal:
        terminal.run(f'cc() {{ command cc "$@" {flags}; }}')
        yield terminal


def with_free_ports(text):
    """Somebody who is following the tutorial may have its ports."""
    free = {}
    with ExitStack() as stack:
        for address in set(ADDRESS.findall(text)):
            probe = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            probe.bind(("127.0.0.1", 0))
            free[address] = f"127.0.0.1:{probe.getsockname()[1]}"
    return ADDRESS.sub(lambda found: free[found[0]], text)


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_every_listing_runs_and_prints_what_is_shown(name, terminal, tmp_path):
    page = ROOT / name
    assert not re.search(r"\n\n {4}", prose(page)), "an indented listing would not be run"
    assert {"c", "console"} <= {language for language, _ in listings(page)}

    for language, text in listings(page):
        if language == "c":
            (tmp_path / re.match(r"/\* (\w+\.c) \*/", text)[1]).write_text(text)
        elif language == "console":
            for command, shown in exchanges(with_free_ports(text)):
                terminal.run(command, shown)
        else:  # the two commands that build the project and run these tests
            assert re.findall(r"^(.*?) *(?:#.*)?\n", text, re.M) == ["./dev run", "./dev test"]


def test_the_other_c_listings_compile():
    pages = [page for page in (ROOT / "docs").rglob("*.md") if page.name != "tutorial.md"]
    functions = [text for page in pages for language, text in listings(page) if language == "c"]
    assert functions
    headers = [f"#include <{header}>" for header in ("muster/muster.h", "stdio.h", "uv.h")]
    flags = ["-Wall", "-Werror", "-Wno-unused-function", "-fsyntax-only", f"-I{ROOT}/include"]
    run(["cc", *flags, "-xc", "-"], input="\n".join(headers + functions), text=True, check=True)
