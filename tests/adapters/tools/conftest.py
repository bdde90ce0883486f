import pytest

from tests.support.site import Site


@pytest.fixture
def site():
    with Site() as running:
        yield running


@pytest.fixture
def data_dir(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    return tmp_path
