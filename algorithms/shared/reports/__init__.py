"""Plots, tables and sentences that several reports use.

It may import all of `shared`.
"""
