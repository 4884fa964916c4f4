"""Spatial and space-time scan statistics.

It may import `rates`, `latent` and the layers that those import.
"""
