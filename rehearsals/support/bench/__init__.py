"""The sections of the benchmark, and its instruments. It reads /proc, so it needs Linux."""
