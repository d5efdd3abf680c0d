"""Hamming distance: backends count the features that differ, and users see their share."""

import dataclasses

import numpy as np

from fastnn._contract.backend import Searcher
from fastnn._contract.collector import Result
from fastnn._contract.request import Request


class HammingSearcher:
    """Different counts have different shares, so dividing changes no order and no tie."""

    def __init__(self, counting: Searcher, width: int) -> None:
        self._counting = counting
        self._width = width

    def search(self, request: Request[Result]) -> Result:
        if request.thresholds is not None:
            shares = request.thresholds.clip(-1, 1)
            # The largest count whose share is within the threshold is this one or the one below.
            counts = np.rint(shares * self._width)
            counts -= counts / self._width > shares
            request = dataclasses.replace(request, thresholds=counts)
        found = self._counting.search(request)
        keys = request.collector.entries(found)[0]
        keys /= self._width
        return found
