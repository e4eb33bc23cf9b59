"""The shared whiteboard, served as its README says."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import bodies, until
from playwright.sync_api import expect

from tests.interop.browser import LISTEN, address_of

EXAMPLE = Path(__file__).parents[2] / "examples/whiteboard"


@pytest.fixture
def origin():
    handler = functools.partial(SimpleHTTPRequestHandler, directory=EXAMPLE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def board(origin, window):
    """Opens the board on these nodes' processes, and waits for what it says of its connection."""

    def open_board(*nodes, says="Connected"):
        query = "&".join(address_of(node).replace("http://", "node=") for node in nodes)
        page = window(f"{origin}/?{query}")
        expect(page.get_by_role("status")).to_contain_text(says)
        return page

    return open_board


def draw(page, shape):
    page.get_by_label(shape).check()
    page.mouse.move(300, 200)
    page.mouse.down()
    page.mouse.move(500, 400, steps=3)
    page.mouse.up()


def agree(count, *pages):
    def outlines(page):
        expect(page.locator("path")).to_have_count(count)
        return {path.get_attribute("d") for path in page.locator("path").all()}

    first, *others = map(outlines, pages)
    assert len(first) == count and all(other == first for other in others)


def test_a_figure_appears_in_the_other_window_and_in_a_later_one(bare, origin, board):
    node = bare.serve("--memory --allow-origin", origin, LISTEN)
    left, right = board(node), board(node)
    draw(left, "Pen")
    agree(1, left, right)
    draw(right, "Ellipse")
    late = board(node)
    agree(2, left, right, late)
    late.get_by_role("button", name="Clear").click()
    agree(0, left, right, late)


def test_a_newcomer_is_answered_only_if_it_has_a_windows_name(bare, origin, board):
    page = board(bare.serve("--memory --listen default --allow-origin", origin, LISTEN))
    answers = bare.subscribe(["whiteboard.*"], "--count 1")
    for name in ["whiteboard.1\\ntype:odd", "whiteboard.2"]:
        bare("pub whiteboard", [f'{{"newcomer":"{name}"}}'])
    assert answers.ends().lines[0]["destination"] == "whiteboard.2"
    expect(page.get_by_role("status")).to_have_text("Connected")


def test_a_window_that_has_missed_messages_asks_for_the_board_again(bare, origin, board):
    page = board(bare.serve("--memory --listen default --allow-origin", origin, LISTEN))
    gap = "MESSAGE\nmuster-missed:unknown\n\n{}\0"

    def tell_of_a_gap(route):
        node = route.connect_to_server()
        node.on_message(lambda text: route.send(gap if "change of leader" in text else text))

    page.route_web_socket("**/ws", tell_of_a_gap)
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Connected")
    draw(page, "Pen")
    heard = bare.subscribe("whiteboard")
    bare("pub whiteboard", ["change of leader"])
    until(lambda: page.title() and any("newcomer" in b and "pen" in b for b in bodies(heard)))


def test_an_origin_that_is_not_allowed_is_told_so(bare, origin, board):
    board(bare.serve("--memory", LISTEN), says=f"does not allow {origin}")


def test_windows_on_different_nodes_share_a_board_through_a_failover(cluster, origin, board):
    leader = cluster.start("--allow-origin", origin, LISTEN)
    first, second = cluster.others(leader)
    left, right = board(leader.process, first.process), board(second.process)
    draw(right, "Rectangle")
    agree(1, left, right)
    leader.process.crash()
    draw(left, "Pen")
    draw(right, "Ellipse")
    agree(3, left, right)
