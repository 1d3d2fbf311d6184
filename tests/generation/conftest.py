import pytest

from support.raw_footage import write_sources


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("raw"))
