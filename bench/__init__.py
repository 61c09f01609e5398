"""livemv's benchmarks. Each figure is a ratio of two sides that take turns in one run."""
