"""The constants of the cost model, in cycles of one core unless their names say otherwise.

They choose between engines and never affect an answer. The speed of each inner loop is not here but
beside its kernel, in csrc/isa/. `python3 run.py bench costs` times each engine and refits these.
"""

# Converting a row to float64
READ_ROW = 10.0
READ_FEATURE = 0.25
DIVIDE_FEATURE = 1.2  # by the row's norm

# The exact scan
EXACT_ROW = 0.5
EXACT_LONE_ROW = 8.0  # when there are too few queries to fill a vector
EXACT_LONE_FACTOR = 1.5
EXACT_INSERTION = 70.0  # into a list of the nearest
EXACT_LISTED_ROW = 10.0  # within a radius
MINKOWSKI_FACTOR = 4.0

# The kd-tree
TREE_QUERY = 200.0
TREE_VISIT = 9.0
TREE_MEASURING_FACTOR = 1.9  # relative to the exact scan
TREE_INSERTION = 20.0
TREE_BUILD = 20_000.0
TREE_BUILD_ROW = 40.0  # at each level
TREE_BUILD_FEATURE = 3.0

# Screens
SCREEN_BUILD = 50_000.0
SCREEN_FIT_FEATURE = 300.0
SCREEN_PACK_ROW = 60.0
SCREEN_PACK_FEATURE = 1.5
SCREEN_EXTENT_FACTOR = 1.5  # for a grid that must first find the farthest value
SCREEN_QUERY = 1500.0
SCREEN_QUERY_FEATURE = 4.0
SCREEN_NEIGHBOUR = 200.0
SCREEN_GUESSED_ROW = 120.0  # a candidate that takes part in raising the cutoff
SCREEN_PAIR_IN_WORDS = 1.2  # the bias and the comparison
SCREEN_LONE_FACTOR = 1.5  # when there are too few queries to fill a tile
SCREEN_BYTES_PER_CYCLE = 16.0  # from memory
MATRIX_PAIR = 0.5
CANDIDATE = 80.0
CANDIDATE_FEATURE = 0.9
CANDIDATES_PER_LISTED_ROW = 1.3
SYMMETRIC_PAIR = 0.08  # beyond half of a plain pair
SYMMETRIC_QUERY = 3000.0
SYMMETRIC_NEIGHBOUR = 750.0
PACKING_IN_QUERIES = 80.0  # packing a row costs as much as scoring it for this many queries
READING_IN_QUERIES = 4.0  # the same for reading a row from memory

# Short scans
SHORT_QUERY = 400.0
SHORT_NEIGHBOUR = 60.0
SHORT_ROW = 0.3  # storing its score, and reading that twice
SHORT_BYTES_PER_CYCLE = 32.0  # from the L2 cache
SHORT_UNCACHED_BYTES_PER_CYCLE = 8.0
SHORT_CANDIDATE_FACTOR = 0.6  # all the rows are in the cache

# Sparse rows
SPARSE_KEY_ENTRY = 5.0
SWEEP_ENTRY = 2.0
SWEEP_COLUMN_ROW = 0.25
SWEEP_ROW = 3.0

# Cells
CELLS_BUILD = 300_000.0
CELLS_TRAINING_ROWS = 60.0  # assignments per cell, in k-means
CELLS_ASSIGNED_PAIR = 0.45
CELLS_SCAN_FACTOR = 1.35  # relative to a plain scan, when few cells are scanned
CELLS_FULL_SCAN_SAVING = 0.3  # subtracted from that factor when all cells are scanned
CELLS_IDLE_QUERIES = 2.0  # in a part-filled tile
CELLS_BOUND = 3.0
CELLS_VISIT = 60.0
CELLS_OWN_ROW = 4.0  # a query's first cell has no cutoff yet
CELLS_CANDIDATE_FACTOR = 0.6  # a task's queries share rows, in the cache
CLUSTERS_MIN_QUERY = 40_000.0  # below which finding clusters costs more than it saves

# Heads
AXES_FEATURE = 60_000.0
RESCORED_ROW = 40.0
RESCORING_FACTOR = 2.5  # relative to the tile

# Looking at a sample
SAMPLE = 4_000_000.0
SAMPLE_FEATURE = 10_240.0
TRIAL_TREE = 60_000.0
TRIAL_TREE_ROW = 100.0
TRIAL_TREE_FEATURE = 8.0

# Proving the winner of a vote
VOTE_QUERY = 4000.0
VOTE_SCAN_FACTOR = 2.5  # scans of as many rows as the smaller classes have
VOTE_UNDECIDED_FACTOR = 2.0  # full searches, per share of those classes
