"""Tuples and templates as words and as JSON."""

import base64
import json
import random
import struct

import pytest


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["job", "17", '"17"', "-5", "kind=c"], '["job",17,"17",-5,{"kind":"c"}]'),
        (["true", "null", "1.0", "0.1", "-0.0", "1e3"], "[true,null,1.0,0.1,-0.0,1000.0]"),
        (["007", "1.", "-", "", "a b", "[1", "-1x"], '["007","1.","-","","a b","[1","-1x"]'),
        (['1 "a', "\f1", r'"\ud800x"'], r"""["1 \"a","\f1","\"\\ud800x\""]"""),
        ([r'"\ud83d\ude00\\ud800"', '{"$uint":"7"}'], r'["😀\\ud800",7]'),
        (["str:17", "str:a=b", "str:", "k=str:1"], '["17","a=b","",{"k":"1"}]'),
        (["a-b=1", "=1", "2=1", "k=", "u=a=b"], '["a-b=1","=1","2=1",{"k":"","u":"a=b"}]'),
        (["größe=1", "$n=2", "€=3"], '["€=3",{"größe":1,"$n":2}]'),
        (["_", ":int", "..."], '["_",":int","..."]'),
        (["k=1", "a"], '["a",{"k":1}]'),
        (["k=[1]"], '[{"k":[1]}]'),
        (["a", '{"k":1}'], '["a",{"k":1},{}]'),
        (["a", "{}", "k={}"], '["a",{},{"k":{}}]'),
        (["18446744073709551615", "-9223372036854775808"], None),
        (["[9223372036854775808,1]", '"99999999999999999999"'], None),
        (['{"$bytes":"AP8="}'], None),
        (["123456789012345678901234abc"], '["123456789012345678901234abc"]'),
        (["12e999f", "0123e45"], '["12e999f","0123e45"]'),
        (['{"$time":"2031-02-03T05:05:06.5+01:00"}'], '[{"$time":"2031-02-03T04:05:06.500Z"}]'),
    ],
)
def test_words_become_fields(muster, words, printed):
    muster("write", words)
    assert muster("read ...").out == (printed or f"[{','.join(words)}]") + "\n"


