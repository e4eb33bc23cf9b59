"""muster work."""

import json
import os
import pty
import signal
from subprocess import PIPE

import pytest
from harness import MIB, gate, is_running, peak_memory, script, unread_bytes, until

# Notes its own id and a grandchild's, and then waits.
FAMILY = "sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait"


def outputs(muster):
    return [found[-1]["output"] for found in muster.all("out ...")]


def reason(muster):
    (dead,) = muster("dead ...").lines
    return dead["reason"]


def until_gone(pids):
    until(lambda: not any(map(is_running, pids)))


def test_the_tuple_is_on_standard_input_and_the_output_passes_through(muster):
    muster("write job 1 k=v")
    worker = muster("work job _ --drain", script("cat; echo note >&2"))
    assert (worker.out, worker.err) == ('["job",1,{"k":"v"}]\n', "note\n")
    assert muster.all() == []


def test_fields_become_arguments_and_stay_text(muster):
    muster("write job", ["$(touch x); *", "[1, 2.0]", "k={3}", "n=7"])
    worker = muster("work job ... --drain -- printf '%s|' {2} {3} {.k} {.n} {{2} a{{b}} {} {x}")
    assert worker.out == "$(touch x); *|[1,2.0]|{3}|7|{2}|a{b}}|{}|{x}|"


def test_fields_are_in_the_environment(muster):
    muster("write --stdin", input='["job","a b",[1],{"kind":"c","2":"forged","a=b":1}]')
    lines = muster("work job ... --drain -- env", env={"TUPLE_9": "stale"}).out.splitlines()
    assert {line for line in lines if line.startswith(("TUPLE_", "MUSTER_"))} == {
        "TUPLE_1=job",
        "TUPLE_2=a b",
        "TUPLE_3=[1]",
        "TUPLE_kind=c",
        "MUSTER_ATTEMPT=1",
    }


def test_a_result_is_a_copy_with_the_output(muster):
    muster("write out first --priority 6")
    muster("write job 1 k=v output=old --priority 7")
    assert muster(r"work job _ --result out --drain -- printf 'a\n\n'").out == ""
    assert muster.all() == [["out", 1, {"k": "v", "output": "a\n"}], ["out", "first"]]


def test_output_that_is_not_utf8_becomes_bytes(muster):
    muster("write job --lines", input="\n".join([r"\377\n", r"a\000b", "%s"]))
    muster("work job _ --result out --drain -- printf {2}")
    assert outputs(muster) == [{"$bytes": "/w=="}, "a\0b", ""]


def test_output_that_comes_just_after_the_exit_is_kept(muster):
    muster("write job")
    late = "(while [ -z \"$(grep ') Z' /proc/$$/stat)\" ]; do :; done; echo late) &"
    muster("work job --result out --drain", script(late))
    assert outputs(muster) == ["late"]


def test_several_workers_give_each_job_one_result(durable):
    durable.fill("job", 300)
    workers = [durable.start("work job _ --result out -j 4 --drain -- echo {2}") for _ in range(3)]
    for worker in workers:
        worker.ends()
    assert sorted(durable.all()) == [["out", n, {"output": str(n)}] for n in range(300)]


def test_a_worker_holds_no_more_than_it_can_run(muster):
    muster.fill("job", 10)
    worker = muster.start("work job _ -j 3 --drain", script("echo $TUPLE_2;" + gate("go$TUPLE_2")))
    until(lambda: len(worker.lines) == 3)
    assert muster.count() == 7
    muster.touch("go1")
    until(lambda: len(worker.lines) == 4)
    assert muster.count() == 6
    for n in range(10):
        muster.touch(f"go{n}")
    assert sorted(worker.ends().lines) == list(range(10))


def test_a_failure_is_retried_and_then_parked_with_the_end_of_its_errors(muster):
    muster("write job")
    command = script(r"echo $MUSTER_ATTEMPT; seq 9999 >&2; printf 'bad \377\000 end\n' >&2; exit 7")
    worker = muster("work job --tries 3 --backoff 10ms --result out --drain", command)
    assert worker.err.count("\n9999\n") == 3
    assert "attempt 3 of 3" in worker.err
    (dead,) = muster("dead job").lines
    assert dead["attempts"] == 3
    assert dead["reason"].startswith("exit status 7: ")
    assert dead["reason"].endswith("\n9999\nbad ?? end")
    assert muster.all() == []


