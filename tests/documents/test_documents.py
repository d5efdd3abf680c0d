"""DocumentIndex against a dense, naive computation of its formulas."""

import math
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn import DocumentIndex, FastnnWarning

FOUR = ["red apple", "green pear", "blue sky", ""]
every_model = pytest.mark.parametrize(
    ("weighting", "metric"),
    [(w, m) for w in ("tfidf", "counts") for m in ("cosine", "euclidean")],
)


def naive_vectors(collection, texts, weighting):
    known = [Counter(text.split()) for text in collection]
    words = sorted(set().union(*known))
    idf = [max(0, math.log2(len(known) / (1 + sum(w in bag for bag in known)))) for w in words]
    largest = max((count for bag in known for count in bag.values()), default=1)
    vectors = np.zeros((len(texts), len(words)))
    for row, bag in enumerate(Counter(text.split()) for text in texts):
        for column, word in enumerate(words):
            if word in bag and weighting == "counts":
                vectors[row, column] = bag[word] / largest
            elif word in bag:
                vectors[row, column] = bag[word] / max(bag.values()) * idf[column]
    return vectors


def naive_hits(collection, texts, k, weighting, metric, itself=None):
    rows, queries = (naive_vectors(collection, part, weighting) for part in (collection, texts))
    hits = []
    ranked = oracle.search(rows, queries, len(rows), metric)
    known = {word for text in collection for word in text.split()}
    for text, query, distances, indices in zip(texts, queries, *ranked, strict=True):
        wanted = (indices != itself) & ((rows[indices] @ query > 0) | (metric == "euclidean"))
        if weighting == "tfidf" and not (query.any() and wanted.any()) and known & {*text.split()}:
            hits += naive_hits(collection, [text], k, "counts", metric, itself)
        else:
            hits.append((distances[wanted][:k], indices[wanted][:k]))
    return hits


def assert_same_hits(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.distances.dtype, ours.indices.dtype) == (np.float64, np.int64)
        assert ours.distances.shape == ours.indices.shape == theirs[1].shape
        oracle.assert_same(ours, theirs)


def zipf_texts(rng, count):
    words = (rng.zipf(1.3, rng.integers(0, 30)) % 400 for _ in range(count))
    return [" ".join(["the"] * 2 + [f"w{n}" for n in text]) for text in words]


@every_model
def test_searches_follow_the_formulas(backend, rng, weighting, metric):
    collection = zipf_texts(rng, 150) * 2
    queries = [*zipf_texts(rng, 30), collection[3], "", "the", "w2 " + "zebra " * 40]
    index = DocumentIndex(collection, weighting=weighting, metric=metric)
    expected = naive_hits(collection, queries, 10, weighting, metric)
    assert_same_hits(index.search_many(queries), expected)
    assert_same_hits([index.search(query) for query in queries[-5:]], expected[-5:])
    for row in (0, 299):
        expected = naive_hits(collection, [collection[row]], 7, weighting, metric, row)
        assert_same_hits([index.similar(row, 7)], expected)


short_texts = st.lists(st.sampled_from(["a", "b", "ab", "c", "é", "z9"]), max_size=5).map(" ".join)


@given(
    st.lists(short_texts, min_size=1, max_size=9),
    st.lists(short_texts, max_size=3),
    st.integers(1, 11),
    st.sampled_from(["tfidf", "counts"]),
    st.sampled_from(["cosine", "euclidean"]),
)
def test_any_small_collection(backend, collection, queries, k, weighting, metric):
    labels = [len(text) % 3 for text in collection]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        index = DocumentIndex(collection, labels, weighting=weighting, metric=metric)
    assert len(caught) == (not any(collection))
    expected = naive_hits(collection, queries, k, weighting, metric)
    assert_same_hits(index.search_many(queries, k), expected)
    votes = [[labels[row] for row in rows] or labels for _, rows in expected]
    assert index.classify(queries, k).tolist() == [max(sorted(v), key=v.count) for v in votes]
    expected = naive_hits(collection, collection[:1], k, weighting, metric, 0)
    assert_same_hits([index.similar(0, k)], expected)