@pytest.mark.parametrize(
    "word", ["1234e56", "1e23456", "12E3", "18446744073709551616", "-" + "9" * 19]
)
def test_a_word_that_may_be_an_id_shows_both_spellings(muster, word):
    for command in ("write", "read"):
        message = muster(command, [f"k={word}"], code=2).err
        assert f"str:{word}" in message
        assert ".0" in message
    assert muster.count() == 0


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        (b"caf\xe9", "not valid UTF-8"),
        ('{"k":1,"k":2}', "twice"),
        ('{"$map":[[1,1],[1.0,2]]}', "twice"),
        ('{"$map":[[1]]}', "[[KEY,VALUE]"),
        ("[18446744073709551616]", "64 bits"),
        ("1.5e999", "64 bits"),
        ('{"$bytes":"A=AA"}', "base64"),
        ('{"$bytes":"AA*A"}', "base64"),
        ('{"$bytes":1}', "base64"),
        ('{"$ext":[128,""]}', "-128 to 127"),
        ('{"$time":"2031-02-30T00:00:00Z"}', "such as"),
        ('{"$time":"2031-02-03T00:00:00"}', "such as"),
        ('{"$float":"1"}', "NaN"),
        ('{"$uint":"-1"}', "digits"),
        ('{"$names":[]}', "only end a tuple"),
        ("[" * 25 + "]" * 25, "24 deep"),
        ("[" * 3000 + "]" * 3000, "24 deep"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_word_that_cannot_be_a_value_is_refused(muster, word, cause):
    assert cause in muster("write a", [word], code=2).err
    assert muster.count() == 0


PRINTED = r"""
[]
[{},{}]
[0.1,1.0,1e+100,-0.0,0.30000000000000004,1.7976931348623157e+308]
[18446744073709551615,{"n":[9223372036854775808,-9223372036854775808]}]
["a\u0000b\n\"\\\u001b\u007f\u0080\u009f é😀"]
["a",{"$bytes":""}]
["a",{"$bytes":"AA=="},{"k":{"$bytes":"AAEC"}}]
[{"$time":"1970-01-01T00:00:00Z"},{"$time":"2300-01-01T00:00:00.000000001Z"}]
[{"$time":"1969-12-31T23:59:59.999Z"},{"$time":"9999-12-31T23:59:59Z"}]
[{"$ext":[5,"AQI="]},{"$ext":[-1,"AAAAAAAAAAE="]},{"$ext":[-1,"AQ=="]},{"$ext":[0,""]}]
[{"$float":"NaN"},{"$float":"Infinity"},{"$float":"-Infinity"}]
[{"$map":[[1,"a"],[null,[]],[{"k":1},2]]},{}]
[{"$map":[["$bytes","AA=="]]},{"$map":[["$map",1]]},{"$map":[["a\u0000",1]]},1]
["a",{"$names":[["$bytes","AA=="]]}]
["a",{"$ref":1}]
["a",{"$bytes":1,"$time":2}]
["a",{"":1,"a b":2}]
""".lstrip()


def test_what_is_printed_reads_back_the_same(muster):
    muster("write --stdin", input=PRINTED)
    assert muster("read ... --all").out == PRINTED


def random_value(rng, depth):
    kind = rng.randrange(8 if depth else 6)
    if kind == 0:
        return rng.choice([None, True, False])
    if kind == 1:
        return rng.randrange(-(2**63), 2**64) >> rng.randrange(64)
    if kind == 2:
        return struct.unpack("d", struct.pack("Q", rng.getrandbits(64) & ~(1 << 52)))[0]
    if kind == 3:
        return {"$bytes": base64.b64encode(rng.randbytes(rng.randrange(9))).decode()}
    if kind < 6:
        return "".join(rng.choices('a9"\\/\0\n\x7f\x85é\u2028😀', k=rng.randrange(9)))
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if kind == 6 else {f"k{n}": item for n, item in enumerate(items)}


def test_random_values_survive_with_their_types(muster):
    rng = random.Random(1)
    tuples = [[random_value(rng, 4), {"k": random_value(rng, 4)}] for _ in range(2000)]
    muster("write --stdin", input="\n".join(map(json.dumps, tuples)))
    assert repr(muster.all()) == repr(tuples)


def test_the_deepest_values_can_be_written(muster):
    deep = "[" * 24 + "]" * 24
    muster("write", [deep, f"k={deep}"])
    assert muster("take :array").out == f'[{deep},{{"k":{deep}}}]\n'

    tagged = '{"$map":[[1,' * 24 + '{"$ext":[1,""]}' + "]]}" * 24
    line = f'[{deep},{{"$names":[["$map",{tagged}]]}}]\n'
    muster("write --stdin", input=line)
    assert muster("take :array").out == line


def test_templates_match_by_value_type_length_and_name(muster):
    values = ["1", "1.0", '"1"', "true", '{"$bytes":""}', "[1]", '{"a":1,"b":2}', "null", '"_"']
    lines = [f'["v",{value},{{"n":{n}}}]' for n, value in enumerate(values)]
    muster(
        "write --stdin", input="\n".join([*lines, '["v",1,2,{"n":9,"k":"c"}]', '["v",{"n":10}]'])
    )
    for template, expected in {
        "v 1": [0, 1],
        "v :int": [0],
        "v :float": [1],
        "v :str": [2, 8],
        "v :bool": [3],
        "v :bytes": [4],
        "v :array": [5],
        "v :map": [6],
        """v '{"b":2.0,"a":1}'""": [6],
        "v str:_": [8],
        "v _": list(range(9)),
        "v": [10],
        "v 1 ...": [0, 1, 9],
        "... k=:str": [9],
        "v _ _ k=c": [9],
        "v _ _ k=d": [],
        "v ... --where 'n > 0 AND $2 = 1'": [1, 9],
    }.items():
        assert [found[-1]["n"] for found in muster.all(template)] == expected, template


def test_a_selector_nests_100_deep(muster):
    muster("count a --where", ["(" * 99 + "n = 1" + ")" * 99])
    assert "100" in muster("count a --where", ["(" * 101 + "n = 1" + ")" * 101], code=2).err


def test_a_misspelt_blank_is_a_string_with_a_warning(muster):
    blanks = {
        ":integer": ":int",
        ":String": ":str",
        ":number": ":int or :float",
        ":any": "_",
        ":itn": "_, :int, :float, :str, :bool, :bytes, :array or :map",
        ":dict": ":map",
    }
    *fields, named = blanks
    assert muster("write", fields, f"k={named}").err == ""
    reader = muster("read --timeout 0", fields, f"k={named}")
    assert reader.lines == [[*fields, {"k": named}]]
    assert reader.err.splitlines() == [
        f"muster: {word} is taken as a string; write {blank} for a blank, or str:{word} for the "
        "string"
        for word, blank in blanks.items()
    ]
    assert muster("count str::integer k=str::dict :int j=:map : :80 ::1 :smile: a:b").err == ""
