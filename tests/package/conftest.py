"""For `./dev package --check`. Everything here is built and run outside the checkout."""

import os
from pathlib import Path
from subprocess import check_call

import pytest


@pytest.fixture(scope="session")
def package():
    """Finds a file of `./dev package` by its ending."""

    def package(ending):
        (path,) = Path(os.environ["MUSTER_PACKAGES"]).glob(f"*{ending}")
        return path

    return package


@pytest.fixture(scope="session")
def unpacked(package, tmp_path_factory):
    """The Debian package's files, with its scripts in DEBIAN."""
    folder = tmp_path_factory.mktemp("deb") / "root"
    check_call(["dpkg-deb", "--raw-extract", package(".deb"), folder])
    return folder


@pytest.fixture
def installed(unpacked, monkeypatch):
    """The same, with the program and its library within reach."""
    (library,) = unpacked.rglob("libmuster.so")
    monkeypatch.setenv("PATH", str(unpacked / "usr/bin"), prepend=":")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))
    return unpacked


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
