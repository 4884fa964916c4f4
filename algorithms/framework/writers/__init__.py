"""Converts the values of a ToolResult to files, renderers, layouts and HTML.

It may import `core`, and all of the framework except `readers` and `runner`.
"""
