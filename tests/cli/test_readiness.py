"""What muster serve tells systemd."""

import socket
import stat

import pytest


@pytest.fixture
def systemd(bare, request):
    """A socket such as systemd listens at, named in NOTIFY_SOCKET."""
    name = getattr(request, "param", "") + str(bare.home / "notify")
    bare.env["NOTIFY_SOCKET"] = name
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("\0" + name[1:] if name.startswith("@") else name)
        yield listener


@pytest.mark.parametrize("systemd", ["", "@"], ids=["path", "abstract"], indirect=True)
def test_a_node_is_ready_once_it_listens(bare, systemd):
    bare.start("serve data --listen unix:a --listen unix:b --socket-mode 660")
    assert systemd.recv(99) == b"READY=1"
    assert stat.S_IMODE((bare.home / "b").stat().st_mode) == 0o660
    bare("write job --url unix:b")


def test_a_node_that_lacks_an_address_is_never_ready(bare, systemd):
    bare("serve --memory --listen unix:a --listen unix:absent/b", code=6)
    with pytest.raises(BlockingIOError):
        systemd.recv(99, socket.MSG_DONTWAIT)


def test_a_clusters_node_is_ready_without_a_majority(cluster, systemd):
    cluster[0].launch()
    assert systemd.recv(99) == b"READY=1"
    assert cluster[0].stats()["role"] == "waiting"


def test_a_node_that_cannot_tell_says_so_and_serves(bare):
    node = bare.serve("--memory", env={"NOTIFY_SOCKET": str(bare.home / "absent")})
    node.says("cannot tell systemd that the node is ready: No such file")
    bare("write job")
