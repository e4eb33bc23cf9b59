from collections import Counter
from subprocess import check_output

import pytest

SEATS, MEALS = 5, 20


@pytest.mark.parametrize("where", ["in memory", "in a folder", "at a node"])
def test_all_eat_and_never_beside_a_neighbour(where, request, tmp_path):
    if where == "at a node":
        url = [request.getfixturevalue("node")]
    else:
        url = [f"dir:{tmp_path}"] if where == "in a folder" else []

    eating, meals = set(), Counter()
    for line in check_output(["philosophers", *url], text=True, timeout=60).splitlines():
        seat, verb = int(line.split()[0]), line.split()[1]
        if verb == "eats":
            assert not eating & {(seat - 1) % SEATS, seat, (seat + 1) % SEATS}
            eating.add(seat)
        else:
            eating.remove(seat)
            meals[seat] += 1
    assert meals == dict.fromkeys(range(SEATS), MEALS)
