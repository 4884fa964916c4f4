"""Spatial regression of a continuous outcome."""
