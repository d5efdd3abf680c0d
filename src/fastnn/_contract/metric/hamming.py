"""Hamming distance: backends count the features that differ, and users see their share."""

import numpy as np

from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows


class HammingSearcher:
    """Different counts have different shares, so dividing changes no order and no tie."""

    def __init__(self, rows: Rows | Csr, setup: Setup) -> None:
        self._counting = setup.backend.searcher(rows, setup)
        self._width = rows.shape[1]

    def search(self, request: Request[Result]) -> Result:
        if request.thresholds is not None:
            shares = request.thresholds.clip(-1, 1)
            # The largest count whose share is within the threshold is this one or the one below.
            counts = np.rint(shares * self._width)
            counts -= counts / self._width > shares
            request = request.asking(request.collector, counts)
        found = self._counting.search(request)
        keys = request.collector.entries(found)[0]
        keys /= self._width
        return found
