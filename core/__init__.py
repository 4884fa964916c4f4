"""The statistics: arrays in, small frozen results out. Nothing here imports QGIS."""
