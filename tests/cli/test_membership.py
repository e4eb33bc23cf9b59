"""How members find each other, keep strangers out, and fare when some of them fail."""

import re
import signal

import pytest
from harness import until
from members import (
    address_of,
    bodies,
    events,
    free_addresses,
    gather,
    join,
    latest_view,
    say,
    silent_socket,
    start,
    until_heard,
    until_view,
)


def until_together(members):
    until(lambda: all(len(latest_view(m)["members"]) == len(members) for m in members))
    return until_view(members, latest_view(members[0])["members"])


def test_simultaneous_starts_found_one_group(bare):
    members = [start(bare, name) for name in "abcdefgh"]
    founder = until_together(members)["members"][0]
    assert {view["members"][0] for m in members for view in events(m, "view")} == {founder}


def test_a_local_group_outlives_its_founder_and_is_founded_again(bare):
    a, b = gather(bare, "ab")
    a.stop()
    c = join(bare, "c")
    until_view([b, c], "bc")
    b.crash()
    c.crash()
    until_view([join(bare, "d")], "d")


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_any_member_serves_as_a_seed(bare, host):
    try:
        first, second = free_addresses(2, host)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    a = join(bare, "a", f"--create --bind {first}")
    b = join(bare, "b", f"--seed {first} --bind {second}")
    with silent_socket(host) as silent:
        c = join(bare, "c", f"--seed {address_of(silent)} --seed {second}")
    view = until_view([a, b, c], "abc")
    assert bare(f"members g --seed {second}").lines == [view]
    bare(f"shout g hello --seed {second}")
    until_heard([a, b, c], "hello")


def test_a_founder_says_how_to_restart_and_that_way_rejoins(bare):
    first, second = free_addresses(2)
    a = join(bare, "a", f"--create --bind {first}")
    b = join(bare, "b", f"--seed {first} --bind {second}")
    until_view([a, b], "ab")
    assert a.stop().err.count("use --seed in place of --create") == 1
    again = join(bare, "a", f"--seed {second} --bind {first}")
    until_view([b, again], "ba")
    assert b.err == again.err == ""


def test_a_member_sends_from_its_address(bare):
    with silent_socket() as seed:
        [own] = free_addresses(1)
        start(bare, "a", f"--bind {own} --seed {address_of(seed)}")
        assert "{}:{}".format(*seed.recvfrom(2048)[1]) == own


@pytest.mark.parametrize("words", ["join g", "shout g x", "members g", "lead g -- touch ran"])
def test_unreachable_seeds_never_make_a_group(bare, words):
    with silent_socket() as seed:
        result = bare(f"--seed {address_of(seed)} --timeout 200ms", words, code=3)
    assert result.out == ""
    assert "unknown" not in result.err
    assert not (bare.home / "ran").exists()


@pytest.mark.parametrize("words", ["shout g x", "members g"])
def test_an_outsider_founds_nothing(bare, words):
    assert bare(words, "--timeout 200ms", code=3).out == ""


def test_a_signal_ends_the_search(bare):
    with silent_socket() as seed:
        a = start(bare, "a", f"--seed {address_of(seed)} --timeout 1h")
        seed.recv(2048)
        assert a.stop().err == ""


def test_an_address_in_use_is_named(bare):
    with silent_socket() as taken:
        address = address_of(taken)
        assert address in bare(f"join g --create --bind {address}", code=6).err


def test_a_majority_of_a_roster_founds_the_group(bare):
    addresses = free_addresses(3)
    places = [f"--roster {','.join(addresses)} --bind {address}" for address in addresses]
    assert bare("join g --timeout 300ms", places[0], code=3).out == ""
    members = [start(bare, "a", places[0]), start(bare, "b", places[1])]
    until_together(members)
    members.append(join(bare, "c", places[2]))
    view = until_together(members)
    assert bare("members g --roster", ",".join(addresses)).lines == [view]


def test_a_rosters_member_says_why_it_waits(bare):
    addresses = free_addresses(3)
    members = []
    for name, address in zip("ab", addresses, strict=False):
        bare("keygen", [name])
        place = f"--roster {','.join(addresses)} --bind {address} --key-file {name}"
        members.append(start(bare, name, place))
    for member in members:
        member.says("waiting for a majority of the roster").says("different key")


def test_a_seed_of_the_other_family_is_named(bare):
    seeds = f"--seed {free_addresses(1)[0]} --seed [::1]:9"
    assert "[::1]:9 was not tried" in bare("members g --timeout 100ms", seeds, code=3).err


