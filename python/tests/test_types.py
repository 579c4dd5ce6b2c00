"""Every type, through each library's frames, and as a value."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest

import lakemerge

ID = "00112233-4455-6677-8899-aabbccddeeff"
NANOS = pandas.Timestamp("2026-01-02 03:04:05.123456789")
# By column: its type in the table and in Arrow, and some values.
BOTH = {
    "flag": ("BOOLEAN", pa.bool_(), [True, False]),
    "int": ("INTEGER", pa.int32(), [-(2**31), 2**31 - 1]),
    "long": ("BIGINT", pa.int64(), [-(2**63), 2**63 - 1]),
    "float": ("FLOAT", pa.float32(), [1.5, float("-inf")]),
    "double": ("DOUBLE", pa.float64(), [5e-324, 1.7976931348623157e308]),
    "tiny": ("DECIMAL(4,2)", pa.decimal128(4, 2), [Decimal("-99.99"), Decimal("0.01")]),
    "price": ("DECIMAL(18,2)", pa.decimal128(18, 2), [Decimal("-9999999999999999.99"), Decimal("0.10")]),
    "wide": ("DECIMAL(38,10)", pa.decimal128(38, 10), [Decimal(f"-{'9' * 28}.{'9' * 10}"), Decimal("1e-10")]),
    "text": ("VARCHAR", pa.string(), ["", "\ufeffa long text, with é, 😀 and \0"]),
    "bytes": ("BLOB", pa.binary(), [b"", bytes(range(256))]),
    "day": ("DATE", pa.date32(), [date(1, 1, 1), date(9999, 12, 31)]),
    "local": (
        "TIMESTAMP",
        pa.timestamp("us"),
        [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 1, 1)],
    ),
    "instant": (
        "TIMESTAMPTZ",
        pa.timestamp("us", "UTC"),
        [datetime(1900, 1, 1, tzinfo=UTC), datetime(2026, 3, 29, 1, tzinfo=UTC)],
    ),
    "variant": ("VARIANT", pa.string(), ['{"a":[1,null]}', "null"]),
    "list": ("BIGINT[][]", pa.list_(pa.list_(pa.int64())), [[[1, None], [], None], []]),
    "struct": (
        "STRUCT(a VARCHAR, b INT[])",
        pa.struct({"a": pa.string(), "b": pa.list_(pa.int32())}),
        [{"a": "x", "b": [1]}, {"a": None, "b": None}],
    ),
    "map": ("MAP(VARCHAR, INT)", pa.map_(pa.string(), pa.int32()), [[("a", 1), ("b", None)], []]),
}
OWN = {
    "iceberg": {
        "uuid": ("UUID", pa.string(), [ID, ID.replace("00", "ff")]),
        "time": ("TIME", pa.time64("us"), [time(0), time(23, 59, 59, 999999)]),
        "nanos": ("TIMESTAMP_NS", pa.timestamp("ns"), [NANOS, pandas.Timestamp(-1)]),
        "zoned_nanos": ("TIMESTAMPTZ_NS", pa.timestamp("ns", "UTC"), [NANOS.tz_localize("UTC")] * 2),
        "fixed": ("FIXED(2)", pa.binary(), [b"ab", b"\0\xff"]),
    },
    "delta": {
        "byte": ("TINYINT", pa.int8(), [-128, 127]),
        "short": ("SMALLINT", pa.int16(), [-(2**15), 2**15 - 1]),
    },
}
LIBRARIES = {
    "pyarrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(types_mapper=pandas.ArrowDtype),
    "polars": polars.from_arrow,
    "polars' own stream": lambda table: pa.RecordBatchReader.from_stream(polars.from_arrow(table)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_type_comes_back_as_it_went(lake, tmp_path, table_format, library):
    columns = {"id": ("INT", pa.int32(), [0, 1]), **BOTH, **OWN[table_format]}
    arrays = {
        name: pa.array([*values, 2 if name == "id" else None], kind)
        for name, (_, kind, values) in columns.items()
    }
    rows, as_frame = pa.table(arrays), LIBRARIES[library]
    schema = ", ".join(f'"{name}" {own[0]}' for name, own in columns.items())
    table = lake.create_table(tmp_path / "t", format=table_format, schema=schema, from_=as_frame(rows))
    assert table.scan().sort_by("id").equals(rows)
    assert table.upsert(as_frame(table.scan()), key=["id"]).updated == 3
    assert table.scan().sort_by("id").equals(rows)
    assert table.scan(where="false").schema == rows.schema


def test_pandas_with_its_own_types(lake, tmp_path):
    frame = pandas.DataFrame(
        {
            "id": numpy.array([1, 2, 3], "uint8"),
            "score": [0.5, numpy.nan, 1.0],
            "count": pandas.array([2**60 + 1, None, 0], "Int64"),
            "kind": pandas.Categorical(["b", None, "a"]),
            "at": pandas.to_datetime(["2026-01-01 10:00", None, "2026-07-01 10:00"]).tz_localize(
                "Europe/Berlin"
            ),
            "nothing": None,
        }
    )
    table = lake.create_table(tmp_path / "t", format="delta", from_=frame[frame["id"] != 3])
    assert table.scan().sort_by("id").to_pydict() == {
        "id": [1, 2],
        "score": [0.5, None],
        "count": [2**60 + 1, None],
        "kind": ["b", None],
        "at": [datetime(2026, 1, 1, 9, tzinfo=UTC), None],
        "nothing": [None, None],
    }
    assert table.upsert(frame.set_index("id"), key=["id"]).inserted == 1
    with pytest.raises(lakemerge.InvalidInputError, match="column mixed"):
        table.append(pandas.DataFrame({"mixed": [1, "a"]}))


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (polars.DataFrame({"c": [UUID(ID)]}), "column c holds Python objects"),
        (pandas.DataFrame({"c": pandas.period_range("2024-01", periods=2, freq="M")}), "pandas.period"),
        *(
            (pandas.DataFrame({"c": pandas.Series(values, dtype=object)}), words)
            for values, words in [
                ([date(2020, 1, 1), datetime(2020, 1, 2, 13, 30)], "column c are of different kinds"),
                ([date(2020, 1, 1), 45000], "45000 would become"),
                ([NANOS], "would become"),
                ([[{"x": 1}], [{"y": 2}]], "would become"),
                ([time(12, tzinfo=UTC)], "would become"),
                ([2**70], "no table of Arrow"),
            ]
        ),
    ],
)
def test_values_that_would_be_bent_are_refused(lake, frame, words):
    with pytest.raises(lakemerge.InvalidInputError, match=words):
        lake.query("FROM f", tables={"f": frame})


def test_objects_of_one_kind_and_indexes(lake):
    columns = {
        "id": [1, 2],
        "day": [date(2020, 1, 1), numpy.nan],
        "at": [{"x": [datetime(2020, 1, 1, 1)], "y": numpy.nan}, None],
    }
    frame = pandas.DataFrame(columns).set_index("id", drop=False).set_index(pandas.Index([5, 6]), append=True)
    assert lake.query("FROM f", tables={"f": frame}).to_pydict() == {
        "id": [1, 2],
        "day": [date(2020, 1, 1), None],
        "at": [{"x": [datetime(2020, 1, 1, 1)], "y": None}, None],
    }


def test_nan_in_a_row_is_null_as_in_its_frame(orders):
    orders.overwrite(
        pandas.DataFrame({"id": [1, 2], "status": ["a", None], "n": [None, 1]}).to_dict("records")
    )
    assert orders.scan().sort_by("id").to_pydict() == {"id": [1, 2], "status": ["a", None], "n": [None, 1]}


def test_arrow_types_that_no_table_has(lake):
    texts = ["short", None, "a text that is longer than twelve bytes"]
    given = {
        "view": (pa.array(texts, pa.string_view()), texts),
        "large": (
            pa.array([[text] for text in texts], pa.large_list(pa.large_string())),
            [[text] for text in texts],
        ),
        "half": (pa.array(numpy.array([1.5, -65504, 2**-24], "float16")), [1.5, -65504, 2**-24]),
        "uuid": (pa.array([UUID(ID).bytes, None, None], pa.uuid()), [ID, None, None]),
        "small": (pa.array([Decimal("-1.5"), None, 0], pa.decimal32(5, 1)), [Decimal("-1.5"), None, 0]),
        "huge": (pa.array([-(10**37), None, 1], pa.decimal256(60, 0)), [-(10**37), None, 1]),
        "seconds": (
            pa.array([1, None, -1], pa.timestamp("s")),
            [datetime(1970, 1, 1, 0, 0, 1), None, datetime(1969, 12, 31, 23, 59, 59)],
        ),
    }
    frame = pa.table({name: array for name, (array, _) in given.items()})
    assert lake.query("FROM f", tables={"f": frame}).to_pydict() == {
        name: values for name, (_, values) in given.items()
    }
    for array, words in [
        (pa.array([1], pa.duration("s")), "Duration"),
        (pa.array([[1]], pa.list_view(pa.int8())), "Arrow type"),
    ]:
        with pytest.raises(lakemerge.InvalidInputError, match=words):
            lake.query("FROM f", tables={"f": pa.table({"c": array})})


def test_many_batches_agree_with_the_parquet_that_was_written(lake, tmp_path):
    numbers = numpy.arange(300_000)
    frame = polars.DataFrame({"id": numbers, "text": numbers.astype(str)}).with_columns(
        text=polars.when(polars.col("id") % 7 > 0).then(polars.col("text") + "-" * 9),
        list=polars.int_ranges(polars.col("id") % 3),
    )
    table = lake.create_table(tmp_path / "t", format="delta", from_=frame)
    stored = pyarrow.parquet.read_table([str(path) for path in (tmp_path / "t").glob("*.parquet")])
    assert polars.from_arrow(stored).sort("id").equals(frame)
    batches = list(table.scan_batches())
    assert len(batches) > 1
    assert polars.from_arrow(pa.Table.from_batches(batches)).sort("id").equals(frame)


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
def test_parameters_keep_their_types(lake, dialect):
    values = [
        None,
        True,
        2**63 - 1,
        2.0,
        float("inf"),
        "it's",
        b"\xff",
        Decimal("-0.050"),
        date(2026, 1, 2),
        [date(1, 2, 3)],
    ]
    values += [datetime(2026, 1, 2, 3, 4, 5, 6), datetime(2026, 1, 2, tzinfo=UTC), {"$": "x"}]
    query = f"SELECT {', '.join(f'? AS c{place}' for place in range(len(values)))}"
    (row,) = lake.query(query, params=values, dialect=dialect).to_pylist()
    assert [(type(own), own) for own in row.values()] == [(type(own), own) for own in values]


def test_values_of_numpy_and_pandas(lake):
    params = [numpy.int64(7), numpy.array([1, 2]), pandas.NA, pandas.NaT, numpy.datetime64(NANOS.isoformat())]
    (row,) = lake.query("SELECT ? a, ? b, ? c, ? d, ? e", params=params).to_pylist()
    assert list(row.values()) == [7, [1, 2], None, None, NANOS]
    with pytest.raises(lakemerge.InvalidInputError, match="type object"):
        lake.query("SELECT ?", params=[object()])
