"""The default tokeniser and the counting of words, compiled and in Python."""

import subprocess
import sys
import unicodedata
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn._documents.counting import Vocabulary, count_words
from fastnn._documents.tokens import folded

IGNORED = {0x2120, 0x2122, 0xAD, 0x2060, 0xFEFF, *range(0x200C, 0x2010), *range(0xFE00, 0xFE10)}
AWKWARD = "aAb1 _-\0\n'ßİΣς\u0301\u0345\u00ad\u200d\u200bकिﬁ㎒한𝐀😀\ufe0f\ud800\udfff\U0010ffff"


@pytest.fixture(params=["numpy", "compiled"])
def counter(request):
    """Stands for a backend, of which the counter reads only the name."""
    if request.param == "compiled":
        pytest.importorskip("fastnn._documents._words")
    return SimpleNamespace(name=request.param)


def naive_words(text):
    text = "".join(character for character in text if ord(character) not in IGNORED)
    words = [[]]
    for character in unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold()):
        category = unicodedata.category(character)[0]
        if category in "LN" or (category == "M" and words[-1]):
            words[-1].append(character)
        elif words[-1]:
            words.append([])
    return ["".join(word) for word in words if word]


def bags_of(texts, counter, bigrams=True):
    vocabulary, counts = count_words(texts, None, counter, bigrams)
    words = [word.decode() for word in vocabulary]
    assert words == sorted(set(words))
    assert set(counts.columns.tolist()) == set(range(len(words)))
    assert counts.shape == (len(texts), len(words))
    bags = []
    for a, b in pairwise(counts.starts):
        assert (np.diff(counts.columns[a:b]) > 0).all()
        row = [words[column] for column in counts.columns[a:b]]
        bags.append(dict(zip(row, counts.values[a:b].tolist(), strict=True)))
    return bags


def assert_naive(texts, counter):
    assert bags_of(texts, counter, bigrams=False) == [Counter(naive_words(text)) for text in texts]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("किताब पानी", ["किताब", "पानी"]),
        ("vitamin C", ["vitamin", "c"]),
        ("Caf\u00e9 Cafe\u0301 CAF\u00c9", ["caf\u00e9"] * 3),
        ("Straße STRASSE", ["strasse"] * 2),
        ("ΟΔΟΣ οδος", ["οδοσ"] * 2),
        ("\ufb01ne \uff26\uff29\uff2e\uff25 ㎒", ["fine", "fine", "mhz"]),
        ("\ufeffhy\u00adphen zero\u200bwidth\u00a0x", ["hyphen", "zero", "width", "x"]),
        ("don't don\u2019t don\u00b4t", ["don", "t"] * 3),
        ("_snake_case_ 3.14 x2", ["snake", "case", "3", "14", "x2"]),
        ("I \u2764\ufe0f it😀\u0301so", ["i", "it", "so"]),
        ("a\0b\ud800c\udfff\r\nd", ["a", "b", "c", "d"]),
        ("Apple™ Music℠", ["apple", "music"]),
        ("上海天", ["上海", "海天", "上", "海", "天"]),
        ("iPhone手机2台。猫", ["iphone", "手机", "手", "机", "2", "台", "猫"]),
        ("ﾃﾞｰﾀ・の", ["デー", "ータ", "の"]),
        ("วันนี้ ๒๕", ["วัน", "นนี้", "๒๕"]),
        ("한국어 문서", ["한국어", "문서"]),
        ("", []),
        (" ... \u0301", []),
    ],
)
def test_words(counter, text, words):
    assert bags_of([text], counter) == [Counter(words)]


@given(st.lists(st.text(st.sampled_from(AWKWARD)) | st.text(st.characters()), max_size=6))
def test_any_texts(counter, texts):
    assert_naive(texts, counter)


def test_every_assigned_character(counter):
    characters = map(chr, range(sys.maxunicode + 1))
    assigned = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co")]
    texts = [" a".join(assigned[at : at + 500]) for at in range(0, len(assigned), 500)]
    assert_naive(texts, counter)


def test_words_that_share_their_ends(counter):
    stems = ["x" * length for length in range(20)]
    words = [form for s in stems for c in "abé" for form in (s + c, c + s, s + c + s)]
    assert_naive([" ".join(words), " ".join(words[::-2] * 2)], counter)


def test_a_word_does_not_run_into_the_next_document(counter):
    assert bags_of(["ab", "cd", "", "\u0301e"], counter) == [{"ab": 1}, {"cd": 1}, {}, {"e": 1}]


def test_huge_words_and_counts(counter):
    word = "ж" * 300_000
    bags = bags_of([f"{word} a{word} {word}", "b " * 70_000], counter)
    assert bags == [{word: 2, "a" + word: 1}, {"b": 70_000}]


def test_long_runs_of_marks_are_cut_so_that_normalising_stays_linear(counter):
    characters = map(chr, range(0x20000))
    marks = [c for c in characters if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])]
    for mark in marks:
        assert "\u034f" in folded("x" + mark * 150)
    (word,) = bags_of(["x" + "\u0301\u0316" * 5000 + "y"], counter)[0]
    assert max(map(len, word.split("\u034f"))) < 110
    assert_naive(["x" + "\u0301\u0316" * 40, "\u2500" * 300 + "y"], counter)


def test_many_batches(counter, rng):
    texts = [" ".join(f"W{n}" for n in rng.zipf(1.2, 100)) for _ in range(1200)]
    texts[700] += " किताब"
    assert_naive(texts, counter)


@given(*[st.sets(st.binary(max_size=2) | st.text("a\0é", max_size=3).map(str.encode))] * 2)
def test_columns_of(counter, known, wanted):
    known, wanted = sorted(known), sorted(wanted)
    found = Vocabulary.of(known).columns_of(Vocabulary.of(wanted), counter)
    assert found.tolist() == [known.index(word) if word in known else -1 for word in wanted]


def test_an_interruption_passes_through_the_compiled_counter():
    words = pytest.importorskip("fastnn._documents._words")

    def batches():
        yield b"a", np.array([0, 1], dtype=np.int64), np.zeros(128, dtype=np.uint8)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        words.count(batches(), 0)


OUT_OF_MEMORY = """
import resource
import numpy as np
from fastnn._documents import _words

kinds = np.array([2 * chr(point).isalnum() for point in range(128)], dtype=np.uint8)
def count(text):
    return _words.count([(text, np.array([0, len(text)]), kinds)], 0)[0]

huge = b"a" * 2**27
with open("/proc/self/statm") as file:
    used = int(file.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    count(huge)
except MemoryError:
    print(count(b"still works").decode())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_failed_allocation_is_a_memory_error():
    pytest.importorskip("fastnn._documents._words")
    with open("/proc/self/maps") as maps:
        if "asan" in maps.read():
            pytest.skip("AddressSanitizer ends the process when an allocation fails")
    child = subprocess.run([sys.executable, "-c", OUT_OF_MEMORY], capture_output=True, text=True)
    assert child.stdout.strip() == "stillworks", child.stderr
