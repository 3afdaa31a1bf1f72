"""Speed and quality beside the peers: ``python -m benchmarks``."""
