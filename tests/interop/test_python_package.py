"""pip installs the Python client in both of the ways that docs/reference/python.md gives."""

import shutil
import sys
from pathlib import Path
from subprocess import check_call, check_output

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = """
import muster_client
with muster_client.connect() as space:
    space.write("installed", muster_client.__file__)
"""


def git_url(repository):
    """Of a repository that has the files as they are now, committed or not."""
    shutil.copytree(ROOT / "bindings", repository / "bindings")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        check_output([*git, *words])
    return f"git+{repository.as_uri()}#subdirectory=bindings/python"


@pytest.mark.parametrize("source", ["checkout", "git"])
def test_pip_installs_it_with_all_that_it_needs(muster, tmp_path, source):
    what = git_url(tmp_path / "repository") if source == "git" else ROOT / "bindings/python"
    target = tmp_path / "packages"
    check_call([sys.executable, "-m", "pip", "install", "--quiet", "--target", target, what])
    assert (target / "muster_client/py.typed").exists()

    without_site_packages = [sys.executable, "-S", "-c", PROGRAM]
    check_call(without_site_packages, cwd=tmp_path, env=muster.env | {"PYTHONPATH": str(target)})
    assert muster.all() == [["installed", f"{target}/muster_client/__init__.py"]]
