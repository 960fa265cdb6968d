"""Our reading of YAML, held against the real kubectl's."""

import json

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from dra_conformance.driver.launch import manifests
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml

HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n"
WORDS = ["y", "N", "Yes", "nO", "on", "OFF", "~", "Null", "nULL", ".inf", "-.Inf", ".NaN", "=", "<<", "2024-01-02", ""]
ADDRESSES = ["0000:17:00.1", "52:54:00:12:34:56", "1:30", "10.0.0.1", "1e3", "0o17", "08", "1_000", "0x_1F", "1e999"]
NUMBERS = st.from_regex(r"[-+]?(0[xXbBoO])?[0-9_.:eEaF+-]{1,6}", fullmatch=True)
LARGE = st.integers(2**62, 2**65).flatmap(lambda n: st.sampled_from([f"{n}", f"-{n}", f"+{n}", hex(n)]))
PLAIN = st.sampled_from(WORDS + ADDRESSES) | NUMBERS | LARGE | st.text("ab1 !*#:'\"|>%@é", max_size=6)
TAGS = st.sampled_from(["", "", "", "", "! ", "!!str ", "!!int ", "!!float ", "!x "])
SCALARS = st.builds("{}{}".format, TAGS, PLAIN | PLAIN.map(json.dumps))
KEYS = st.sampled_from(["a", "b", "'a'", "<<", "on", "1", "010", "1.5", "true", "~"])
FLOW = st.recursive(
    st.sampled_from(["1", "no", "x y", "*base", "*other", "{}", "1:30", "''"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.builds("{}: {}".format, KEYS, inner), max_size=3).map(lambda pairs: f"{{{', '.join(pairs)}}}")
    ),
    max_leaves=6,
)
# The difference shows in the assertion, and each step of shrinking would start kubectl.
UNSHRUNK = (Phase.explicit, Phase.generate)
ANCHORS = "base: &base {a: 1, b: 2}\nother: &other {b: 3, c: 4}\n"


def as_kubectl_reads(content):
    (body,) = manifests.from_text(content, "the sample")
    return body


def in_doubles(value):
    """kubectl prints a number through a float64."""
    return json.loads(json.dumps(value), parse_int=float)


def assert_agrees(spellings):
    """One call of kubectl judges all that we accept."""
    accepted = []
    for number, spelling in enumerate(spellings):
        try:
            go_yaml.load(f"{ANCHORS}{(line := f'v{number}: {spelling}')}\n".encode())
        except go_yaml.Mistake:
            continue
        accepted.append(line)
    content = (HEAD + ANCHORS + "".join(f"{line}\n" for line in accepted)).encode()

    assert in_doubles(go_yaml.load(content)) == in_doubles(as_kubectl_reads(content))
    return len(accepted)


@settings(max_examples=25, phases=UNSHRUNK)
@given(st.lists(SCALARS, min_size=40, max_size=80))
def test_a_scalar_is_what_it_is_to_kubectl_or_is_refused(spellings):
    assert_agrees(spellings)


@settings(max_examples=15, phases=UNSHRUNK)
@given(st.lists(FLOW, min_size=20, max_size=40))
@example(["{<<: *base, a: 9}", "{<<: [*other, *base]}", "{c: 9, <<: *base}", "{1: a, true: b}"])
def test_keys_aliases_and_merges_are_what_they_are_to_kubectl_or_are_refused(spellings):
    assert_agrees(spellings)


def test_nothing_ordinary_is_refused():
    ordinary = [*ADDRESSES, "y", "off", "~", "a b", "'! x'", "!!str 1", "{<<: *base, a: 9}", "[1, {b: c}]"]

    assert assert_agrees(ordinary) == len(ordinary)


@pytest.mark.parametrize(
    "saved",
    [
        f"{HEAD}a: é\r\n".encode("utf-8-sig"),
        f"{HEAD}a: é\n".encode("utf-16"),
        json.dumps(
            {"apiVersion": "a.b/v1", "kind": "A", "metadata": {"name": "a"}, "a": "😀\\ud83d\\ude00/"}, indent="\t"
        ).encode(),
    ],
    ids=["BOM", "UTF-16", "JSON"],
)
def test_a_file_as_people_save_it(saved):
    assert go_yaml.load(saved) == as_kubectl_reads(saved)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("b: ! x", "leading !"),
        ("a: 2", "given twice, first on line 1"),
        ("n: 1", "the key n is not that text"),
        ("<<: {a: 2}", "override the a above it"),
        ("b: .inf", "no such number"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(text, words):
    with pytest.raises(go_yaml.Mistake, match=words) as refusal:
        go_yaml.load(f"a: 1\n{text}\n".encode())

    assert refusal.value.line == 2


def test_kubectl_refuses_a_number_that_json_lacks_too():
    with pytest.raises(UsageError):
        as_kubectl_reads(f"{HEAD}a: .inf\n".encode())


@given(st.dictionaries(PLAIN, PLAIN | st.integers(-9, 9) | st.booleans() | st.none()))
def test_what_we_write_reads_back_the_same(value):
    assert go_yaml.load(go_yaml.dump({"a": value}).encode()) == {"a": value}
