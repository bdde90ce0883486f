import pytest

from tests.support.site import Site


@pytest.fixture(autouse=True)
def data_dir(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    return tmp_path


@pytest.fixture
def site():
    with Site() as running:
        yield running
