"""Toolbox group: Publish."""
