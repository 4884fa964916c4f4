"""Lists with a row for each case: their places, dates and ages, and the tally by area.

It may import `stats`, `tables`, `geometry` and the top-level modules of `core`.
"""
