"""The project's Markdown, and what the tests look for in it."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MUSTER_BUILD"])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)


def files(*suffixes):
    found = []
    for folder, folders, names in os.walk(ROOT):
        if "meson-private" in folders:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(("build", "."))]
        found += [Path(folder, name) for name in names if name.endswith(suffixes)]
    return sorted(found)


def listings(page):
    """The language and text of each."""
    return FENCED.findall(page.read_text())


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link within the project."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", text):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
