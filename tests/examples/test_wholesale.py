import json
from subprocess import DEVNULL, PIPE, check_output

PRICES = [(f"lot{n}", n % 20) for n in range(300)]


def muster(*words):
    printed = check_output(["muster", *words], timeout=60)
    return [json.loads(line) for line in printed.splitlines()]


def books():
    return sorted(tuple(entry[1:]) for entry in muster("read", "booked", "...", "--all"))


def held():
    return muster("stats")[0]["held"]


def open_shop(start, name, *selector, stdout=DEVNULL):
    retailer = start("retailer", name, *selector, stdout=stdout, stderr=PIPE)
    assert retailer.stderr.readline() == f"{name} is open\n"
    return retailer


def announce(wholesaler, prices):
    wholesaler.stdin.writelines(f"{product} {price}\n" for product, price in prices)
    wholesaler.stdin.flush()


def kill(process):
    process.kill()
    process.wait()


def test_each_order_is_booked_once_though_a_retailer_and_the_node_are_killed(
    serve, start, wait_until, full_pipe, tmp_path
):
    node = serve(tmp_path / "store")
    wholesaler = start("wholesaler", stdin=PIPE)

    # A retailer prints between sending an order and committing, so this one sticks right there.
    victim = open_shop(start, "corner", "price < 10", stdout=full_pipe)
    announce(wholesaler, PRICES[:1])
    wait_until(lambda: held() == 1)
    kill(victim)
    assert books() == []

    open_shop(start, "grand")
    announce(wholesaler, PRICES[1:200])
    wait_until(books)
    kill(node)
    announce(wholesaler, PRICES[200:])
    serve(tmp_path / "store")
    with (tmp_path / "log").open("w") as log:
        open_shop(start, "corner", "price < 10", stdout=log)

    orders = [("corner", product, price) for product, price in PRICES if price < 10]
    orders += [("grand", product, price) for product, price in PRICES[1:]]
    wait_until(lambda: len(books()) >= len(orders) and held() == 0)
    assert books() == sorted(orders)
    assert muster("browse", "orders") == []
    assert "corner orders lot0 at 0 (redelivered)" in (tmp_path / "log").read_text().splitlines()


def test_a_bad_order_goes_to_the_dead_letter_queue(node, start, wait_until):
    muster("configure", "orders", "--tries", "1")
    muster("send", "orders", "tea", "price=8")
    muster("send", "orders", "rum", "price=9", "retailer=corner")
    start("wholesaler", stdin=DEVNULL)

    assert muster("receive", "DLQ.orders")[0]["body"] == "tea"
    wait_until(books)
    assert books() == [("corner", "rum", 9)]


def test_a_product_cannot_steer_the_terminal(node, start):
    retailer = open_shop(start, "corner", stdout=PIPE)
    announce(start("wholesaler", stdin=PIPE), [("tea\x1b[2J\x9b", 8)])
    assert retailer.stdout.readline() == "corner orders tea?[2J? at 8\n"
