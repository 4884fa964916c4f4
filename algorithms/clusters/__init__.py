"""Toolbox group: Clusters.

It may import `core`, `framework` and `shared`, but no other group.
"""
