"""The QGIS side: a directory for each toolbox group, a module for each tool, and no statistics."""
