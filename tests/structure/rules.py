"""The architecture as rules about includes and symbols.

What a core may use is listed, and all else is refused, so no new way to reach the outside can slip
by. Includes catch a wrong dependency where it is written. Symbols catch what includes cannot:
<stdio.h> declares both snprintf and fopen, and the public headers, open to all, declare calls that
do I/O.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/muster"

# A module may use whatever its arrows lead to, however many steps away.
ARROWS = {
    "runtime/api": ["runtime/io"],
    "runtime/io": ["runtime/node"],
    "runtime/node": ["pubsub", "runtime/log"],
    "runtime/log": ["groups"],
    "pubsub": ["space"],
    "groups": ["base"],
    "space": ["base"],
    "base": [PUBLIC],
    PUBLIC: [],
    # These see the library as its users do.
    "runtime/program": [PUBLIC],
    "examples": [PUBLIC],
    "bench": [PUBLIC],
}
CORES = {"base", "space", "pubsub", "groups", "runtime/log", "runtime/node"}

PURE_HEADERS = re.compile(
    r"""( assert | ctype | errno | float | inttypes | limits | malloc | math | endian
        | std(align|arg|bool|def|int|io|lib|noreturn) | strings?
        | bsd/sys/(tree|queue) | msgpack(/\w+)? | xxhash )\.h""",
    re.VERBOSE,
)
PURE_SYMBOLS = re.compile(
    r"""(__|__isoc\d\d_)?
        ( (m|c|re)alloc | free | malloc_usable_size | abort | assert_fail | errno_location
        | mem(chr|rchr|cmp|cpy|pcpy|mem|move|set) | bcmp | qsort(_r)? | bsearch | v?snprintf
        | str(n?len|n?cmp|n?casecmp|r?chr|n?cpy|n?dup|c?spn|pbrk|str|error|to(d|u?ll?))
        | stpcpy | ctype_\w+_loc | to(low|upp)er
        | ceil | floor | trunc | l{0,2}round | fabs | fmod | pow | ldexp | frexp | nextafter
        )(_chk)?
        | msgpack_\w+ | XXH\w+""",
    re.VERBOSE,
)
# What compilers add for sanitizers, coverage, hardening and wide arithmetic.
COMPILER_SYMBOLS = re.compile(
    r"""_*(asan|odr_asan|ubsan|tsan|sanitizer|gcov|stack_chk|unnamed)\w*(\..*)? | \.L.* | \$[dx].*
        | _GLOBAL_OFFSET_TABLE_ | __[a-z]+[sdt][if]\d""",
    re.VERBOSE,
)
WRITABLE_SECTION = re.compile(r"\.[lst]?(bss|data)(?!\.rel\.ro)|\*COM\*")
INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*(\"[^\"]*\"|<[^>]*>|\S+)", re.MULTILINE)


def module_of(path: Path) -> str | None:
    return next((module for module in ARROWS if path.is_relative_to(module)), None)


def reach(module: str) -> set[str]:
    return {module}.union(*map(reach, ARROWS[module]))


def sources(root: Path) -> Iterator[Path]:
    """Every C file but the tests', relative to the root."""
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and Path(folder, name) != root / "tests"
            and not Path(folder, name, "meson-private").exists()
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, n).relative_to(root) for n in names if n.endswith((".c", ".h")))


def includes(root: Path, source: Path) -> Iterator[tuple[str, Path | None]]:
    """Each include as written, with the project's file that it means, if any."""
    for written in INCLUDE.findall((root / source).read_text()):
        places = [root, root / "include"]
        if written.startswith('"'):
            places.insert(0, root / source.parent)
        found = [path for place in places if (path := place / written[1:-1]).is_file()]
        yield written, Path(os.path.relpath(found[0], root)) if found else None


def is_header_only(root: Path, header: Path) -> bool:
    """Whether a header of base/ needs no code from the library."""
    return (
        module_of(header) == "base"
        and header.suffix == ".h"
        and not (root / header).with_suffix(".c").exists()
        and all(
            target is None or module_of(target) == PUBLIC or is_header_only(root, target)
            for _, target in includes(root, header)
        )
    )


def include_fault(root: Path, module: str, written: str, target: Path | None) -> str | None:
    if target is None:
        if not written.startswith("<"):
            return "which is no file of the project"
        if module in CORES | {PUBLIC} and not PURE_HEADERS.fullmatch(written[1:-1]):
            return "which a core may not use"
        return None
    if module == "runtime/program" and is_header_only(root, target):
        return None
    return None if module_of(target) in reach(module) else "against the arrows"


def check_includes(root: Path) -> list[str]:
    faults = []
    for source in sorted(sources(root)):
        module = module_of(source)
        if module is None:
            faults.append(f"{source} is in no module")
            continue
        for written, target in includes(root, source):
            if fault := include_fault(root, module, written, target):
                faults.append(f"{source} includes {written}, {fault}")
    return faults


def symbols(object_file: Path) -> list[tuple[str, str, str]]:
    """The name, nm's letter and the section of each symbol that the compiler did not add."""
    listing = subprocess.check_output(["nm", "--format=sysv", object_file], text=True)
    rows = ([cell.strip() for cell in line.split("|")] for line in listing.splitlines())
    return [
        (row[0], row[2], row[6])
        for row in rows
        if len(row) == 7 and not COMPILER_SYMBOLS.fullmatch(row[0])
    ]


def symbol_fault(module: str, name: str, section: str, home: str | None) -> str | None:
    if section != "*UND*":
        writable = module in CORES and WRITABLE_SECTION.match(section)
        return f"has writable global state: {name}" if writable else None
    if home:
        return None if home in reach(module) else f"uses {name} of {home}, against the arrows"
    if module in CORES and not PURE_SYMBOLS.fullmatch(name):
        return f"uses {name}, which a core may not"
    return None


def check_symbols(objects: dict[Path, Path]) -> list[str]:
    """Checks the library, given each source's path from the root and its object file."""
    tables = {source: symbols(object_file) for source, object_file in objects.items()}
    homes = {
        name: module_of(source)
        for source, table in tables.items()
        for name, letter, section in table
        if letter.isupper() and section != "*UND*"
    }
    return [
        f"{source} {fault}"
        for source, table in sorted(tables.items())
        for name, _, section in table
        if (fault := symbol_fault(module_of(source), name, section, homes.get(name)))
    ]
