"""The unit, the man page and the completions, as the tools that read them see them."""

import re
from pathlib import Path
from subprocess import STDOUT, check_output

import pytest

CASES = {
    "wat": {"watch"},
    "--space serve wat": {"watch"},
    "write count --pri": {"--priority"},
    "join chat --order ca": {"causal"},
    "bench t": {"tuples", "topic"},
    "help send-": {"send-back"},
    "stats --key-file some": {"some.key"},
    "keygen some": {"some.key"},
    "take some": set(),
    "work job -- sha256s": {"sha256sum"},
}

# zsh completes only at a terminal. This types a line at one, and prints the matches.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'compadd() {
    (( ${@[(I)-[ADO]]} )) && { builtin compadd "$@"; return }
    local -a found; builtin compadd -O found "$@"; print -rl -- $found >>matches
    builtin compadd "$@"
}'
zpty -w shell 'finish() { print FIN$((1 + 1)) }; comppostfuncs=(finish)'
zpty -w -n shell "muster $2"$'\t'
zpty -r -m shell output '*FIN2*'
zpty -d shell
touch matches; cat matches
"""


def output(*command):
    return check_output(command, stderr=STDOUT, text=True, timeout=60)


@pytest.fixture
def unit(unpacked):
    """A copy that names the unpacked program, since systemd-analyze looks for it."""
    (path,) = unpacked.rglob("muster.service")
    text = path.read_text().replace("ExecStart=", f"ExecStart={unpacked}")
    Path(path.name).write_text(text)
    return Path(path.name).resolve()


def test_systemd_finds_no_fault_in_the_unit(unit):
    assert output("systemd-analyze", "verify", "--man=no", unit) == ""


def test_systemd_rates_the_unit_as_well_confined(unit):
    output("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_installing_the_package_starts_nothing(unpacked):
    script = (unpacked / "DEBIAN/postinst").read_text()
    assert set(re.findall(r"deb-systemd-invoke (\S+)", script)) == {"try-restart"}
    assert not list(unpacked.rglob("*.wants"))


def test_removing_the_package_stops_the_service(unpacked):
    assert "deb-systemd-invoke stop muster.service" in (unpacked / "DEBIAN/prerm").read_text()


def test_lintian_finds_no_fault(package):
    command = ["lintian", "--allow-root", "--fail-on", "error,warning", package(".deb")]
    assert check_output(command, text=True, timeout=600) == ""


def test_the_man_page_is_well_formed(unpacked):
    assert output("mandoc", "-Tlint", "-Werror", unpacked / "usr/share/man/man1/muster.1.gz") == ""


@pytest.mark.parametrize("line", CASES)
def test_fish_completes(installed, line):
    Path("some.key").touch()
    script = installed / "usr/share/fish/vendor_completions.d/muster.fish"
    offers = output("fish", "--no-config", "-c", f"source {script}; complete -C 'muster {line}'")
    assert {offer.split("\t")[0] for offer in offers.splitlines()} == CASES[line]


@pytest.mark.parametrize("line", CASES)
def test_zsh_completes(installed, line):
    Path("some.key").touch()
    folder = installed / "usr/share/zsh/vendor-completions"
    assert set(output("zsh", "-f", "-c", ZSH, "zsh", folder, line).split()) == CASES[line]
