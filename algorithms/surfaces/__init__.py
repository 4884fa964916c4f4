"""Toolbox group: Risk surfaces.

It may import `core`, `framework` and `shared`, but no other group.
"""
