"""From checked arguments to a backend and back.

`index` holds the public calls. They, and every layer above, search through a `Searchable`
(searchable.py), which checks the queries (`checks`), turns radii into thresholds (`radius`) and
builds the `Request`. There are two kinds:

- An `ExactIndex` (exact_index.py) holds one matrix, in the form that is best to search (`forms`).
- A `Snapshot` (snapshot.py) holds the rows of an `Index` as a few segments, each an `ExactIndex`.
  Adding rows (`stacking`) or removing them (`row_numbers`) makes a new snapshot. `stored` turns one
  into a pickle's state, or into the contents of an `index_file`, and back.

`spanning_tree` (with `forest` and `separation`) and `density` (DBSCAN) are built on repeated
searches of an `ExactIndex`, through `subsets`.
"""
