"""The checker accepts a right history, and names the guarantee that each wrong one breaks."""

import pytest
from guarantees import Record, Violation, check, make_line

ORDERS = {"a": "total", "b": "causal", "c": "total", "d": "fifo"}
CAUSES = {"b0": {"d": 0}}

# "2=abd" is a view, "a0" is a's first message, and "-" is an exclusion. c is cut off and loses its
# line 1; then d dies, having delivered a line of its own that reached nobody else.
RIGHT = {
    "a": "1=abcd a0 c0 d0 b0 d1 2=abd a1 3=abdc c2 d2 4=abc a2 b1 c3",
    "b": "1=abcd d0 b0 a0 d1 c0 2=abd a1 3=abdc d2 c2 4=abc b1 a2 c3",
    "c": "1=abcd a0 d0 - 3=abdc c2 d2 4=abc a2 c3 b1",
    "d": "1=abcd d0 d1 a0 b0 c0 2=abd a1 3=abdc d2 d3",
}
SENT = {"a": 3, "b": 2, "c": 4, "d": 4}


def line(word):
    return make_line(word[0], int(word[1:]), CAUSES.get(word, {}))


def record(name, story):
    events, view = [], None
    for word in story.split():
        if word == "-":
            events.append({"event": "excluded"})
        elif "=" in word:
            view = int(word[0])
            events.append({"event": "view", "id": view, "members": list(word[2:])})
        else:
            events.append({"event": "message", "view": view, "from": word[0], "body": line(word)})
    sent = [line(f"{name}{number}") for number in range(SENT[name])]
    return Record(name, ORDERS[name], sent, events, unknown=story.count("-"))


def test_a_right_history_passes():
    check([record(name, story) for name, story in RIGHT.items()], "abc")


@pytest.mark.parametrize(
    ("guarantee", "who", "right", "wrong"),
    [
        ("integrity", "a", "a1", "a1 a7"),
        ("integrity", "a", "a1", "a1 a1"),
        ("view agreement", "b", "2=abd", "2=bad"),
        ("view agreement", "c", "- ", ""),
        ("view agreement", "c", "- ", "- 2=abd "),
        ("view agreement", "d", "d3", "d3 - 2=abd"),
        ("majority", "c", "c3 b1", "c3 b1 5=c"),
        ("same view", "b", "a1 3=abdc", "3=abdc a1"),
        ("same view", "c", "d0 -", "- d0"),
        ("same view", "abd", "a1", "a1 c1"),
        ("FIFO order", "a", "d0 b0 d1", "d1 d0 b0"),
        ("FIFO order", "d", "d2 d3", "d3"),
        ("causal order", "b", "d0 b0", "b0 d0"),
        ("causal order", "c", "d0", "b0"),
        ("total order", "b", "a2 c3", "c3 a2"),
        ("total order", "c", "a0", "c0"),
        ("uniform agreement", "c", "d0 -", "d0 c0 c1 -"),
        ("agreement", "b", " d2", ""),
        ("progress", "c", " b1", ""),
        ("progress", "abc", " b1", ""),
        ("progress", "c", " 4=abc a2 c3 b1", ""),
        ("progress", "abc", "4=abc", "4=abdc"),
        ("validity", "abd", " b0", ""),
        ("validity", "abd", " c0", ""),
    ],
)
def test_a_wrong_history_fails(guarantee, who, right, wrong):
    stories = RIGHT | {name: RIGHT[name].replace(right, wrong) for name in who}
    with pytest.raises(Violation, match=f"^{guarantee}:"):
        check([record(name, story) for name, story in stories.items()], "abc")
