"""Arrow values as JSON, in the forms that lakemerge gives them. What JSON lacks is tagged with "$"."""

from uuid import UUID

from pyarrow import types
from pyspark.sql.types import VariantVal


def encode_variant(scalar):
    try:
        return VariantVal(scalar["value"].as_py(), scalar["metadata"].as_py()).toJson()
    except ValueError as error:  # PySpark lacks some of the variant's types. The other rows still count.
        return {"error": str(error)}


def encode(scalar):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if types.is_dictionary(kind):
        return encode(scalar.value)
    if types.is_struct(kind):
        if any(b"variant" in (field.metadata or {}) for field in kind):
            return encode_variant(scalar)
        return {name: encode(field) for name, field in scalar.items()}
    if types.is_map(kind):
        return {"$": "map", "value": [[encode(entry[0]), encode(entry[1])] for entry in scalar.values]}
    if types.is_nested(kind):
        return [encode(item) for item in scalar.values]
    value = scalar.as_py()
    if types.is_int64(kind):
        return {"$": "bigint", "value": str(value)}
    if types.is_floating(kind):
        return {"$": "float", "value": repr(value).replace("inf", "Infinity").replace("nan", "NaN")}
    if types.is_decimal(kind):
        return format(value, "f")
    if types.is_timestamp(kind):
        return value.replace(tzinfo=None).isoformat(timespec="microseconds") + ("Z" if kind.tz else "")
    if types.is_date(kind):
        return value.isoformat()
    if types.is_time(kind):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, bytes):
        return {"$": "bytes", "value": value.hex()}
    if isinstance(value, UUID):
        return str(value)
    return value


def encode_rows(table):
    columns = [[encode(scalar) for scalar in column] for column in table.columns]
    return [dict(zip(table.column_names, row)) for row in zip(*columns)]
