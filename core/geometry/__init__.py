"""Points, polygons and lattices as arrays, and distances between points.

It may import only the top-level modules of `core`.
"""
