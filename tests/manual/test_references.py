"""What the manual and the sources point to exists."""

import re
from subprocess import check_output

from pages import BUILD, ROOT, anchors, files, links

PAGES = files(".md")
DOCS = [page for page in PAGES if ROOT / "docs" in page.parents]


def words(pattern, paths):
    return {word for path in paths for word in re.findall(pattern, path.read_text())}


def test_links_lead_to_files_and_headings():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert any(anchor for _, _, anchor in found)
    assert [
        f"{page}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    assert set(DOCS) - {target for target, _ in links(index)} == {index}


def test_the_pages_that_sources_name_exist():
    sources = files(".c", ".h", ".py", ".js", ".go", ".java", ".sh", ".build", ".toml", "dev")
    named = words(r"\bdocs/[\w/-]+\.md", sources)
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_c_names_in_the_manual_exist():
    name = r"\b(?:muster_[a-z_]*[a-z]|MUSTER_[A-Z_]*[A-Z])\b"
    public = words(name, (ROOT / "include/muster").iterdir())
    variables = words(r'"(MUSTER_[A-Z_]+)[="]', files(".c"))
    others = {"muster_client", "MUSTER_OPTIONS"}  # Python's package, and the service's variable
    assert words(name, PAGES) - public - variables - others == set()


def test_the_manual_and_the_help_have_the_same_commands_and_options():
    def help_on(*command):
        return check_output([BUILD / "runtime/program/muster", "help", *command], text=True)

    commands = re.findall(r"^  ([\w-]+)  +[A-Z]", help_on(), re.MULTILINE)
    assert set(commands) - words(r"`([\w-]+)`", [ROOT / "docs/commands/README.md"]) == set()

    option = r"(?<![\w-])--[a-z][a-z-]*"
    options = set(re.findall(option, "".join(help_on(command) for command in commands)))
    assert options - words(option, DOCS) == set()
    reference = [page for page in DOCS if page.parent.name == "commands"]
    assert words(option, reference) - options == set()
