"""From neighbours to predictions and scores.

The public calls are in `predict`, `validator` and `tuning`. Each checks its data and makes a
`model.Model` of its options. `answers` is the one way from there to predictions, for the command
and the Dask calls too: the model scales the rows (`scaling`) and searches them, and `voting`, which
the estimators share, counts the neighbours. `classes` weighs the classes, and checks that labels
are classes.

In cross-validation, `folds` and `splits` say which rows are held out, `held_out` finds all their
neighbours in one search where it can (`rescaled_folds` does so even when each fold has its own
scaling), and `scoring` scores every fold at once.

`auto` is the model that tunes itself. `loops` has its inner loops.
"""
