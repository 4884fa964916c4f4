"""The neighbour graph, its construction from polygons, distances or GAL files, and merging of areas.

It may import `stats`, `tables`, `geometry` and the top-level modules of `core`.
"""
