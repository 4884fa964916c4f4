"""Registers the checkout as a package, and defines the shared fixtures."""

import sys

import pytest
from hypothesis import settings

from checkout import register_package, start_qgis

# No plotting library is in every QGIS package. None in sys.modules makes an import fail.
sys.modules.update(dict.fromkeys(["plotly", "matplotlib"]))
register_package()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def sample_parameters():
    """For each tool, parameters that run it on the sample."""
    from toolbox import build_sample_parameters

    return build_sample_parameters()


@pytest.fixture
def project():
    """Real QGIS, with an empty project."""
    start_qgis()
    from qgis.core import QgsProject

    yield QgsProject.instance()
    QgsProject.instance().clear()