@pytest.mark.parametrize("weighting", ["tfidf", "counts"])
def test_idf(backend, weighting):
    index = DocumentIndex(["all Café"] * 9 + ["all"] * 991, weighting=weighting)
    assert index.idf("all") == 0
    assert index.idf("CAFE\u0301") == index.idf(" café!") == math.log2(100)
    assert index.idf("zebra") == math.log2(1000)


def test_no_shared_word_is_no_hit(backend):
    index = DocumentIndex(FOUR, ["c", "b", "b", "a"])
    assert index.search("zebra").indices.shape == index.similar(3).indices.shape == (0,)
    assert index.search("zebra apple").indices.tolist() == [0]
    assert index.classify(["zebra", "apple", "", "red pear"]).tolist() == ["b", "c", "b", "b"]


def test_scripts(backend):
    index = DocumentIndex(["किताब पानी", "vitamin C", "Caf\u00e9", "vitamin D", "क त ब"])
    hits = index.search_many(["किताब", "c", "cafe\u0301"])
    assert [found.indices.tolist() for found in hits] == [[0], [1], [2]]


def test_distances_do_not_depend_on_the_order_of_documents(backend, rng):
    texts = zipf_texts(rng, 60)
    forward, backward = (DocumentIndex(t).search(texts[0], 60) for t in (texts, texts[::-1]))
    assert forward.distances.tolist() == backward.distances.tolist()
    assert forward.distances[0] == 0


def test_a_collection_without_words_gets_advice():
    with pytest.warns(FastnnWarning, match="no document has a word") as caught:
        index = DocumentIndex(["", "?", ""])
    assert caught[0].filename == __file__
    assert len(index.search("pear").indices) == 0


def test_a_word_too_common_for_a_weight_is_still_found(backend):
    index = DocumentIndex(["beef stew", "apple pie", "apple tart"], ["a", "b", "c"])
    hits = index.search_many(["apple", "stew", "zebra", "apple zebra"])
    assert [found.indices.tolist() for found in hits] == [[1, 2], [0], [], [1, 2]]
    assert index.similar(1).indices.tolist() == [2]
    assert index.classify(["apple"]).tolist() == ["b"]
    assert DocumentIndex(["red apple", "pear"]).search("pear").indices.tolist() == [1]


def test_custom_tokenizer(backend):
    def pairs(text):
        words = text.split(" ")
        yield from words
        yield from map(" ".join, zip(words, words[1:], strict=False))  # noqa: RUF007

    index = DocumentIndex(["New York", "new york", "a\0 \ud800", " ", "C++"], tokenizer=pairs)
    hits = index.search_many(["York", "a\0", "a", "\ud800", "", "C++"])
    assert [found.indices.tolist() for found in hits] == [[0], [2], [], [2], [3], [4]]
    assert index.idf("New York") == index.idf("C++") == math.log2(5 / 2)
    assert DocumentIndex(FOUR, tokenizer=lambda text: text.lower().split()).idf("RED") == 1


@pytest.mark.parametrize("form", [tuple, iter, np.array, lambda t: dict(enumerate(t)).values()])
def test_collections_of_any_form(form):
    assert DocumentIndex(form(FOUR), range(4)).classify(form(["sky", "pear"])).tolist() == [2, 1]


def test_pandas_columns_are_taken_by_position():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"text": FOUR, "label": pd.Categorical(list("wxyz"))}, index=[3, 2, 1, 0])
    index = DocumentIndex(table["text"], table["label"])
    assert index.classify(table["text"][:3]).tolist() == ["w", "x", "y"]
    with pytest.raises(TypeError, match="pass the column"):
        DocumentIndex(table)


def test_labels_are_copied():
    labels = np.array([10, 20, 30, 40])
    index = DocumentIndex(FOUR, labels)
    labels[:] = 0
    assert index.__getstate__()["labels"].tolist() == [10, 20, 30, 40]
    assert index.classify(["sky"]).tolist() == [30]


