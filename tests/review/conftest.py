import pytest

from tests.support.reviews import made_up_case, record_of


@pytest.fixture(scope="module")
def case(model):
    return made_up_case(model)


@pytest.fixture
def record(case, profile):
    return record_of(case, profile)
