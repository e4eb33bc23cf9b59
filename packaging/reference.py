#!/usr/bin/env python3
"""Fills the templates of the man page and the shells' completions from the program's help."""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from shlex import quote
from textwrap import dedent

import help_text
from help_text import Command, Help, Option

ROFF = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti"})
VERSION = Option("", "version", "", "show the version")


def roff(text: str) -> str:
    return re.sub(r"^\.", r"\\&.", text.translate(ROFF), flags=re.M)


def man_prose(text: str) -> str:
    bold = re.sub(r"\\\(ga(.+?)\\\(ga", r"\\fB\1\\fR", roff(text), flags=re.S)
    return "\n".join(f".PP\n{paragraph}" for paragraph in bold.split("\n\n"))


def man_listing(text: str) -> str:
    return f".EX\n{roff(text)}\n.EE"


def man_item(term: str, meaning: str, value: str = "") -> str:
    operand = f" \\fI{roff(value)}\\fR" if value else ""
    return f".TP\n\\fB{roff(term)}\\fR{operand}\n{roff(meaning)}"


def man_options(options: Iterable[Option]) -> Iterator[str]:
    return (man_item(", ".join(o.spellings), o.help, o.value) for o in options)


def man_command(command: Command, common: list[Option]) -> Iterator[str]:
    yield f".SS {roff(command.name)}\n\\fB{roff(command.usage)}\\fR"
    yield man_prose(f"{command.summary}.\n{command.details}")
    yield from man_options(o for o in command.options if o not in common)
    if lacking := [f"--{o.name}" for o in common if o not in command.options]:
        yield man_prose(f"It does not take {', '.join(lacking)}.")
    yield f".TP\nExample:\n{man_listing(command.example)}"


def man(program: Help) -> dict[str, str]:
    def paragraph(label: str) -> str:
        (text,) = (text for text in program.paragraphs if text.startswith(label))
        return text.removeprefix(label)

    common = program.common_options
    variables = ((re.search(r"\$(MUSTER_\w+)", o.help), o.name) for o in common)
    codes = re.findall(r"(\d) ([^,.]+)", paragraph("Exit:"))
    return {
        "version": program.version,
        "conventions": man_prose(program.paragraphs[0]),
        "common_options": "\n".join(man_options(common)),
        "commands": "\n".join(line for c in program.commands for line in man_command(c, common)),
        "exit_codes": "\n".join(man_item(code, meaning) for code, meaning in codes),
        "environment": "\n".join(
            man_item(found[1], f"The default of --{name}.") for found, name in variables if found
        ),
        "example": man_listing(dedent(paragraph("Example:\n"))),
    }


def to_complete(program: Help) -> list[Command]:
    """The commands and help, which the program's table lacks."""
    names = " | ".join(command.name for command in program.commands)
    return [
        *program.commands,
        Command("help", f"muster help [{names}]", "Describe a command", "", [], ""),
    ]


def valued(program: Help) -> dict[str, str]:
    """What each option with a value takes, by its spellings."""
    options = (o for command in program.commands for o in command.options if o.value)
    return {spelling: o.takes for o in options for spelling in o.spellings}


def runners(program: Help) -> list[str]:
    return [command.name for command in program.commands if command.runs_a_program]


def bash(program: Help) -> dict[str, str]:
    def names(options: list[Option]) -> str:
        return " ".join(f"--{option.name}" for option in options)

    commands = to_complete(program)
    return {
        "commands": "\n".join(
            f"    '{c.name}') options='{names(c.options)}' operands='{c.takes}' ;;"
            for c in commands
        ),
        "values": "\n".join(f"    {o}) value='{takes}' ;;" for o, takes in valued(program).items()),
        "first_options": names([*program.common_options, VERSION]),
        "names": " ".join(command.name for command in commands),
        "runners": "|".join(runners(program)),
    }


def zsh_action(takes: str) -> str:
    return {"file": "_files", "folder": "_files -/", "text": " "}.get(takes, f"({takes})")


def zsh_escape(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)


def zsh_options(options: list[Option]) -> str:
    def specification(spelling: str, o: Option) -> str:
        joint = "" if not o.value else "=" if spelling.startswith("--") else "+"
        value = f":{zsh_escape(o.value)}:{zsh_action(o.takes)}" if o.value else ""
        return quote(f"*{spelling}{joint}[{zsh_escape(o.help)}]{value}")

    return "".join(f"\\\n        {specification(s, o)} " for o in options for s in o.spellings)


def zsh(program: Help) -> dict[str, str]:
    commands = to_complete(program)
    return {
        "summaries": "\n".join("    " + quote(f"{c.name}:{c.summary}") for c in commands),
        "valued": " ".join(valued(program)),
        "runners": "|".join(runners(program)),
        "commands": "\n".join(
            f"'{c.name}')\n    _arguments {zsh_options(c.options)}\\\n"
            f"        '1:command:' '*:word:{zsh_action(c.takes)}'\n    ;;"
            for c in commands
        ),
        "first_options": zsh_options([*program.common_options, VERSION]).rstrip(),
    }


def fish_action(takes: str) -> str:
    actions = {"file": "-F", "folder": "-f -a '(__fish_complete_directories)'", "text": "-f"}
    return actions.get(takes, f"-f -a '{takes}'")


def fish_lines(name: str, options: list[Option], words: Iterable[str]) -> Iterator[str]:
    start = f"complete -c muster -n \"__muster_is '{name}'\""
    yield from (f"{start} {word}" for word in words)
    for o in options:
        letter = f" -s {o.letter}" if o.letter else ""
        value = f" -r {fish_action(o.takes)}" if o.value else ""
        yield f"{start}{letter} -l {o.name}{value} -d {quote(o.help)}"


def fish(program: Help) -> dict[str, str]:
    commands = to_complete(program)
    names = (f"-a {command.name} -d {quote(command.summary)}" for command in commands)
    lines = list(fish_lines("", [*program.common_options, VERSION], names))
    for command in commands:
        lines += fish_lines(command.name, command.options, [fish_action(command.takes)])
    return {
        "valued": " ".join(valued(program)),
        "runners": " ".join(runners(program)),
        "commands": "\n".join(lines),
    }


def fill(template: str, values: dict[str, str]) -> str:
    return re.sub(r"@(\w+)@", lambda name: values[name[1]], template)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--from", dest="templates", nargs="+", type=Path, required=True)
    parser.add_argument("--to", dest="outputs", nargs="+", type=Path, required=True)
    arguments = parser.parse_args()

    program = help_text.read(arguments.program)
    formats = {"man": man, "bash": bash, "zsh": zsh, "fish": fish}
    for template, output in zip(arguments.templates, arguments.outputs, strict=True):
        output.write_text(fill(template.read_text(), formats[template.name](program)))


if __name__ == "__main__":
    main()
