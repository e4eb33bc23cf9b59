import os
import re
from pathlib import Path
from subprocess import check_output, run

README = Path(__file__).resolve().parents[2] / "README.md"


def test_the_first_program_builds_with_its_cc_line_and_runs(node, tmp_path, monkeypatch):
    text, build = README.read_text(), os.environ["MUSTER_BUILD"]
    program = re.search(r"^```c\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[1]
    cc_line = re.search(r"\bcc hello\.c \$\(pkg-config [^)]*\)", text)[0]
    sanitizers = os.environ["MUSTER_SANITIZERS"]
    flags = "-Wall -Werror" if sanitizers == "none" else f"-fsanitize={sanitizers}"

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PKG_CONFIG_PATH", f"{build}/meson-uninstalled", prepend=":")
    monkeypatch.setenv("LD_LIBRARY_PATH", build, prepend=":")
    Path("hello.c").write_text(program)
    run(f"{cc_line} {flags}", shell=True, check=True)
    assert check_output("./a.out", timeout=60).strip()
