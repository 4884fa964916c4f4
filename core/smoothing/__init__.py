"""Empirical Bayes and fully Bayesian shrinkage estimators of relative risk.

It may import `rates`, `latent` and the layers that those import.
"""
