"""The models of the regression tools, as indices into the options of FAMILY and MODEL."""

from enum import IntEnum


class CountFamily(IntEnum):
    NEGATIVE_BINOMIAL, POISSON, BINOMIAL = range(3)


class SpatialModel(IntEnum):
    AUTOMATIC, LEAST_SQUARES, LAG, ERROR, DURBIN, DURBIN_ERROR, CAR, MOVING_AVERAGE, GWR = range(9)
