"""Immutable values that pass between readers, tools and writers.

Of the framework, it may import `definitions` and the top-level modules.
"""
