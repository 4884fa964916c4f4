"""Toolbox group: Rates and tests.

It may import `core`, `framework` and `shared`, but no other group.
"""
