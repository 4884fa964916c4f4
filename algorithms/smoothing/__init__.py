"""Toolbox group: Smoothing.

It may import `core`, `framework` and `shared`, but no other group.
"""
