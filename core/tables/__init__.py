"""Numbers and codes as people write them.

It may import only the top-level modules of `core`.
"""
