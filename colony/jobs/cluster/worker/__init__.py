"""What runs inside a `dask worker` process."""
