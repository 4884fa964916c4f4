"""Keeps small counts from being worked out from what is published.

It may import `clusters`, `scan`, `smoothing` and the layers that those import.
"""
