"""The Disease Map Report: one HTML page with findings, maps, plots, tables and the method."""
