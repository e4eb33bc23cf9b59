"""What a node's process holds, and whether that stays level."""

from pathlib import Path
from statistics import quantiles

MIB = 1 << 20
FEWEST_READINGS = 30

# How far a level may rise. Clients move between nodes, and a log grows 16 MiB to each snapshot.
ALLOWED = {"resident_bytes": 4 * MIB, "descriptors": 12, "folder_bytes": 16 * MIB}


def read(pid, folder):
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "pid": pid,
        "resident_bytes": int(status["VmRSS"].split()[0]) * 1024,
        "descriptors": len(list((process / "fd").iterdir())),
        "folder_bytes": sum(map(size, folder.iterdir())),
    }


def size(file):
    try:
        return file.stat().st_size
    except FileNotFoundError:  # the node has just removed it
        return 0


def settled(readings):
    """Those of the latest process, once its log and its latest records have their full size.

    That is told by work and not by time, so a slow machine does not look like a leak.
    """
    latest = [each for each in readings if each["pid"] == readings[-1]["pid"]]
    return [each for each in latest if each["snapshots"] - each["copies"] >= 2]


def level(values):
    """Near their top, since memory falls whenever a node takes a copy, and then climbs back."""
    return quantiles(values, n=10, method="inclusive")[-1]


def show(gauge, value):
    return f"{value / MIB:.1f} MiB" if gauge.endswith("_bytes") else f"{value:g}"


def judge(readings):
    """Compares their first third with their last. Returns the figures, and those that rose."""
    third = len(readings) // 3
    report, wrong = [], []
    for gauge, allowed in ALLOWED.items():
        values = [each[gauge] for each in readings]
        early, late = level(values[:third]), level(values[-third:])
        figures = f"{gauge} {show(gauge, early)}, then {show(gauge, late)}"
        report.append(f"{figures}, at most {show(gauge, max(values))}")
        if late > early + allowed:
            wrong.append(f"{figures}: a rise of more than {show(gauge, allowed)}")
    return report, wrong
