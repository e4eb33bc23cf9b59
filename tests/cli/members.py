"""Members of a group on loopback, and what they have printed."""

import socket
import subprocess

from harness import until

given_out = set()


def silent_socket(host="127.0.0.1"):
    udp = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.bind((host, 0))
    except OSError:
        udp.close()
        raise
    return udp


def address_of(udp):
    host, port = udp.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def free_addresses(count, host="127.0.0.1"):
    """None is given twice, though the kernel may offer one again before its user has bound it."""
    addresses = []
    while len(addresses) < count:
        with silent_socket(host) as udp:
            address = address_of(udp)
        if address not in given_out:
            given_out.add(address)
            addresses.append(address)
    return addresses


def events(member, kind):
    return [line for line in member.lines if line["event"] == kind]


def bodies(member):
    return [message["body"] for message in events(member, "message")]


def latest_view(member):
    assert member.poll() is None, member.err
    return (events(member, "view") or [{"members": []}])[-1]


def until_view(members, names):
    """Waits until all are in one view of these names, oldest first, and returns it."""

    def agreed():
        first, *rest = [latest_view(member) for member in members]
        return first["members"] == list(names) and all(view == first for view in rest) and first

    return until(agreed)


def start(muster, name, *words, **options):
    return muster.start("join g --name", [name], *words, **{"stdin": subprocess.PIPE} | options)


def join(muster, name, *words, **options):
    """Starts a member, and waits for its first view."""
    member = start(muster, name, *words, **options)
    until(lambda: latest_view(member)["members"])
    return member


def gather(muster, names):
    members = [join(muster, name) for name in names]
    until_view(members, names)
    return members


def start_with_input(muster, name, lines, *words, **options):
    path = muster.home / f"{name}.in"
    path.write_text("".join(f"{line}\n" for line in lines))
    with path.open() as file:
        return start(muster, name, *words, stdin=file, **options)


def say(member, text):
    member.stdin.write(f"{text}\n".encode())


def until_heard(members, body):
    until(lambda: all(body in bodies(member) for member in members))
