"""Toolbox group: Start here.

It may import `core`, `framework` and `shared`, but no other group.
"""
