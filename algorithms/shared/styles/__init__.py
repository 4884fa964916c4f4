"""Breaks, colours and legend labels.

It imports no other package of `shared`.
"""
