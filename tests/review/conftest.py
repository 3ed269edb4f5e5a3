import pytest

from tests.support.reviews import dossier_of, made_up_case


@pytest.fixture(scope="module")
def case(model):
    return made_up_case(model)


@pytest.fixture
def record(case, profile):
    return dossier_of(case, profile)
