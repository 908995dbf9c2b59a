"""Remaking the files that Hoistway ships: policies, weights and notebooks."""
