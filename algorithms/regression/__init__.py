"""Toolbox group: Regression."""
