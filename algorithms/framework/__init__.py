"""The infrastructure of every tool. It contains no statistics and no tool-specific code.

It imports from `core`, never from `shared` or a toolbox group.
"""
