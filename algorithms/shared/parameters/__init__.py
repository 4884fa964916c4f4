"""Parameters and parameter sets that mean the same in every tool, with their settings classes.

It imports no other package of `shared`.
"""
