"""Toolbox group: Prepare data.

It may import `core`, `framework` and `shared`, but no other group.
"""
