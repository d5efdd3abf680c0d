"""The search on Dask arrays: `calls` checks, `blocks` cuts, `graph` arranges the `tasks`."""
