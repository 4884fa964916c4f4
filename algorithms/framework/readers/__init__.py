"""Converts QGIS layers and files to arrays.

It may import `core`, and all of the framework except `writers` and `runner`.
"""