def test_many_threads(backend, rng):
    collection, queries = zipf_texts(rng, 100), zipf_texts(rng, 40)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(DocumentIndex(collection).search, queries))
    assert_same_hits(found, naive_hits(collection, queries, 10, "tfidf", "cosine"))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("red apple", "not a single string"),
        (None, "not NoneType"),
        (b"red apple", "not bytes"),
        ({"red", "apple"}, "not set"),
        ({"name": "red apple"}, "the values"),
        (["a", None], r"texts\[1\] must be a string, not None"),
        (["a", math.nan], r"texts\[1\].*missing"),
        (["a", b"b"], r"texts\[1\].*decode"),
        ([Path("a.txt")], "read the file"),
        ([["red", "apple"]], r"texts\[0\] must be a string.*join"),
    ],
)
def test_bad_texts(texts, message):
    index = DocumentIndex(FOUR, range(4))
    for call in (DocumentIndex, index.search_many, index.classify):
        with pytest.raises(TypeError, match=message):
            call(texts)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda _: DocumentIndex([]), ValueError, "at least one document"),
        (lambda _: DocumentIndex(FOUR, [1, 2]), ValueError, "one label per row"),
        (lambda _: DocumentIndex(FOUR, [1, 2, None, 3]), ValueError, "missing.*row 2"),
        (lambda _: DocumentIndex(FOUR, [1, 2, "a", 3]), ValueError, "mix kinds"),
        (lambda _: DocumentIndex(FOUR, weighting="bm25"), ValueError, "weighting must be"),
        (lambda _: DocumentIndex(FOUR, metric="manhattan"), ValueError, "metric must be"),
        (lambda _: DocumentIndex(FOUR, tokenizer="word"), TypeError, "must be a function"),
        (lambda _: DocumentIndex(FOUR, tokenizer=str.lower), TypeError, "returned 'red apple'"),
        (lambda _: DocumentIndex(FOUR, tokenizer=len), TypeError, "returned 9"),
        (lambda _: DocumentIndex(FOUR, tokenizer=lambda _: [1]), TypeError, "of type int"),
        (lambda index: index.search(["red"]), TypeError, "search_many"),
        (lambda index: index.search(None), TypeError, "text must be a string"),
        (lambda index: index.search(b"red"), TypeError, "decode"),
        (lambda index: index.search("red", 0), ValueError, "k must be at least 1"),
        (lambda index: index.search("red", 2.5), TypeError, "k must be a whole number"),
        (lambda index: index.similar(4), ValueError, "from 0 to 3"),
        (lambda index: index.similar(-1), ValueError, "row must be at least 0"),
        (lambda index: index.classify(["red"]), ValueError, "needs labels"),
        (lambda index: index.idf("red apple"), ValueError, "one word"),
        (lambda index: index.idf(3), TypeError, "word must be a string"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(DocumentIndex(FOUR))


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["我喜欢苹果", "今天天气很好", "他在开车"], "苹果"),
        (["私はりんごが好きです", "今日は晴れ", "車を運転する"], "りんご"),
        (["ฉันชอบแอปเปิ้ล", "วันนี้อากาศดี", "เขาขับรถ"], "แอปเปิ้ล"),
    ],
)
def test_a_word_is_found_in_a_script_without_spaces(backend, texts, query):
    assert DocumentIndex(texts).search(query).indices.tolist() == [0]


def test_one_or_two_han_characters_are_a_word(backend):
    index = DocumentIndex(["北京大学", "上海天气", "我的猫很可爱", "海上日出"])
    assert index.search("上海").indices.tolist() == [1, 3]
    assert index.search("猫").indices.tolist() == [2]
    assert (index.idf("上海"), index.idf("海")) == (1, math.log2(4 / 3))


def test_segmented_chinese_needs_no_tokenizer():
    index = DocumentIndex(["我 喜欢 苹果", "今天 天气 很 好", "他 在 开车"])
    assert index.search("苹果").indices.tolist() == [0]
