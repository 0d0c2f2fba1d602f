import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prism_tui_engine.backends.http.gbnf import to_gbnf

ATOMS = [
    "a",
    "1",
    '"',
    r"\\",
    r"\n",
    "é",
    r"\]",
    ".",
    r"\d",
    r"\s",
    r"\S",
    "[^a]",
    r"[a-c\-]",
    r"[^\d<]",
    r"[\s\S]",
    r"[^\W1]",
    r"[]a]",
    r"\x61",
    "(?s:.)",
    "(?:|a)",
    "a{",
]
REGEXES = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map(lambda pair: f"(?:{pair[0]}|{pair[1]})"),
        st.tuples(inner, st.sampled_from(["?", "*", "+", "{2}", "{1,3}", "{,2}", "+?"])).map(
            lambda p: f"({p[0]}){p[1]}"
        ),
    ),
    max_leaves=5,
)


def as_regex(grammar):
    """Read a grammar back. Its classes, counts, groups and escapes mean what they do in a regex."""
    rules = dict(line.split(" ::= ") for line in grammar.splitlines())
    text = rules["root"]
    while "part" in text:
        text = re.sub(r"part\d+", lambda name: f"({rules[name[0]]})", text)
    return re.compile(text.replace('"', ""), re.VERBOSE | re.DOTALL)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(REGEXES, st.data())
def test_a_grammar_takes_the_same_texts_as_its_regex(regex, data):
    original, converted = re.compile(regex, re.ASCII), as_regex(to_gbnf(regex))
    letters = 'ab1 "\\\né]<-{'
    for strategy in (st.from_regex(original, fullmatch=True, alphabet=letters), st.text(letters, max_size=3)):
        text = data.draw(strategy)[:10]
        assert bool(converted.fullmatch(text)) == bool(original.fullmatch(text))


def test_counts_stay_within_what_llama_cpp_takes():
    assert to_gbnf("(?:a{1,300}b){0,5000}").splitlines() == [
        "root ::= part1{0,}",
        'part0 ::= "a"',
        'part1 ::= (part0{1,300} "b")',
    ]


@pytest.mark.parametrize("regex", ["a(?!b)", "(?<=a)b", r"(a)\1", "(?P<x>a)(?P=x)"])
def test_what_no_grammar_can_say_is_refused(regex):
    with pytest.raises(ValueError, match="cannot express"):
        to_gbnf(regex)
