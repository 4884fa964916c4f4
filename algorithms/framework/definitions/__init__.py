"""Declarations of parameters, outputs, columns and toolbox groups.

Of the framework, it may import only the top-level modules.
"""
