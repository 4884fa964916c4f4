"""The toolbox groups. QGIS sorts them by title, so each title starts with its position in the workflow."""

from typing import NamedTuple


class Group(NamedTuple):
    group_id: str
    title: str


START = Group("start", "1. Start here")
PREPARE = Group("prepare", "2. Prepare data")
RATES = Group("rates", "3. Rates and tests")
SMOOTHING = Group("smoothing", "4. Smoothing")
CLUSTERS = Group("clusters", "5. Clusters")
REGRESSION = Group("regression", "6. Regression")
SURFACES = Group("surfaces", "7. Risk surfaces")
PUBLISH = Group("publish", "8. Publish")
# Separate from START, because tools are sorted by title too and Make a Disease Map must come first.
EXAMPLES = Group("examples", "9. Examples")
