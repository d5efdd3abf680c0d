"""The implementations of the contract.

`native` drives the compiled core, `numpy` needs no compiler, and `registry` chooses between them.
"""
