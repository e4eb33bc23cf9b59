"""Files as people save them give the same result as clean ones, or a message with the cause."""

import gzip
import json

import pytest
from web import basic, serve

WORDS = ["tea", "größe 1", "чай", "茶", "شاي", "🍵"]
BOM = "\ufeff"


def saved(lines):
    """The ways of saving lines that change nothing."""
    return [
        (BOM + "\r\n".join(lines)).encode(),
        ("\n \t\n" + "\r\r\n\r\n".join(lines) + "\n\n").encode(),
        "".join(f"{BOM}{line}\r\n" for line in lines).encode(),
    ]


def mangled(lines):
    """The other ways, each with what its message must say."""
    text = "".join(f"{line}\r\n" for line in lines)
    return [
        ((BOM + text).encode("utf-16-le"), "iconv -f UTF-16 "),
        ((BOM + text).encode("utf-16-be"), "iconv -f UTF-16 "),
        (text.encode("utf-16-le"), "UTF-16"),
        (text.encode("utf-16-be"), "UTF-16"),
        (text.replace("e", "é").encode("cp1252", "replace"), "not valid UTF-8"),
    ]


def private_file(muster, name, data):
    (muster.home / name).touch(0o600)
    (muster.home / name).write_bytes(data)


@pytest.mark.parametrize("mode", ["--lines", "--stdin"])
def test_lines_for_tuples_and_messages(muster, mode):
    lines = [json.dumps(word, ensure_ascii=False) for word in WORDS] if mode == "--stdin" else WORDS
    for data in saved(lines):
        muster("write", mode, input=data)
        assert muster("take _ --all").lines == [[word] for word in WORDS]
    muster("send q", mode, input=saved(lines)[0])
    assert muster.browse("q") == WORDS

    ends = [("\r".join(lines), "CR alone"), ("\0".join(lines) + "\0", "-print0")]
    for data, cause in mangled(lines) + ends:
        assert cause in muster("write", mode, input=data, code=2).err
    assert muster.count() == 0


def test_lines_for_a_group(bare):
    for data in saved(WORDS):
        heard = bare(f"join g --count {len(WORDS)}", input=data).lines
        assert [line["body"] for line in heard if line["event"] == "message"] == WORDS
    for data, cause in mangled(WORDS):
        error = bare("join g", input=data, code=2).err
        assert cause in error and "0 sent" in error


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("name,size\na,1\n", "convert CSV"),
        (BOM + '"name";"size"\r\n"a";1\r\n', "convert CSV"),
        ('"two\nlines",1\n', "convert CSV"),
        ("1\t2\n", "convert CSV"),
        (json.dumps({"a": 1}, indent=2), "jq -c ."),
        (json.dumps([{"a": 1}, {"a": 2}], indent=2), "jq -c '.[]'"),
        ('[{"a":1},\n {"a":2}]', "jq -c '.[]'"),
        ("{'a': 1}\n", "a line; 0 written"),
    ],
)
def test_what_is_not_json_lines_is_named(muster, text, advice):
    error = muster("write --stdin", input=text, code=2).err
    assert "line 1: not valid JSON" in error and advice in error
    assert muster.count() == 0


def test_a_password(bare):
    longest = "é" * 512
    private_file(bare, "password", f"{BOM}{longest}\r\n\r\n".encode())
    web, _ = serve(bare, "--password-file password")
    assert web.metrics(basic(longest)) and web.get("/metrics", basic(longest[1:])).status == 401

    faults = [(f"{longest}x".encode(), "1024 bytes"), (b"secret \r\n", "white space")]
    for data, cause in mangled(["secret"]) + faults:
        private_file(bare, "password", data)
        words = "serve --memory --listen http://127.0.0.1:0 --password-file password"
        assert cause in bare(words, code=2).err


def test_a_key_and_a_certificate(bare):
    bare("keygen key")
    text = (bare.home / "key").read_text()
    private_file(bare, "windows", (BOM + text.replace("\n", "\r\n").rstrip()).encode())
    for command in ("token", "certificate"):
        assert bare(command, "windows").out == bare(command, "key").out
    serve(bare, "--key-file windows --cert windows --cert-key windows")

    private_file(bare, "wide", text.encode("utf-16"))
    assert "UTF-16" in bare("token wide", code=2).err
    for files in ("--cert wide --cert-key key", "--cert key --cert-key wide"):
        words = "serve --memory --listen http://127.0.0.1:0 --key-file key"
        assert "ASCII or UTF-8" in bare(words, files, code=2).err


def test_a_backup(muster):
    muster("write a", ["one\ntwo"])
    muster("backup saved")
    good = (muster.home / "saved").read_bytes()
    for data, cause in [
        (gzip.compress(good), "compressed"),
        (good.decode("latin-1").encode("utf-16"), "saved as text"),
        (good.replace(b"\n", b"\r\n"), "damaged"),
    ]:
        assert cause in muster("restore - restored", input=data, code=6).err
        assert not (muster.home / "restored").exists()
