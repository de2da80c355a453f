"""Plans a benchmark from a profile, runs it, and reports on it."""
