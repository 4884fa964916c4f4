"""Design matrices and maximum likelihood for generalised linear models of counts.

It may import `stats`, `tables`, `geometry` and the top-level modules of `core`.
"""
