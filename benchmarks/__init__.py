"""The speed measurements of docs/speed.md. Run `python -m benchmarks --help`."""