def test_a_failure_waits_out_its_back_off(muster):
    muster("write job")
    muster.start("work job --backoff 1h", script("echo run; exit 1")).says("attempt 1 of 5").stop()
    muster("wait job --timeout 0", code=1)
    assert muster.count() == 0


def test_a_command_that_is_killed_fails(muster):
    muster("write job")
    muster("work job --tries 1 --drain", script("kill -9 $$"))
    assert "signal 9" in reason(muster)


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' TERM;", "trap '' TERM;"])
def test_a_run_past_its_limit_is_stopped_and_fails(muster, trap):
    muster("write job")
    muster("work job --limit 1s --tries 1 --drain", script(trap + FAMILY))
    assert "--limit of 1s" in reason(muster)
    until_gone(muster.file("pids"))


@pytest.mark.parametrize("command", ["yes", f"head -c {16 * MIB - 4} /dev/zero"])
def test_output_past_the_tuple_limit_is_a_failure(muster, command):
    muster("write job")
    worker = muster.start("work job --result out --tries 1 --", command)
    muster("wait job", code=5)
    assert "16 MiB" in reason(muster)
    assert peak_memory(worker.pid) < 400 * MIB
    worker.stop()


@pytest.mark.parametrize("field", ["a\0b", "x" * 200000], ids=["nul", "long"])
def test_an_unfit_field_is_only_on_standard_input(muster, field):
    line = json.dumps(["job", field], separators=(",", ":"))
    muster("write --stdin", input=line)
    worker = muster("work job _ --drain", script("echo ${TUPLE_2-unset}; cat"))
    assert worker.out == f"unset\n{line}\n"

    muster("write --stdin", input=line + '\n["job","fit"]')
    assert muster("work job _ --tries 1 --drain -- echo {2}").out == "fit\n"
    assert "cannot be an argument" in reason(muster)


def test_more_fields_than_the_environment_holds_do_not_stop_the_job(muster):
    muster("write job --stdin", input=json.dumps(["x" * 100000] * 80))
    assert int(muster("work job ... --drain -- wc -c").out) > 8000000


def test_a_missing_field_fails_only_its_job(muster):
    muster("write job --stdin", input='{}\n{"k":1}')
    assert muster("work job --tries 1 --drain -- echo {.k}").out == "1\n"
    assert "no field {.k}" in reason(muster)


def test_a_command_may_ignore_a_large_input_and_flood_its_output(muster):
    muster("write job --lines", input="x" * MIB)
    muster("work job _ --result out --drain", script("seq 200000; seq 200000 >&2"))
    assert outputs(muster)[0].endswith("\n200000")


def test_a_command_that_cannot_start_costs_no_attempt(muster):
    muster.fill("job", 3)
    assert "cannot start './absent'" in muster("work job _ -j 2 -- ./absent", code=2).err
    assert [line["attempt"] for line in muster("take ... --all --lease 1h").lines] == [1, 1, 1]


def test_a_closed_output_stops_the_worker_and_costs_no_attempt(muster):
    muster.fill("job", 3)
    worker = muster.start("work job _ -j 2", script(gate("go") + "; echo"), stdout=PIPE)
    worker.stdout.close()
    muster.touch("go")
    worker.ends(-signal.SIGPIPE)
    assert [line["attempt"] for line in muster("take ... --all --lease 1h").lines] == [1, 1, 1]


def test_a_command_starts_with_plain_signals_and_no_stray_descriptors(muster):
    muster.fill("job", 2)
    masks = muster("work job 0 --drain -- grep -E '^Sig(Blk|Ign)' /proc/self/status").out.split()
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks[1::2]] == [0, 0]
    assert muster("work job 1 --drain -- ls /proc/self/fd").out.split() == ["0", "1", "2", "3"]


