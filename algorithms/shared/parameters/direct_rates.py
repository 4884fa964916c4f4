"""The parameters of Directly Standardised Rates whose options the map report prints."""

from ...framework.definitions.parameters import EnumParameter

STANDARD = EnumParameter(
    "STANDARD",
    "Standard population",
    "The study population standardises for all the strata; the four bundled standards for age alone.",
    ("The study population", "US 2000", "WHO World 2000-2025", "European 2013", "Segi World 1960", "My own table"),
)
LIMITS = EnumParameter(
    "LIMITS",
    "Confidence limits",
    "Fay-Feuer is the most cautious. US cancer registries use Tiwari's, and England uses Dobson's.",
    ("Fay-Feuer", "Tiwari", "Dobson"),
    advanced=True,
)
