"""Data set locations, output destinations, and the transaction that replaces files.

Of the framework, it may import `definitions` and the top-level modules.
"""