def test_what_a_command_leaves_behind_ends_with_its_job(muster):
    muster("write job")
    muster("work job --result out --drain", script("sleep 600 & echo $!"))
    until_gone(outputs(muster))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_commands_and_costs_no_attempt(muster, number):
    muster("write job")
    worker = muster.start("work job -j 2", script(FAMILY), under=["env", "--default-signal"])
    pids = muster.file("pids")
    worker.stop(number)
    until_gone(pids)
    assert muster.lease("job --lease 1h --timeout 0")["attempt"] == 1


def test_an_interrupted_drain_does_not_look_finished(muster):
    muster("write job")
    worker = muster.start("work job --drain", script(FAMILY))
    muster.file("pids")
    worker.stop(signal.SIGTERM, -signal.SIGTERM)


def test_a_signal_ends_a_worker_whose_node_is_gone(muster):
    muster("write job")
    worker = muster.start("work job", script(FAMILY))
    pids = muster.file("pids")
    muster.node.crash()
    assert "lease ends" in worker.stop().err
    until_gone(pids)


def test_a_command_is_not_stopped_for_using_the_workers_terminal(muster):
    muster("write job")
    terminal, its_end = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen, open(its_end, "wb") as tty:
        command = script("stty tostop <&1; echo shown; read password < /dev/tty")
        work = "work job --tries 1 --drain"
        muster(work, command, under=["setsid", "--ctty"], stdin=tty, stdout=tty)
        assert screen.readline() == b"shown\r\n"
    assert "/dev/tty" in muster("dead job").lines[0]["reason"]


def test_a_busy_job_that_lasts_ten_leases_runs_once(muster):
    muster("write job")
    command = script("echo run; timeout 5 sh -c 'while :; do :; done'; true")
    workers = [muster.start("work job --lease 500ms --drain", command) for _ in range(2)]
    assert "".join(worker.ends().out for worker in workers) == "run\n"


def test_a_worker_keeps_its_lease_while_its_errors_are_blocked(muster):
    muster("write job")
    worker = muster.start("work job --lease 500ms --drain", script("seq 500000 >&2"), stderr=PIPE)
    until(lambda: unread_bytes(worker.stderr))
    muster("read job --timeout 1500ms", code=1)
    assert worker.stderr.read().split() == [b"%d" % n for n in range(1, 500001)]
    worker.ends()


def test_a_refused_renewal_stops_the_commands_group(muster):
    muster("write job")
    worker = muster.start("work job --lease 300ms --result out", script(FAMILY))
    pids = muster.file("pids")
    os.kill(worker.pid, signal.SIGSTOP)
    token = muster.lease("job --lease 1h")["lease"]
    os.kill(worker.pid, signal.SIGCONT)
    until_gone(pids)
    worker.says("no longer ours")
    muster("done", token, "out other")
    assert muster.all() == [["out", "other"]]
    worker.stop()


def test_a_worker_waits_with_one_take_however_its_slots_came_free(muster):
    muster.fill("job", 2)
    muster.start("work job :int -j 4", script('while [ ! -e "go$TUPLE_2" ]; do sleep 0.01; done'))
    muster.until_stat("held", 2)
    for number in range(2):
        muster.touch(f"go{number}")
        muster.until_stat("takes", number + 1)
    assert muster.stats()["waiting"] == 1


@pytest.mark.parametrize(
    ("words", "result"),
    [
        ("job _ --where 'output IS NULL' --result job", "job"),
        ("_ _ --where \"$1 <> 'out'\" --result out", "out"),
        ("job _ output=again --result job", "job"),
        (":str _ --result 7", 7),
    ],
)
def test_a_template_that_tells_results_from_jobs_is_accepted(muster, words, result):
    muster("write job 1", "output=again" if "again" in words else "")
    muster("work", words, "--drain -- echo done")
    assert muster.all() == [[result, 1, {"output": "done"}]]


@pytest.mark.parametrize(
    "words",
    [
        "job _ output=again --result job",
        "job _ --where 'output IS NOT NULL' --result job",
        "_ _ --where \"$1 <> 'other'\" --result out",
    ],
)
def test_a_result_that_would_be_a_job_again_stops_the_worker(muster, words):
    muster("write job 1 output=again")
    assert "without end" in muster("work", words, "-- echo again", code=2).err
    (job,) = muster("take ... --all --lease 1h").lines
    assert (job["tuple"], job["attempt"]) == (["job", 1, {"output": "again"}], 1)
