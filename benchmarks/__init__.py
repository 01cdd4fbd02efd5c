"""Benchmarks that run against real servers. docs/performance.md has their commands and results."""
