"""The library's calls under Python's names."""

import dataclasses
import pickle
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import lakemerge
from lakemerge import sql

ROOT = Path(__file__).parents[2]


def tuples(table):
    return sorted(tuple(row.values()) for row in table.scan().to_pylist())


def test_the_examples_of_the_docs(tmp_path):
    pages = [(ROOT / name).read_text() for name in ("README.md", "docs/python.md")]
    examples = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page, re.S)]
    assert len(examples) > 1
    for place, code in enumerate(examples):
        (tmp_path / str(place)).mkdir()
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path / str(place), check=True)


def test_the_command(orders):
    command = [
        Path(sys.executable).parent / "lakemerge",
        "sql",
        f"SELECT max(id) AS id FROM '{orders.location}'",
    ]
    assert subprocess.run([*command, "--json"], capture_output=True, text=True).stdout == '{"id":3}\n'
    assert subprocess.run([*command, "--nope"], capture_output=True).returncode == 2


@pytest.mark.parametrize("kind", ["arrow", "parquet"])
def test_pyarrow_reads_the_files_of_the_command(lake, tmp_path, kind):
    query = "SELECT i, [i::TEXT, NULL] AS list, i::DECIMAL(9,2) AS price FROM range(70000) r(i)"
    command = [Path(sys.executable).parent / "lakemerge", "sql", query, "--output", tmp_path / f"o.{kind}"]
    subprocess.run(command, check=True)
    read = {"arrow": feather, "parquet": parquet}[kind].read_table(command[-1])
    assert read.to_pydict() == lake.query(query).to_pydict()


@pytest.mark.parametrize(
    "once", [lambda t: (t for _ in "a"), lambda t: iter(t.to_pylist()), pa.Table.to_reader]
)
def test_a_source_that_was_used_is_refused(orders, once):
    merge = orders.merge(once(orders.scan()), "t.id = s.id").when_not_matched_by_source_delete()
    assert merge.execute(dry_run=True).deleted == 0
    with pytest.raises(lakemerge.InvalidInputError, match="given before"):
        merge.execute()


def test_a_moment_needs_a_zone_and_a_version_may_be_numpys(orders):
    with pytest.raises(lakemerge.InvalidInputError, match="needs a time zone"):
        orders.scan(version=datetime.now())
    assert orders.changes(from_=pa.array([1]).to_numpy()[0]).num_rows == 3


def test_errors_keep_the_users_names(lake):
    with pytest.raises(lakemerge.InvalidInputError, match='"dryRun"'):
        lake.query("SELECT dryRun FROM range(1)")


