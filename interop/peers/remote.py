"""PyIceberg through a catalog, both Python peers on S3, and botocore's signature. Each returns an Arrow table."""

import pyarrow
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog import load_catalog

ROWS = pyarrow.schema([("id", pyarrow.int64()), ("name", pyarrow.string())])
NOTHING = pyarrow.table({})


def pyiceberg_catalog(catalog, properties, table, action, rows=()):
    opened = load_catalog(catalog, **properties)
    data = pyarrow.Table.from_pylist(list(rows), ROWS)
    if action == "read":
        return opened.load_table(table).scan().to_arrow()
    if action == "list":
        return pyarrow.table({"name": [".".join(name) for name in opened.list_tables(table)]})
    if action == "create":
        opened.create_namespace_if_not_exists(table.rpartition(".")[0])
        opened.create_table(table, ROWS)
    opened.load_table(table).append(data)
    return NOTHING


def read_with_delta_rs_plainly(location):
    return DeltaTable(location).to_pyarrow_table()


def write_floats_with_delta_rs(location, texts):
    write_deltalake(location, pyarrow.table({"x": [float(text) for text in texts]}))
    return NOTHING


def append_with_delta_rs(location, storage_options, rows):
    write_deltalake(location, pyarrow.Table.from_pylist(rows, ROWS), mode="append", storage_options=storage_options)
    return NOTHING


def sign(method, url, headers, body, keys, service, region):
    """The signature that AWS would expect. `headers` are the signed ones, the date among them."""
    request = AWSRequest(method, url, headers, body.encode())
    request.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials(keys["accessKeyId"], keys["secretAccessKey"]), service, region)
    text = auth.string_to_sign(request, auth.canonical_request(request))
    return pyarrow.table({"signature": [auth.signature(text, request)]})
