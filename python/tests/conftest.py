import pytest

import lakemerge


@pytest.fixture(scope="session")
def lake():
    with lakemerge.connect() as shared:
        yield shared


@pytest.fixture(params=["iceberg", "delta"])
def table_format(request):
    return request.param


@pytest.fixture
def orders(lake, tmp_path):
    rows = [{"id": number, "status": "new", "n": 0} for number in (1, 2, 3)]
    schema = "id BIGINT PRIMARY KEY, status VARCHAR, n INT"
    return lake.create_table(tmp_path / "orders", format="iceberg", schema=schema, from_=rows)
