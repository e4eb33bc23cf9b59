from collections import namedtuple
from subprocess import DEVNULL, PIPE, check_output

Tick = namedtuple("Tick", "topic type lots price")

INTERESTS = {
    ("prices.metals.tin",): lambda tick: tick.topic == "prices.metals.tin",
    ("prices.*.tea", "quote.bid"): lambda tick: tick[:2] == ("prices.softs.tea", "quote.bid"),
    ("prices.metals.*", "quote", "price < 100"): lambda tick: (
        ".metals." in tick.topic and tick.type != "trade" and tick.price < 100
    ),
    ("prices.>", "trade", "lots >= 5"): lambda tick: tick.type == "trade" and tick.lots >= 5,
}


def parse(line):
    topic, kind, lots, _, price = line.split()
    return Tick(topic, kind, int(lots), int(price))


def start_trader(start, *interest):
    trader = start("dealing-trader", *interest, stdout=PIPE, stderr=PIPE)
    assert trader.stderr.readline() == f"following {interest[0]}\n"
    return trader


def run_feed(ticks):
    printed = check_output(["dealing-feed", str(ticks)], text=True, timeout=60)
    return [parse(line) for line in printed.splitlines()]


def test_each_trader_gets_just_the_prices_that_it_asked_for(node, start):
    traders = {interest: start_trader(start, *interest) for interest in INTERESTS}
    ticks = run_feed(120)
    assert len(ticks) == 120

    for interest, trader in traders.items():
        wanted = list(filter(INTERESTS[interest], ticks))
        assert 0 < len(wanted) < len(ticks)
        assert [parse(trader.stdout.readline()) for _ in wanted] == wanted
        trader.terminate()
        assert trader.stdout.read() == ""


def test_a_type_cannot_steer_the_terminal(node, start):
    trader = start_trader(start, "prices.>")
    check_output(["muster", "pub", "prices.tea", "--type", "a\x1b[2J", "lots=1", "price=2"])
    assert trader.stdout.readline() == "prices.tea a?[2J 1 at 2\n"


def test_the_feed_publishes_only_what_somebody_follows(node, start):
    assert run_feed(8) == []
    start_trader(start, "prices.*.tin")
    assert [tick.topic for tick in run_feed(8)] == ["prices.metals.tin"] * 2


def test_a_trader_sees_what_is_advertised_while_the_feed_lives(node, start, wait_until):
    def advertised():
        return sorted(check_output(["dealing-trader"], text=True, timeout=60).splitlines())

    feed = start("dealing-feed", "100000", stdout=DEVNULL)
    wait_until(lambda: len(advertised()) == 2)
    assert advertised() == ["prices.metals.*: gold and tin", "prices.softs.*: cocoa and tea"]
    feed.kill()
    wait_until(lambda: advertised() == [])
