"""Runs jobs on other machines, through Dask."""
