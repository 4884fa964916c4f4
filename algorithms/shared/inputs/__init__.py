"""Reads and validates counts, covariates, dates, boundaries and neighbours.

Of `shared`, it may import `parameters`, `styles` and `analyses`.
"""
