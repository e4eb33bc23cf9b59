"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from trial import output_of

PEER_PACKAGES = {
    "Redis": "redis-tools",
    "Ruby": "ruby",
    "NATS": "nats-server",
    "ActiveMQ": "libactivemq-java",
    "Corosync": "corosync",
    "etcd": "etcd-server",
}


def field(text: str, name: str) -> str | None:
    found = re.search(rf"^{name}\s*: *(.*)", text, re.MULTILINE)
    return found[1] if found else None


def hardware(data: Path) -> dict[str, Any]:
    processors = Path("/proc/cpuinfo").read_text()
    mounts = output_of("findmnt", "--noheadings", "--output", "FSTYPE", "--target", data)
    return {
        "cores": len(os.sched_getaffinity(0)),
        "processor": field(processors, "model name") or platform.machine(),
        "virtual": "hypervisor" in (field(processors, "flags") or "").split(),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "file_system": mounts.split()[-1],
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": ".".join(platform.release().split(".")[:2]),
    }


def version(package: str, build: Path) -> str | None:
    """Upstream's, of a package that is unpacked or installed."""
    unpacked = build / "peers" / package / "DEBIAN/control"
    if unpacked.exists():
        control = unpacked.read_text()
    else:
        query = ["dpkg-query", "--status", package]
        control = subprocess.run(query, capture_output=True, text=True).stdout
    found = re.match(r"(?:\d+:)?(\d+\.\d+)", field(control, "Version") or "")
    return found[1] if found else None


def peers(build: Path) -> dict[str, str]:
    versions = {name: version(package, build) for name, package in PEER_PACKAGES.items()}
    for fetched in build.glob("peers/jgroups/*:*"):
        versions["JGroups"] = ".".join(fetched.name.rpartition(":")[2].split(".")[:2])
    return {name: number for name, number in versions.items() if number}


def stolen_s() -> float:
    """For how long a hypervisor has kept this machine's cores waiting, on average."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / os.sysconf("SC_NPROCESSORS_ONLN")
