"""Estimates of risk on a lattice of square cells.

It may import `clusters`, `scan`, `smoothing` and the layers that those import.
"""
