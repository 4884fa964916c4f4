"""Disclosure control, from AreaData to PublicAreaData.

It may import all of `shared` except `reports`.
"""