def test_a_catalog_stays_where_it_was_at_connect(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    with lakemerge.connect(catalogs={"c": {"uri": "sqlite:///c.db", "warehouse": "w"}}) as lake:
        monkeypatch.chdir("other")
        lake.catalog("c").create_table("a.b", schema="id INT")
    assert {path.name for path in tmp_path.glob("*")} >= {"c.db", "w"}
    assert list((tmp_path / "other").iterdir()) == []


def test_writes(lake, orders, tmp_path):
    result = orders.upsert(
        [{"id": 3, "n": 1}, {"id": 4, "status": "paid"}], partial=True, txn={"app_id": "a", "version": 1}
    )
    assert (result.inserted, result.updated, dataclasses.is_dataclass(result)) == (1, 1, True)
    assert result.snapshot_id == orders.history(limit=1)[0].snapshot_id
    orders.update(set={"n": sql("n + $step"), "status": "n + 1"}, where="id = 1", params={"step": 5})
    assert orders.delete(where="id = 2", dry_run=True).preview[0].row == {"id": 2, "status": "new", "n": 0}
    (tmp_path / "more.csv").write_text("5;late;7\n")
    orders.append(
        lakemerge.file(tmp_path / "more.csv", header=False, columns=["id", "status", "n"], delimiter=";")
    )
    orders.merge(pa.table({"id": [2, 3, 6]}), "t.id = s.id").when_matched_delete(
        "s.id = 2"
    ).when_matched_update({"status": "seen"}).when_not_matched_insert(
        {"id": sql("s.id"), "n": Decimal(6)}
    ).execute(max_deleted=1)
    expected = [(1, "n + 1", 5), (3, "seen", 1), (4, "paid", None), (5, "late", 7), (6, None, 6)]
    assert tuples(orders) == expected
    copy = lake.create_table(tmp_path / "copy", format="delta", from_=orders)
    copy.overwrite(orders.scan_batches(where="id > 4"))
    assert tuples(copy) == expected[3:]


def test_sql(lake, orders):
    tables = {"t": orders, "f": pa.table({"id": [1]})}
    assert lake.execute("DELETE FROM t USING f WHERE t.id = f.id RETURNING t.id", tables=tables).rows == [
        {"id": 1}
    ]
    heard = []
    steps = lake.script(
        "INSERT INTO t (id) FROM f; SELECT count(*) AS n FROM t JOIN f USING (id)",
        tables=tables,
        on_step=heard.append,
    )
    assert (heard, steps[0].result.inserted, steps[1].rows) == (steps, 1, [{"n": 1}])
    assert lake.query("EXPLAIN DELETE FROM t", tables={"t": orders})["operation"].to_pylist() == ["DELETE"]


def test_versions_changes_and_maintenance(orders):
    first, moment = orders.history()[0], datetime.now(UTC) + timedelta(milliseconds=1)
    orders.update(set={"n": 1}, where="id = 1")
    for version in (first.version, moment, {"snapshot_id": first.snapshot_id}):
        assert orders.scan(version=version, columns=["n"])["n"].to_pylist() == [0, 0, 0]
    seen = []
    for batch in orders.change_batches(from_=first.version, on_commit=lambda mark: seen.append(mark.changes)):
        seen.append(batch["_change_type"].to_pylist())
    assert seen == [["insert"] * 3, 3, ["update_preimage", "update_postimage"], 2]
    assert orders.changes(from_=first.version + 2).schema.names[-3:] == [
        "_change_type",
        "_commit_version",
        "_commit_timestamp",
    ]
    orders.alter(add_columns="note VARCHAR", rename_columns={"status": "order_status"})
    assert [column.name for column in orders.describe().columns] == ["id", "order_status", "n", "note"]
    phases = []
    assert orders.compact(purge=True, on_progress=lambda progress: phases.append(progress.phase)).purged == 1
    assert (orders.verify().problems, set(phases)) == ([], {"apply"})
    assert orders.restore(version=first.version).restored_version == first.version
    assert orders.vacuum(retain=timedelta(days=1), dry_run=True).versions_expired == 0
    assert orders.erase(where="id = 2").deleted == 1


def test_a_catalog(tmp_path):
    with lakemerge.connect(
        catalogs={"my_lake": {"uri": f"sqlite:///{tmp_path}/c.db", "warehouse": str(tmp_path)}}
    ) as lake:
        catalog = lake.catalog("my_lake")
        catalog.create_table("shop.a", from_=pa.table({"id": [1]})).append([{"id": 2}])
        catalog.rename_table("shop.a", "shop.b")
        assert (catalog.list_namespaces(), catalog.list_tables("shop")) == (["shop"], ["shop.b"])
        assert tuples(catalog.open_table("shop.b")) == [(1,), (2,)]
        assert catalog.drop_table("shop.b", purge=True).files_deleted > 0
        with pytest.raises(lakemerge.InvalidInputError, match="no table"):
            catalog.open_table("shop.b")


def test_errors_have_the_codes_of_the_library_and_the_names_of_python(lake, orders):
    for call, code, words in [
        (lambda: orders.upsert([], orderby=["n"]), "INVALID_OPTION", "Did you mean order_by"),
        (lambda: orders.upsert([], max_deleted=-1), "INVALID_OPTION", '"max_deleted" of upsert must be'),
        (lambda: orders.update(set={"n": 1}, where=None), "INVALID_OPTION", "leave it out"),
        (lambda: orders.upsert(pa.table({"id": [1, 1]}), partial=True), "DUPLICATE_KEY", "Give order_by"),
        (lambda: orders.append({"id": [1]}), "INVALID_SOURCE", "A dict is no source"),
        (lambda: lake.query("SELEC 1"), "SYNTAX", "SELEC"),
        (lambda: lakemerge.connect(memory_limit="much"), "INVALID_OPTION", "memory_limit"),
    ]:
        with pytest.raises(lakemerge.InvalidInputError, match=words) as caught:
            call()
        assert pickle.loads(pickle.dumps(caught.value)).code == code


def test_a_relative_path_follows_the_current_folder_and_a_table_does_not(lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = lake.create_table("t", format="delta", from_=[{"id": 1}])
    assert lake.query("FROM 't'").num_rows == 1
    monkeypatch.chdir(ROOT)
    assert tuples(table) == [(1,)]


def test_a_part_whose_column_is_all_null_fits_the_others(lake, tmp_path):
    parts = tmp_path / "parts"
    parts.mkdir()
    parquet.write_table(pa.table({"id": [1], "name": pa.nulls(1)}), parts / "a.parquet")
    parquet.write_table(pa.table({"id": [2], "name": ["b"]}), parts / "b.parquet")
    table = lake.create_table(tmp_path / "t", format="delta", from_=parts)
    assert tuples(table) == [(1, None), (2, "b")]
