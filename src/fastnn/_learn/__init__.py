"""From neighbours to predictions and scores.

The public calls are in `predict`, `validator` and `tuning`. Each checks its data and makes a
`model.Model` of its options. The model scales the rows (`scaling`) and searches them, and the
neighbours come back up to `voting`, which the estimators and the Dask calls use too. `classes`
weighs the classes, and warns of labels that are none.

In cross-validation, `folds` and `splits` say which rows are held out, `held_out` finds all their
neighbours in one search where it can, and `scoring` scores every fold at once.
"""
