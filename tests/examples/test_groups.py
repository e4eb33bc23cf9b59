"""The chat and the bank, whose members find each other on this machine."""

import random
import uuid
from subprocess import PIPE, Popen

import pytest


class Terminal:
    def __init__(self, command, screen):
        self.screen = screen
        with screen.open("w") as output:
            self.process = Popen(command, stdin=PIPE, stdout=output, text=True)

    def type(self, *lines):
        print(*lines, sep="\n", file=self.process.stdin, flush=True)

    def lines(self):
        return self.screen.read_text().split("\n")[:-1]

    def end_input(self):
        self.process.stdin.close()
        return self.process.wait(60)


@pytest.fixture
def terminal(tmp_path, wait_until):
    """Starts an example in this test's group, and waits for its first view."""
    group, terminals = uuid.uuid4().hex, []

    def terminal(program, *words):
        terminals.append(Terminal([program, group, *words], tmp_path / f"{len(terminals)}.out"))
        wait_until(terminals[-1].lines)
        return terminals[-1]

    yield terminal
    for each in terminals:
        with each.process:
            each.process.kill()


def test_a_chat_shows_who_is_there_and_what_they_say(terminal, wait_until):
    a, b, c = (terminal("chat", name) for name in "abc")
    a.type("tea?")
    wait_until(lambda: "<a> tea?" in b.lines())
    b.type("yes £\x1b[2J\x9b2J", "", "bye")
    assert b.end_input() == 0

    talk = ["* here: a b c", "<a> tea?", "<b> yes £?[2J?2J", "<b> ", "<b> bye", "* here: a c"]
    wait_until(lambda: talk[-1] in a.lines() and talk[-1] in c.lines())
    assert a.lines() == ["* here: a", "* here: a b", *talk]
    assert c.lines() == talk
    assert (a.end_input(), c.end_input()) == (0, 0)


def ledger(branch):
    """The verdict and balances after each transfer, by its number."""
    entries = [line.split() for line in branch.lines() if line[0].isdigit()]
    return {int(number): (verdict, *map(int, rest)) for number, verdict, *rest in entries}


def test_a_bank_pays_what_is_covered_and_stops_at_nonsense(terminal, wait_until):
    branch = terminal("bank")
    branch.type("0 3 25", "0 1 76", "4 0 1", "3 0 125")
    wait_until(lambda: 4 in ledger(branch))
    assert branch.lines()[1:] == [
        "1 paid: 75 100 100 125",
        "2 refused: 75 100 100 125",
        "3 refused: 75 100 100 125",
        "4 paid: 200 100 100 0",
    ]
    branch.type("0 1 much")
    assert branch.end_input() == 1


def test_branches_end_with_equal_balances_though_one_dies_and_one_is_late(terminal, wait_until):
    chance = random.Random(1)

    def trade(*branches):
        for branch in branches * 100:
            branch.type(f"{chance.randrange(4)} {chance.randrange(4)} {chance.randrange(100)}")

    founder, second, third = (terminal("bank") for _ in range(3))
    trade(founder, second, third)
    wait_until(lambda: 300 in ledger(third))
    trade(founder)
    founder.process.kill()
    wait_until(lambda: "branches: 2" in third.lines())
    before = len(ledger(third))  # with however many of the founder's last transfers got out

    trade(second, third)
    late = terminal("bank")
    trade(second, third, late)
    wait_until(lambda: all(before + 500 in ledger(branch) for branch in (second, third, late)))
    assert [branch.end_input() for branch in (second, third, late)] == [0, 0, 0]

    books = ledger(third)
    assert list(books) == list(range(1, before + 501))
    assert {sum(entry[1:]) for entry in books.values()} == {400}
    assert {entry[0] for entry in books.values()} == {"paid:", "refused:"}
    assert min(ledger(late)) > before
    for branch in founder, second, late:
        assert ledger(branch).items() <= books.items()
