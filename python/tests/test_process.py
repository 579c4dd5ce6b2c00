"""The engine's process: Ctrl-C, threads, and the end of either side."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import lakemerge
from lakemerge import _progress, sql

ENDLESS = sql("SELECT i + 10 AS id, md5(i::TEXT) AS status, 0 AS n FROM range(10000000000) r(i)")


def pid_of(lake):
    return lake._connection._engine._process.pid


def files_of(table):
    return sorted(Path(table.location).rglob("*"))


def test_threads_share_a_lake(orders):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: orders.update(set={"n": sql("n + 1")}, where="id = 1"), range(16)))
    assert orders.scan(where="id = 1")["n"].to_pylist() == [16]


def test_ctrl_c_aborts_a_write(orders):
    before = files_of(orders)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        orders.append(ENDLESS)
    assert (files_of(orders), orders.scan().num_rows) == (before, 3)


def test_an_error_of_a_source_passes_through(orders):
    def frames():
        yield pa.table({"id": [9], "status": ["x"], "n": [0]})
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        orders.append(frames())
    assert orders.scan().num_rows == 3


def test_a_stop_that_comes_too_late_says_so(orders):
    def wait_for_commit(progress):
        while progress.phase == "commit" and orders.scan().num_rows == 3:
            time.sleep(0.01)
        if progress.phase == "commit":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="is committed"):
        orders.delete(where="id = 1", on_progress=wait_for_commit)


def test_a_stream_may_be_left_unread(lake):
    reader = lake.query_batches("FROM range(10000000000)")
    assert reader.read_next_batch()[0][0].as_py() == 0
    del reader
    assert lake.query("SELECT 1").num_rows == 1


def test_long_work_is_logged(lake, caplog, monkeypatch):
    monkeypatch.setattr(_progress, "_SHOWN_AFTER_SECONDS", 0)
    monkeypatch.setattr(_progress, "_LOGGED_EVERY_SECONDS", 0)
    with caplog.at_level(logging.INFO, "lakemerge"):
        lake.query("FROM range(70000)")
    assert caplog.messages[-1].startswith("query: 70,000 rows")


def test_if_the_engine_dies_a_write_is_unknown_and_the_next_call_starts_another(orders, tmp_path):
    with lakemerge.connect(temp_dir=tmp_path) as lake:
        table, first = lake.open_table(orders.location), pid_of(lake)
        with pytest.raises(lakemerge.CommitUnknownError):
            table.append(ENDLESS, on_progress=lambda _: os.kill(first, signal.SIGKILL))
        assert (table.scan().num_rows, pid_of(lake) != first) == (3, True)

        lake.execute("CREATE TEMPORARY VIEW v AS FROM f", tables={"f": pa.table({"id": [1]})})
        assert lake.query("FROM v").num_rows == 1
        reader = lake.query_batches("FROM range(10000000000)")
        os.kill(pid_of(lake), signal.SIGKILL)
        with pytest.raises(lakemerge.StorageError, match="The engine ended"):
            reader.read_all()
        assert table.scan().num_rows == 3
        with pytest.raises(lakemerge.InvalidInputError, match="temporary views and settings"):
            lake.query("FROM v")
    with pytest.raises(lakemerge.InvalidInputError, match="closed"):
        table.scan()


def test_the_engine_opens_no_port_and_ends_with_its_parent(tmp_path):
    code = f"""import lakemerge
lake = lakemerge.connect(temp_dir={str(tmp_path)!r})
print(lake._connection._engine._process.pid, flush=True)
input()"""
    # The engine has its standard error too, so that ends only once both have.
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        descriptors = Path(f"/proc/{int(parent.stdout.readline())}/fd").glob("*")
        assert [own for own in map(os.readlink, descriptors) if own.startswith("socket")] == []
        assert len(list(tmp_path.iterdir())) == 1
        parent.kill()
        assert parent.stderr.read() == b""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_an_engine_of_its_own(orders):
    child = multiprocessing.get_context("fork").Process(target=lambda: orders.delete(where="id = 1"))
    child.start()
    child.join()
    assert (child.exitcode, orders.scan().num_rows) == (0, 2)
