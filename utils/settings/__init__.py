"""Settings as frozen dataclasses: their checks, their flags and their seeds."""
