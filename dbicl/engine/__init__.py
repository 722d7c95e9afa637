"""Partitions, maps and tree reductions on threads or on a Dask cluster."""
