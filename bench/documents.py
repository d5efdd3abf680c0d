"""DocumentIndex against TfidfVectorizer and sparse_dot_topn, on 20 Newsgroups.

`python -m bench.documents` prints the 5-NN accuracies.
"""

from bench.data import newsgroups
from bench.timing import THREADS, Comparison, best_time, in_own_process, markdown, sized, table

K = 10


def corpus():
    return [texts[: sized(len(texts))] for texts, _ in map(newsgroups, ("train", "test"))]


def fastnn_seconds():
    from fastnn import DocumentIndex

    train, test = corpus()
    whole = best_time(lambda: DocumentIndex(train).search_many(test, K))
    # No public call takes queries that are already vectors.
    index = DocumentIndex(train)
    queries = index._vectors(test)
    return whole, best_time(lambda: index._index.nearest(queries, K))


def peer_seconds():
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    train, test = corpus()

    def vectors():
        vectorizer = TfidfVectorizer(dtype=np.float32)
        postings = vectorizer.fit_transform(train).T.tocsr()
        return vectorizer.transform(test), postings

    def search(queries, postings):
        return sp_matmul_topn(queries, postings, top_n=K, sort=True, n_threads=THREADS)

    whole = best_time(lambda: search(*vectors()))
    ready = vectors()
    return whole, best_time(lambda: search(*ready))


def measure() -> list[Comparison]:
    whole, search = in_own_process(fastnn_seconds)
    peer_whole, peer_search = in_own_process(peer_seconds)
    both = "TfidfVectorizer + sparse_dot_topn"
    return [
        Comparison("20 Newsgroups, raw text to results", both, peer_whole, whole),
        Comparison("20 Newsgroups, search alone", "sparse_dot_topn", peer_search, search),
    ]


def tables():
    yield "documents", table(measure())


def accuracies():
    from fastnn import DocumentIndex

    train, (texts, labels) = newsgroups("train"), newsgroups("test")
    rows = []
    for metric in ("cosine", "euclidean"):
        predicted = DocumentIndex(*train, metric=metric).classify(texts, k=5)
        rows.append([metric, f"{(predicted == labels).mean():.1%}"])
    return markdown(["Metric", "5-NN accuracy"], rows)


if __name__ == "__main__":
    print(accuracies())
