"""What the console's page asks a node for. The page itself is tested in a browser, in interop."""

import json
import re
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from harness import MIB, PATIENCE_S, until
from sockets import connect, frame, hello

CONFIGURE = 18
WEB = Path(__file__).parents[2] / "runtime/program/console/web"
LISTEN = "--listen http://127.0.0.1:0"


class Console:
    def __init__(self, process):
        self.url = re.search(r"http://\S+", process.err)[0]

    def open(self, path, method="GET", **parameters):
        request = Request(f"{self.url}/{path}?{urlencode(parameters)}", method=method)
        return build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_S)

    def get(self, path, method="GET", **parameters):
        with self.open(f"api/{path}", method, **parameters) as answer:
            return json.load(answer)

    def change(self, path, **parameters):
        return self.get(path, "POST", **parameters)["count"]

    def rows(self, path, **parameters):
        return self.get(path, **parameters)["rows"]

    def refusal(self, path, method="GET", **parameters):
        with pytest.raises(HTTPError) as caught:
            self.open(f"api/{path}", method, **parameters)
        with caught.value as answer:
            return answer.code, answer.read().decode().strip()

    def pages(self, path, **parameters):
        page = {"next": ""}
        while page["next"] is not None:
            page = self.get(path, after=page["next"], **parameters)
            yield page["rows"]


@pytest.fixture
def console(capped):
    return Console(capped.serve("data --listen default", LISTEN))


def events(stream):
    """Each as its name and its data."""
    name = "message"
    for line in stream:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)
            name = "message"


def tuples(rows):
    return [json.loads(row["tuple"]) for row in rows]


def kill(muster, template):
    muster("work", template, "--tries 1 --drain -- sh -c 'echo broken >&2; exit 3'")


def test_every_file_of_the_page_is_served_as_it_stands(console):
    for file in WEB.iterdir():
        with console.open(file.name.replace("index.html", "")) as answer:
            assert answer.read() == file.read_bytes()
            assert "script-src 'self';" in answer.headers["Content-Security-Policy"]
    assert console.refusal("nothing")[0] == 404


def test_a_search_takes_the_words_of_the_command_line(bare, console):
    for words in ["job 17", "job '\"17\"'", "job 'a b' size=5", "job 2 size=500", 'job "it\'s"']:
        bare("write", words)
    bare("write job 1 --space other")
    for line in ["job :int", "job '\"17\"'", r"job a\ b", 'job "it\'s"', r'_ "\"17\""', " ... "]:
        assert tuples(console.rows("tuples", template=line)) == bare.all(line) != []
    assert tuples(console.rows("tuples", where="size < 100")) == [["job", "a b", {"size": 5}]]
    assert tuples(console.rows("tuples", space="other")) == [["job", 1]]
    assert console.get("count", template="job :str")["ready"] == 3


def test_bad_input_gets_the_error_of_the_command_line(bare, console):
    for line, where in [("... x", ""), ("1234e56", ""), ("_", "size <"), ("'{\"$bytes\":1}'", "")]:
        said = bare("count", line, ["--where", where] if where else [], code=2).err
        code, text = console.refusal("tuples", template=line, where=where)
        assert (code, said) == (400, f"muster: {text}\n")
    assert "quote" in console.refusal("tuples", template="job 'x")[1]
    assert "NUL" in console.refusal("tuples", space="a\0b")[1]
    assert "bookmark" in console.refusal("tuples", after="7")[1]
    for path in ["messages", "tail"]:
        assert console.refusal(path)[0] == 400
    assert "wildcard" in console.refusal("tail", topic="a*")[1]
    assert console.refusal("send-back", "POST", queue="DLQ.nowhere")[0] == 404


def test_pages_have_each_match_once_and_end(bare, console):
    bare.fill("job", 100)
    pages = list(console.pages("tuples"))
    assert [len(page) for page in pages] == [50, 50]
    assert tuples(pages[0] + pages[1]) == bare.all()


def test_large_tuples_are_cut_and_large_numbers_are_whole(bare, console):
    bare("write --lines", input=("é" * MIB + "\n") * 2)
    bare("write 18446744073709551615 -9223372036854775807")
    *large, numbers = [row["tuple"] for page in console.pages("tuples") for row in page]
    assert numbers == "[18446744073709551615,-9223372036854775807]"
    assert large == [{"text": '["' + "é" * 2047, "more": 2 * MIB + 4 - 4096}] * 2
    bare("configure orders --max-size 9007199254740993")
    assert console.rows("destinations")[0]["max_size"] == "9007199254740993"


