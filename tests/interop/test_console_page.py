"""The console as its users meet it."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.interop.browser import LISTEN, address_of

PAGES = ["Overview", "Spaces", "Search", "Dead", "Queues", "Live tail", "Clients", "Cluster"]
MARKUP = "<img src=x onerror=alert(1)>\u202eevil"
SHOWN = "<img src=x onerror=alert(1)>\\u{202e}evil"


@pytest.fixture
def console(bare, window):
    """Opens one of the pages of a new node's console."""
    url = address_of(bare.serve("--memory --listen default", LISTEN))
    return lambda page="", **options: window(f"{url}/#{page}", **options)


def rows(page):
    return page.locator("tbody tr")


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def visit(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def kill(muster, template, reason):
    failing = ["sh", "-c", 'printf %s "$0" >&2; exit 1', reason]
    muster("work", template, "--tries 1 --drain --", failing)


def bury(muster, queue, bodies):
    muster("configure --tries 1", [queue])
    for body in bodies:
        muster("send", [queue, body])
    for message in muster("receive --all --lease 1h", [queue]).lines:
        muster("release --reason", [f"bad {message['body']}", message["lease"]])
    muster.until_listed(f"DLQ.{queue}", ready=len(bodies))


def test_the_overview_follows_the_node_and_says_when_it_is_gone(bare, console):
    page = console()
    expect(page.get_by_text("No tuples yet")).to_be_visible()
    expect(page.locator(".legend dd").first).to_have_text("0")
    bare.fill("job", 1200)
    bare("write later --delay 1h")
    bare("configure orders")
    kill(bare, "job 0", "no")
    bare.lease("job 1 --lease 1h")
    expect(page.locator(".legend").last.locator("dd")).to_have_text(["1,198", "1", "1", "1"])
    expect(rows(page).locator("td").nth(1)).to_have_text("1,198")
    writes = page.locator(".chart").first.locator(".blue .line").get_attribute("points")
    assert len({point.split(",")[1] for point in writes.split()}) > 1

    url = address_of(bare.node)
    bare.node.stop()
    expect(page.locator("#trouble")).to_contain_text("Disconnected")
    bare.serve("--memory --listen", url)
    expect(page.locator("#trouble")).to_be_hidden()
    expect(page.get_by_text("No tuples yet")).to_be_visible()


def test_a_search_by_keyboard_pages_and_explains_mistakes(bare, console):
    bare.fill("job", 70)
    bare("write id 18446744073709551615 9007199254740993")
    bare("write big --lines", input="x" * 100_000)
    page = console("search")

    def search(template, selector=""):
        page.locator("main").press("/")
        page.keyboard.type(template)
        page.keyboard.press("Tab")
        page.keyboard.press("Delete")
        page.keyboard.type(selector + "\n")

    search("job :int", "$2 >= 10")
    expect(page.locator(".tally")).to_contain_text("60 ready")
    expect(rows(page)).to_have_count(50)
    page.get_by_role("button", name="Next").press("Enter")
    expect(rows(page).locator("code")).to_have_text([f'["job",{n}]' for n in range(60, 70)])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    press(page, "Previous")
    expect(rows(page).first).to_contain_text('["job",10]')

    search("id ...")
    expect(rows(page).locator("code")).to_have_text('["id",18446744073709551615,9007199254740993]')
    search("big _")
    expect(page.get_by_text("cut: 94 KiB more")).to_be_visible()
    search("job _", "$2 >")
    said = bare("count job _ --where '$2 >'", code=2).err
    expect(page.locator(".failure")).to_have_text(said.removeprefix("muster: "))


def test_the_dead_are_retried_and_sent_back(bare, console):
    bare.fill("job", 3)
    kill(bare, "job _", "no paper")
    bury(bare, "orders", ["tea", "rum", "gin"])
    page = console("dead")
    page.on("dialog", lambda dialog: dialog.accept())

    second = rows(page).filter(has_text='["job",1]')
    expect(second).to_contain_text("no paper")
    press(second, "Retry")
    expect(page.locator("#notice")).to_have_text("Retried 1 tuple.")
    assert bare.all() == [["job", 1]]
    press(page, "Retry all")
    expect(page.get_by_text("No dead tuples here")).to_be_visible()
    assert bare.count() == 3

    page.get_by_role("link", name="DLQ.orders").click()
    press(rows(page).filter(has_text="bad rum"), "Send back")
    expect(rows(page)).to_have_count(2)
    assert bare.browse("orders") == ["rum"]
    press(page, "Send all back")
    expect(page.locator("#notice")).to_have_text("Sent back 2 messages.")


def test_a_space_that_has_only_queues_is_offered_and_browsed(bare, console):
    bare("send orders tea --space shop")
    page = console("queues")
    expect(page.locator("datalist option")).to_have_attribute("value", "shop")
    page.get_by_label("Space").fill("shop")
    press(page, "Show")
    page.get_by_role("link", name="orders").click()
    expect(rows(page)).to_contain_text('"tea"')


def test_stored_text_stays_text_on_every_page(bare, console):
    bare("write", [MARKUP, "--space", MARKUP])
    bare("write job")
    kill(bare, "job", MARKUP + "\x1b")
    bury(bare, MARKUP, [MARKUP])
    bare.subscribe([MARKUP.replace(">", ""), "--durable", MARKUP, "--where", f"a = '{MARKUP}'"])
    page = console()

    def check(count):
        expect(page.locator("main")).to_contain_text(
            re.compile(f"(.*{re.escape(SHOWN)}){{{count}}}")
        )
        assert not re.search("[\u202e\x1b]", page.locator("body").text_content())
        assert page.locator("main img").count() == 0

    check(1)
    page.get_by_role("link", name="evil").click()
    expect(page.get_by_label("Space")).to_have_value(MARKUP)
    check(1)
    page.get_by_label("Space").fill("")
    press(page, "Search")
    expect(page.get_by_text("No ready tuple matches")).to_be_visible()
    visit(page, "Dead")
    check(2)
    visit(page, "Queues")
    check(4)
    page.get_by_role("link", name="DLQ.").click()
    expect(page.get_by_text("Send all back")).to_be_visible()
    check(3)
    visit(page, "Live tail")
    page.get_by_label("Topic").fill(">")
    press(page, "Follow")
    expect(page.get_by_text("Listening")).to_be_visible()
    bare("pub news", [MARKUP, f"a={MARKUP}", "--correlation-id", MARKUP])
    check(3)


def test_a_tail_stays_bounded_under_a_flood_and_shows_the_gap(bare, console):
    page = console("tail?topic=news.*")
    expect(page.get_by_text("Listening")).to_be_visible()
    bare.send_numbers("pub news.a", 50_000)
    expect(page.locator(".tally")).to_contain_text("50,000 seen")
    expect(page.locator(".gap").first).to_contain_text("not shown")
    assert rows(page).count() == 200
    visit(page, "Clients")
    expect(rows(page)).to_have_count(1)
    assert bare("subscribers news.a").out == "0\n"


def test_every_page_fits_a_narrow_window_and_the_theme_can_be_chosen(bare, console):
    bare("write", ["x" * 250, "--space", "y" * 250])
    bare("write", ["x" * 250])
    bare("send", ["q" * 250])
    page = console(viewport={"width": 340, "height": 700}, color_scheme="dark")
    for title in PAGES:
        visit(page, title)
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, title

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(json.loads(f"[{colour[4:-1]}]")) < 64

    assert is_dark()
    press(page, "Theme: auto")
    page.reload()
    assert not is_dark()


def test_with_a_key_the_console_is_behind_tls_and_a_password(bare, window):
    bare("keygen key")
    url = address_of(bare.serve("--memory --key-file key", LISTEN)).replace("http:", "https:")
    login = {"username": "me", "password": bare("token --key-file key").out.strip()}
    page = window(f"{url}/#tail?topic=a", ignore_https_errors=True, http_credentials=login)
    expect(page.get_by_text("Listening")).to_be_visible()


def test_a_follower_shows_the_whole_cluster_and_the_loss_of_its_majority(cluster, window):
    leader = cluster.start(LISTEN)
    follower, other = cluster.others(leader)
    other.muster.start("read nothing --url", [other.url])
    other("write job 1")
    page = window(address_of(follower.process))
    expect(page.locator(".legend").last.locator("dd").first).to_have_text("1")
    expect(rows(page)).to_contain_text("default")
    visit(page, "Clients")
    expect(rows(page).filter(has_text="pid")).to_contain_text(other.address)

    def member(node):
        return page.locator(".member").filter(has=page.get_by_text(node.address, exact=True))

    visit(page, "Cluster")
    expect(member(leader)).to_contain_text("leader")
    expect(member(follower)).to_contain_text(re.compile("follower.*this node.*Up to date"))
    leader.process.crash()
    expect(member(leader)).to_contain_text("Not reached")
    expect(page.locator(".member.leader")).to_have_count(1)
    other.process.crash()
    expect(page.locator("#trouble")).to_contain_text("No majority")
    expect(page.locator(".member.absent")).to_have_count(2)
    cluster.start(LISTEN)
    expect(page.locator(".member.follower")).to_have_count(2)
    expect(page.locator("#trouble")).to_be_hidden()
