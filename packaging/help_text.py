"""Reads the program's tables of commands and options, as `muster help` prints them."""

import re
from dataclasses import dataclass
from subprocess import check_output
from textwrap import dedent

OPTION = re.compile(r"  (?:-(\w), |    )--([a-z-]+) (\S*) +(\S.*)")
PAGE = re.compile(r"Usage: (.+?)\n\n(.+?)\.\n\n(.+)\n\nOptions:\n(.+)\n\nExample:\n(.+)\n", re.S)
PATHS = {"FILE": "file", "DIR": "folder"}


def parts(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    match = pattern.fullmatch(text)
    if not match:
        raise SystemExit(f"The help has a form that {__file__} does not know:\n{text}")
    return match.groups("")


@dataclass(frozen=True)
class Option:
    letter: str
    name: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def takes(self) -> str:
        """One of file, folder and text; or else the choices, with spaces between."""
        choices = re.search(r": (\w+), (\w+) or (\w+) \(", self.help)
        return " ".join(choices.groups()) if choices else PATHS.get(self.value, "text")


@dataclass
class Command:
    name: str
    usage: str
    summary: str
    details: str
    options: list[Option]
    example: str

    @property
    def takes(self) -> str:
        """What its words are, in the terms of `Option.takes`."""
        words = self.usage.split(maxsplit=2)[-1]
        if choices := re.match(r"\[([a-z-]+(?: \| [a-z-]+)+)\]", words):
            return choices[1].replace(" | ", " ")
        return PATHS.get(re.findall(r"\w+", words)[0], "text")

    @property
    def runs_a_program(self) -> bool:
        return "-- COMMAND" in self.usage


@dataclass
class Help:
    version: str
    commands: list[Command]
    paragraphs: list[str]  # those that follow the list of commands

    @property
    def common_options(self) -> list[Option]:
        """Those that most commands take."""
        uses = [option for command in self.commands for option in command.options]
        return [o for o in dict.fromkeys(uses) if 2 * uses.count(o) > len(self.commands)]


def read(program: str) -> Help:
    def ask(*words: str) -> str:
        return check_output([program, *words], text=True)

    def read_command(name: str) -> Command:
        usage, summary, details, lines, example = parts(PAGE, ask("help", name))
        options = [Option(*parts(OPTION, line)) for line in lines.splitlines()]
        return Command(name, " ".join(usage.split()), summary, details, options, dedent(example))

    overview = ask("help")
    rows = list(re.finditer(r"^  ([a-z-]+)  +[A-Z].*", overview, re.M))
    paragraphs = overview[rows[-1].end() :].strip().split("\n\n")
    return Help(ask("--version").strip(), [read_command(row[1]) for row in rows], paragraphs)
