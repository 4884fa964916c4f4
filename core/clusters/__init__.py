"""Tests of spatial autocorrelation, spatial clustering and space-time interaction.

It may import `rates`, `latent` and the layers that those import.
"""
