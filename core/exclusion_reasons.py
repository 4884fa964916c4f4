"""Message templates for an excluded row that several modules create or compare."""

CASES_UNKNOWN = "Cases unknown"
SUPPRESSED = "Cases suppressed"
POPULATION_UNKNOWN = "Population unknown"
