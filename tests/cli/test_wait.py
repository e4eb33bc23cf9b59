"""muster wait and work --drain."""

import os
import pty
import re
import signal

import pytest
from harness import gate, script, until

WAITS = ["wait {}", "work {} --drain -- true"]


@pytest.mark.parametrize("words", WAITS)
def test_nothing_to_do_ends_at_once(muster, words):
    muster("write other 1")
    result = muster(words.format("job"))
    assert result.out == result.err == ""


def test_a_held_job_and_one_that_awaits_a_retry_are_waited_for(muster):
    muster.fill("job", 2)
    held = muster.lease("job 0 --lease 1h")["lease"]
    muster("release --delay 1h", muster.lease("job 1 --lease 1h")["lease"])
    waiting = [muster.start(words.format(f"job {n}")) for words in WAITS for n in "01_"]
    muster("wait job _ --timeout 500ms", code=1)
    assert [process.poll() for process in waiting] == [None] * 6

    muster("done", held)
    waiting[0].ends()
    waiting[3].ends()
    for process in waiting[1:3] + waiting[4:]:
        process.stop(signal.SIGTERM, -signal.SIGTERM)


def test_a_drain_runs_what_comes_back(muster):
    muster("write job 1")
    muster("write job 2 --delay 200ms")
    muster("take job 1 --lease 300ms")
    assert sorted(muster("work job _ --drain -- echo {2}").lines) == [1, 2]


def test_dead_matches_make_wait_exit_5(muster):
    muster.fill("job", 2)
    waiting = muster.start("wait job _")
    muster("work job _ --tries 1 --drain -- test {2} = 0")
    assert "1 dead" in waiting.ends(5).err
    muster("wait job _ --where '$2 = 0'")


@pytest.mark.parametrize("words", WAITS)
def test_a_single_word_that_begins_longer_tuples_gets_a_hint(muster, words):
    muster("write job 1 --delay 1h")
    assert "job ..." in muster(words.format("job"), code=2).err


def test_a_single_word_that_matches_gets_no_hint(muster):
    muster("write job 1")
    muster("write job")
    muster("wait job --timeout 0", code=1)
    muster("work job --drain -- true")


def test_wait_says_once_that_no_worker_wants_the_jobs(muster):
    muster("write job 1")
    muster.start("work job :str -- true")
    waiting = muster.start("wait job _").says("no connected worker")
    muster("read never --timeout 600ms", code=1)
    muster("work job _ --drain -- true")
    assert waiting.ends().err.count("\n") == 1


def test_wait_is_silent_about_a_worker_that_is_only_busy(muster):
    muster.fill("job", 2)
    muster.start("work job _", script(gate("go")))
    until(lambda: muster.count() == 1)
    assert "worker" not in muster("wait job _ --timeout 2s", code=1).err


def test_a_terminal_gets_a_progress_bar_with_the_time_left(muster):
    muster.fill("job", 4)
    terminal, its_end = pty.openpty()
    os.set_blocking(terminal, False)
    waiting = muster.start("wait job _", stderr=its_end)
    shown = bytearray()

    def shows(pattern):
        try:
            shown.extend(os.read(terminal, 4096))
        except BlockingIOError:
            return re.search(pattern, shown)
        return None

    until(lambda: shows(rb"\[-+\] 0/4"))
    muster("take job _ --count 2")
    until(lambda: shows(rb"\[#{10}-{10}\] 2/4, \d+s left"))
    muster("take job _ --all")
    assert waiting.ends().out == ""
    until(lambda: shows(rb"\r\x1b\[K\Z"))
    os.close(terminal)
    os.close(its_end)
