"""Regression of counts and of continuous outcomes on covariates.

It may import `clusters`, `scan`, `smoothing` and the layers that those import.
"""
