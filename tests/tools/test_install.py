import json
import os
import re
from pathlib import Path
from subprocess import check_output


def test_the_installed_program_looks_where_its_library_is_installed(tmp_path):
    build = os.environ["MUSTER_BUILD"]
    check_output(["meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path])
    plan = json.loads(Path(build, "meson-info/intro-installed.json").read_text())
    (program,) = (path for path in plan.values() if path.endswith("bin/muster"))

    dynamic = check_output(["readelf", "--dynamic", f"{tmp_path}{program}"], text=True)
    (folder,) = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
    assert Path(f"{tmp_path}{folder}/libmuster.so.0").exists()
