"""Racing controllers on the same riders: comparisons, baseline tuning, plots and the report."""
