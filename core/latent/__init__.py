"""Approximate Bayesian inference for latent Gaussian models of counts.

It may import `glm`, `cases`, `neighbours` and the layers that those import.
"""
