"""Runs jobs on Dask workers. The workers' side is in `worker`; all else is the coordinator's."""
