"""The value of a point parameter."""

from contextlib import suppress
from dataclasses import dataclass

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsCsException, QgsGeometry, QgsPointXY

from ....core.messages import DataError, ParameterLabel
from ..data.table import Table
from ..geometry import exceeds_coordinate_range


@dataclass(frozen=True, kw_only=True)
class MapPoint:
    parameter_name: str
    name: str
    """The point as text, for the layer history."""
    point: QgsPointXY
    crs: QgsCoordinateReferenceSystem | None

    def transform_to(self, table: Table) -> QgsPointXY:
        """A point that names no CRS is assumed to be in that of `table`."""
        with suppress(QgsCsException):
            if not exceeds_coordinate_range(QgsGeometry.fromPointXY(self.point)):
                crs = table.crs if self.crs is None else self.crs
                return QgsCoordinateTransform(crs, table.crs, table.transform_context).transform(self.point)
        raise DataError(
            "{parameter} is '{value}', which cannot be transformed to the layer's CRS. Enter x before y, and "
            "check its CRS.",
            parameter=ParameterLabel(self.parameter_name),
            value=self.name,
        )
