"""The options that the prediction calls share, and the search that they describe."""

from typing import Any, NamedTuple

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import one_of
from fastnn._base.slicing import slices
from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Nearest
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric, as_metric
from fastnn._contract.results import NeighborLists
from fastnn._inputs.columns import column_names
from fastnn._inputs.encoding import Encoding, encode_training
from fastnn._inputs.features import LazyRows, Matrix, as_training
from fastnn._inputs.places import check_place_names
from fastnn._learn.classes import ClassWeight, as_class_weight
from fastnn._learn.scaling import standardised
from fastnn._learn.voting import WEIGHTS, weights_of
from fastnn._search.checks import check_options, check_rows
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances

_EUCLIDEAN = as_metric("euclidean")


class Model(NamedTuple):
    """Everything but k, of which one search can serve many values."""

    metric: Metric
    weights: str
    class_weight: ClassWeight
    scale: bool
    threads: int | None
    progress: bool = False

    def nearest(
        self,
        training: Matrix,
        test: Matrix | None,
        k: int,
        skip: Ints | None = None,
        classes: Ints | None = None,
    ) -> NeighborLists:
        """With `test` None, the training rows are the queries, and each pair is measured once.

        With the rows' `classes`, the lists are good only for a vote with uniform weights.
        """
        if self.scale:
            assert test is not None  # rows that are held out must play no part in the scaling
            training, test = standardised(training, test, self.metric, self.threads)
        index = ExactIndex(
            training, self.metric, name="training", threads=self.threads, reused=self.progress
        )
        queries = index.rows if test is None else test
        return index.collect(
            queries, Nearest(k), name="test", skip=skip, classes=classes, progress=self.progress
        )

    def weights_of(self, lists: NeighborLists) -> Floats | None:
        """Overwrites the keys of `lists`."""
        if self.weights == "uniform" and not self.metric.allows_nan:
            return None
        return weights_of(as_distances(self.metric, lists.keys), self.weights)

    def encoded(self, features: Any, name: str) -> tuple[Any, Encoding | None]:
        """Training rows with their text and dates encoded as the metric needs."""
        metric = self.metric
        if metric.reads_places:
            check_place_names(column_names(features), name)
        return encode_training(features, name, metric.allows_nan, not metric.counts_differences)

    def checked_rows(self, features: Any, name: str) -> Matrix:
        """`checked_features`, with text and dates encoded."""
        return checked_features(self.encoded(features, name)[0], name, self.metric)


def as_model(
    metric: str = "euclidean",
    p: float = 2,
    weights: str = "uniform",
    class_weight: Any = None,
    scale: bool = False,
    threads: int | None = None,
) -> Model:
    checked = as_metric(metric, p)
    if scale and checked.reads_places:
        raise ValueError("scale=True would move the places that metric='haversine' reads; omit it")
    checked.check_weights(one_of(weights, "weights", WEIGHTS))
    return Model(checked, weights, as_class_weight(class_weight), scale, threads)


def checked_features(features: Any, name: str, metric: Metric = _EUCLIDEAN) -> Matrix:
    """Checked before any shuffle, so that an error names the row as the caller knows it."""
    rows = as_training(features, name, metric)
    check_options(metric, "auto", rows.shape[1], isinstance(rows, Csr), name)
    if isinstance(rows, LazyRows):
        for part in slices(len(rows), 2**16):
            check_rows(rows[part], metric, name, current_backend(), 1, part.start)
    else:
        check_rows(rows, metric, name, current_backend(), 1)
    return rows
