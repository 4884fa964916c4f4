"""Analyses from AreaData to AreaData.

They import nothing that loads QGIS, and none of `inputs`, `disclosure` and `reports`.
"""
