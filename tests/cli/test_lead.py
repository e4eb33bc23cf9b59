"""muster lead: one command at a time, whatever happens to its member."""

import signal
import time
from collections import namedtuple

import pytest
from harness import gate, is_running, script, until
from members import free_addresses

Run = namedtuple("Run", "name view pid child")
WAITING = "waiting 2 s"


def runs(muster):
    path = muster.home / "runs"
    lines = path.read_text().splitlines() if path.exists() else []
    return [Run(name, *map(int, numbers)) for name, *numbers in map(str.split, lines)]


def until_run(muster, number):
    until(lambda: len(runs(muster)) >= number)
    return runs(muster)[number - 1]


def is_over(run):
    return not is_running(run.pid) and not is_running(run.child)


def overlapped(muster):
    return (muster.home / "overlap").exists()


def view(muster):
    return muster("members g").lines[0]


def stand(muster, name, *words, child="sleep 600", setup=":"):
    """Its command and that one's child hold a lock for as long as either lives."""
    command = f"""exec 9> lock; flock -n 9 || touch overlap; {setup}
        {child} &
        echo {name} $MUSTER_VIEW $$ $! >> runs; wait"""
    member = muster.start("lead g --name", name, *words, script(command))
    until(lambda: name in view(muster)["members"])
    return member


@pytest.mark.parametrize("status", [0, 1, 42, 130, 255])
def test_it_exits_with_the_status_of_its_command(bare, status):
    bare("lead g", script(f"exit {status}"), code=status)


def test_a_command_that_dies_of_a_signal_gives_the_status_that_a_shell_would(bare):
    bare("lead g", script("kill -USR1 $$"), code=128 + signal.SIGUSR1)


def test_the_command_has_the_streams_and_its_arguments_as_they_are(bare):
    result = bare("lead g", script('cat; echo "$0" >&2'), ["{2} $x"], input="text\n")
    assert result.out == "text\n"
    assert "{2} $x\n" in result.err


def test_a_command_that_cannot_start_exits_2(bare):
    first, second = bare("lead g -- ./absent", code=2).err.splitlines()
    assert "leading in view 1" in first and "cannot start './absent'" in second


def test_it_says_that_it_leads_before_its_command_says_anything(bare):
    assert bare("lead g", script("echo hello >&2")).err == "muster: leading in view 1\nhello\n"


def test_wait_holds_the_command_back_and_it_gets_the_view(bare):
    a = bare.start("lead g --name a --wait 2 -- printenv MUSTER_VIEW", env={"MUSTER_VIEW": "old"})
    assert view(bare)["members"] == ["a"]
    b = bare.start("join g")
    a.ends()
    assert a.out == f"{until(lambda: b.lines)[0]['id']}\n"


def test_count_ends_it_as_it_does_join(bare):
    a = stand(bare, "a", "--count 1")
    run = until_run(bare, 1)
    bare("shout g stop")
    assert a.ends().out == ""
    assert is_over(run)


def test_a_command_that_ends_hands_over_and_leaves_nothing_behind(bare):
    a = stand(bare, "a", child=f"({gate('go')}; kill -USR1 $$; sleep 600)")
    b = stand(bare, "b")
    first = until_run(bare, 1)
    bare.touch("go")
    a.ends(128 + signal.SIGUSR1)
    assert is_over(first)
    assert until_run(bare, 2).name == "b"
    assert not overlapped(bare)
    assert WAITING not in b.err


def test_a_leader_that_leaves_lets_its_command_tidy_up_first(bare):
    tidy = f"trap 'echo yes > asked; {gate('go')}; touch tidied; exit' TERM"
    a = stand(bare, "a", child=f"({tidy}; echo yes > ready; {gate('never')})")
    b = stand(bare, "b")
    bare.file("ready")
    a.terminate()
    bare.file("asked")
    assert view(bare)["members"] == ["a", "b"]
    bare.touch("go")
    a.ends()
    assert (bare.home / "tidied").exists()
    assert until_run(bare, 2)[:2] == ("b", view(bare)["id"])
    assert not overlapped(bare)
    assert WAITING not in b.err


def test_a_command_that_ignores_sigterm_is_killed_before_the_hand_over(bare):
    a = stand(bare, "a", setup="trap '' TERM")
    stand(bare, "b")
    first = until_run(bare, 1)
    a.stop()
    assert is_over(first)
    assert until_run(bare, 2).name == "b"
    assert not overlapped(bare)


def test_others_come_and_go_without_disturbing_the_command(bare):
    stand(bare, "a")
    first = until_run(bare, 1)
    stand(bare, "b").stop()
    stand(bare, "c").crash()
    until(lambda: view(bare)["members"] == ["a"])
    assert runs(bare) == [first]
    assert is_running(first.pid)


def test_a_lone_leader_is_its_own_majority(bare):
    assert "killed" not in bare("lead g -- sleep 2.5").err


def test_a_killed_leader_takes_its_command_along_and_is_waited_out(bare):
    a, b, _ = (stand(bare, name) for name in "abc")
    first = until_run(bare, 1)
    killed_at = time.monotonic()
    a.crash()
    until(lambda: is_over(first))
    b.says(WAITING)

    second = until_run(bare, 2)
    assert time.monotonic() - killed_at > 2
    assert second.name == "b" and second.view > first.view
    assert not overlapped(bare)


def test_a_successor_that_leaves_does_not_cut_the_wait_short(bare):
    a, b, c = (stand(bare, name) for name in "abc")
    until_run(bare, 1)
    killed_at = time.monotonic()
    a.crash()
    b.says(WAITING)
    stand(bare, "newcomer")
    c.stop()
    b.stop()
    until(lambda: runs(bare)[-1].name == "newcomer")
    assert time.monotonic() - killed_at > 2


def test_only_a_roster_makes_a_founder_wait(bare):
    [address] = free_addresses(1)
    assert WAITING not in bare(f"lead g --bind {address} --create -- true").err
    bare.start(f"lead g --bind {address} --roster {address} -- true").says(WAITING)


def test_a_leader_that_hears_no_majority_kills_its_command_until_it_does(bare):
    a, b, c = (stand(bare, name) for name in "abc")
    first = until_run(bare, 1)
    for member in (b, c):
        member.send_signal(signal.SIGSTOP)
    a.says("killed the command: no majority has answered")
    until(lambda: is_over(first))
    for member in (b, c):
        member.send_signal(signal.SIGCONT)
    until_run(bare, 2)
    assert not overlapped(bare)


def test_a_blocked_leader_kills_its_command(bare):
    a, b, c = (stand(bare, name) for name in "abc")
    first = until_run(bare, 1)
    b.kill()
    c.kill()
    a.says("killed the command").says("waiting for b, c")
    until(lambda: is_over(first))
    a.stop()


def test_a_frozen_leader_is_told_apart_by_its_view_and_yields_on_waking(bare):
    a, _, _ = (stand(bare, name) for name in "abc")
    first = until_run(bare, 1)
    a.send_signal(signal.SIGSTOP)
    second = until_run(bare, 2)
    assert second.name == "b" and second.view > first.view
    a.send_signal(signal.SIGCONT)
    until(lambda: is_over(first))
    until(lambda: view(bare)["members"] == ["b", "c", "a"])
    assert runs(bare) == [first, second]