def test_keygen_makes_a_private_file_and_replaces_none(bare):
    assert bare("keygen key").out == ""
    key = bare.home / "key"
    made = key.read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600
    assert "exists" in bare("keygen key", code=2).err
    assert key.read_bytes() == made
    bare("keygen", env={"MUSTER_KEY_FILE": "other"})
    assert (bare.home / "other").read_bytes() != made


def test_only_the_same_key_gets_in(bare):
    bare("keygen key")
    bare("keygen wrong")
    [address] = free_addresses(1)
    seed = f"--seed {address}"
    a = join(bare, "a", f"--create --bind {address} --key-file key")
    b = join(bare, "b", seed, env={"MUSTER_KEY_FILE": "key"})
    strangers = [
        bare.start(words, seed, key, "--timeout 1s")
        for words in ("join g", "shout g intruder", "members g")
        for key in ("--key-file wrong", "")
    ]
    for stranger in strangers:
        assert "key" in stranger.ends(3).err
        assert stranger.out == ""
    bare("shout g friend --key-file key", seed, env={"MUSTER_KEY_FILE": "wrong"})
    until_heard([a, b], "friend")
    assert bodies(a) == ["friend"]
    assert bare("members g --key-file key", seed).lines == [until_view([a, b], "ab")]


def test_binding_beyond_loopback_needs_a_key(bare):
    # The address is reserved for documentation, and a lone founder has nobody to send to.
    assert "needs a key" in bare("join g --create --bind 203.0.113.1:0", code=6).err
    assert "bind one address" in bare("join g --create --bind 0.0.0.0:0", code=2).err


def test_a_bad_key_file_is_named(bare):
    (bare.home / "junk").touch(0o600)
    assert "junk is not a key" in bare("join g --key-file junk", code=2).err
    assert "absent" in bare("join g --key-file absent", code=6).err


@pytest.mark.parametrize("victim", [0, 2])
def test_the_rest_go_on_without_a_killed_member(bare, victim):
    members = gather(bare, "abc")
    members.pop(victim).crash()
    say(members[0], "after")
    until_view(members, "abc".replace("abc"[victim], ""))
    until_heard(members, "after")
    assert events(members[0], "message") == events(members[1], "message")


def test_a_paused_founder_is_excluded_and_rejoins(bare):
    [address] = free_addresses(1)
    a = join(bare, "a", f"--create --bind {address}")
    b, c = (join(bare, name, f"--seed {address}") for name in "bc")
    say(a, "before")
    until_heard([a, b, c], "before")
    a.send_signal(signal.SIGSTOP)
    until_view([b, c], "bc")
    say(b, "missed")
    until_heard([b, c], "missed")
    say(a, "meanwhile")
    a.send_signal(signal.SIGCONT)

    until_view([a, b, c], "bca")
    say(a, "after")
    until_heard([a, b, c], "after")
    assert events(a, "excluded") == [{"event": "excluded"}]
    assert "missed" not in bodies(a)
    unknown = int(re.search(r"outcome of (\d+) lines? is unknown", a.err)[1])
    assert bodies(b) == ["before", "missed", *([] if unknown else ["meanwhile"]), "after"]


def test_a_minority_blocks_and_says_whom_it_waits_for(bare):
    a, b, c = gather(bare, ["a", "b\x1b", "c"])
    for member in (a, b):
        member.send_signal(signal.SIGSTOP)
    say(c, "held")
    c.says("founds the group again")
    assert "waiting for a, b\\x1b\n" in c.err
    until(lambda: c.lines[-1] == {"event": "blocked"})
    assert bodies(c) == []

    for member in (a, b):
        member.send_signal(signal.SIGCONT)
    until(lambda: c.lines[-1]["event"] != "blocked")
    until_together([a, b, c])
    say(c, "healed")
    until_heard([a, b, c], "healed")
    assert "held" in bodies(a) or "outcome of 1 line is unknown" in c.err


def test_a_blocked_member_can_be_stopped_and_owns_up_to_its_lines(bare):
    [address] = free_addresses(1)
    a = join(bare, "a", f"--create --bind {address}")
    b = join(bare, "b", f"--seed {address}")
    a.crash()
    say(b, "lost")
    b.says("--create").terminate()
    assert "the last 1 line is unknown" in b.ends(3).err
