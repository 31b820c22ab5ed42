"""Measuring predictions against outcomes and baselines."""
