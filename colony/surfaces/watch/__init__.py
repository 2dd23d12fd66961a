"""`colony watch`: a colony in the terminal, while it runs or afterwards."""