def test_a_long_list_is_cut_and_a_filter_finds_the_rest(bare, console):
    for name in ["tea", "steam", "rum"]:
        bare("write x --space", name)
    assert [row["name"] for row in console.rows("spaces", filter="tea")] == ["tea", "steam"]
    assert [row["address"] for row in console.rows("clients", filter="con")] == ["console"]

    with connect(bare.urls[0]) as end:
        queues = [frame(CONFIGURE, 1 + n, 0, f"$queue:q{n}", 1) for n in range(5000)]
        end.sendall(hello() + b"".join(queues))
        bare.until_stat("destinations", 5000)
    listed = console.get("destinations")
    assert (len(listed["rows"]), listed["cut"]) == (500, True)
    found = console.get("destinations", filter="q4999")
    assert (len(found["rows"]), found["cut"]) == (1, False)


def test_looking_changes_nothing(bare, console):
    bare.fill("job", 2)
    kill(bare, "job 0")
    bare("send orders tea")

    def look():
        for path in ["spaces", "destinations", "clients", "count", "tuples", "dead"]:
            console.get(path)
        assert console.rows("messages", queue="nowhere") == []
        assert console.rows("messages", queue="orders")[0]["delivery_count"] == 1
        assert console.refusal("retry")[0] == console.refusal("send-back")[0] == 405
        stats = console.get("status")["node"]
        return [stats[name] for name in ["ready", "held", "dead", "destinations"]]

    assert look() == look() == [2, 0, 1, 1]
    assert bare("receive orders").lines[0]["redelivered"] is False


def test_a_retry_revives_the_tuple_that_was_chosen_and_no_equal_one(bare, console):
    bare("write job --stdin", input="1\n1\n1\n2\n")
    kill(bare, "job _")
    rows = console.rows("dead")
    assert all("broken" in row["reason"] and row["attempts"] == 1 for row in rows)
    assert console.change("retry", only=rows[1]["bookmark"]) == 1
    assert console.change("retry", only=rows[1]["bookmark"]) == 0
    assert console.rows("dead") == [rows[0], *rows[2:]]
    assert console.change("retry", where="$2 = 1") == 2
    assert bare.all() == [["job", 1]] * 3


def test_dead_letters_are_browsed_and_sent_back(bare, console):
    bare("configure orders --tries 1")
    bare.send_numbers("send orders qty=2", 3)
    for message in bare("receive orders --all --lease 1h").lines:
        bare("release --reason sour", message["lease"])
    bare.until_listed("DLQ.orders", ready=3)
    second = console.rows("messages", queue="DLQ.orders")[1]
    assert (second["body"], second["properties"], second["reason"]) == ("1", '{"qty":2}', "sour")
    one = f"JMSMessageID = '{second['id']}'"
    assert console.change("send-back", queue="DLQ.orders", where=one) == 1
    assert console.change("send-back", queue="DLQ.orders") == 2
    assert bare.browse("orders") == [1, 0, 2]


def test_a_tail_shows_or_counts_every_message_of_a_flood_in_order(bare, console):
    flood, shown, position = 20000, 0, 0
    with console.open("api/tail", topic="news.>", where="n = 1") as stream:
        bare("pub news.a skipped n=2")
        bare.send_numbers("pub news.a n=1", flood)
        for name, data in events(stream):
            assert name == "gap" or (data["body"], data["destination"]) == (str(position), "news.a")
            position += data if name == "gap" else 1
            shown += name == "message"
            if position >= flood:
                break
    assert position == flood and 200 <= shown < flood / 2
    until(lambda: bare("subscribers news.a").out == "0\n")


def test_tails_have_a_limit_and_end_with_the_node(bare, console):
    streams = [console.open("api/tail", topic=">") for _ in range(16)]
    assert console.refusal("tail", topic=">")[0] == 429
    bare.node.stop()
    for stream in streams:
        stream.close()


def test_a_follower_shows_the_cluster_and_says_when_there_is_no_majority(cluster):
    leader = cluster.start(LISTEN)
    follower, other = cluster.others(leader)
    console = Console(follower.process)
    other("write job 1")
    status = console.get("status")
    assert (status["node"]["role"], status["leader"]["writes"]) == ("follower", 1)
    assert tuples(console.rows("tuples")) == [["job", 1]]
    assert "leader" not in Console(leader.process).get("status")

    leader.process.crash()
    other.process.crash()
    until(lambda: follower.stats()["trouble"].startswith("no majority"))
    assert console.get("status").keys() == {"node"}
    code, text = console.refusal("spaces")
    assert code == 503 and "no majority" in text
    cluster.start(LISTEN)
    assert console.rows("spaces")[0]["ready"] == 1
