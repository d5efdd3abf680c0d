"""A table of places as the haversine metric takes it: latitude, then longitude, in radians."""

import dataclasses
from argparse import Namespace

import numpy as np

from fastnn._cli.output import note
from fastnn._contract.metric import as_metric
from fastnn._inputs.places import has_longitude_first
from fastnn._tables.table import Table

_MAX_DEGREES = np.array([90.0, 360.0])
_ROUNDING = 1.001  # a file may have pi / 2 as 1.571


def with_places(table: Table, path: str, options: Namespace) -> Table:
    """`table` unchanged, unless the metric reads places."""
    if not as_metric(options.metric).reads_places:
        if options.degrees:
            raise ValueError("--degrees is for --metric haversine; add that, or omit --degrees")
        return table
    features, names = table.features, table.names
    if len(names) != 2:
        raise ValueError(
            f"--metric haversine needs 2 features, latitude and longitude, but {path} has "
            f"{len(names)}; leave the others out with --drop"
        )
    if has_longitude_first(names):
        features, names = features[:, ::-1].copy(), names[::-1]
    largest = np.abs(features).max(axis=0)
    limits = _MAX_DEGREES if options.degrees else np.radians(_MAX_DEGREES) * _ROUNDING
    for column in np.flatnonzero(largest > limits):
        role = ("latitude", "longitude")[column]
        fix = "if they are degrees, pass --degrees"
        if options.degrees:
            fix = "correct it, or name the columns lat and lon if they are in the other order"
        raise ValueError(
            f"{path} has a {role} of magnitude {largest[column]:g} in {names[column]}, which is "
            f"out of range in {'degrees' if options.degrees else 'radians'}; {fix}"
        )
    if names != table.names:
        note(f"{path}: {names[0]} is taken as the latitude, and {names[1]} as the longitude")
    features = np.radians(features) if options.degrees else features
    return dataclasses.replace(table, features=features, names=names)
