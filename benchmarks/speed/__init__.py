"""The benchmarks of `make benchmark`. Each yields rows of one results table."""
