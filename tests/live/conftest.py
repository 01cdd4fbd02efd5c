import pytest

from tests.support.product import STACKS, installation


@pytest.fixture(params=STACKS)
def product(request, tmp_path):
    """An installation of each stack, not yet started."""
    with installation(tmp_path, request.param) as product:
        yield product


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """An embedded installation that is up, and that the module's tests share."""
    with installation(tmp_path_factory.mktemp("product")) as product:
        product.up()
        yield product
