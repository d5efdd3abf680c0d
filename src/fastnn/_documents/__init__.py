"""Nearest neighbours among texts."""

from fastnn._documents.index import DocumentIndex

__all__ = ["DocumentIndex"]
