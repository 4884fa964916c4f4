"""Distributions, count validation, sampling and Monte Carlo inference.

It may import only the top-level modules of `core`.
"""
