"""The part of Colony that runs on a Dask worker."""
