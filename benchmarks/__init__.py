"""The measurements of docs/results. Run a file as `python -m benchmarks.ROOM.NAME`."""
