"""The three peers. Each returns an Arrow table."""

import json
import os
import time
from pathlib import Path
from uuid import uuid4
from zipfile import ZipFile

import pyarrow
import pyspark
from deltalake import DeltaTable, QueryBuilder
from pyarrow import parquet
from pyiceberg.table import StaticTable
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.iceberg": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.iceberg.type": "hadoop",
    # A cached table would hide other writers' commits.
    "spark.sql.catalog.iceberg.cache-enabled": "false",
    "spark.sql.catalog.memory": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.memory.catalog-impl": "org.apache.iceberg.inmemory.InMemoryCatalog",
    # Only a Hive catalog encrypts. Its metastore starts inside Spark on first use.
    "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "spark.hadoop.datanucleus.schema.autoCreateAll": "true",
    "spark.hadoop.hive.metastore.schema.verification": "false",
    "spark.hadoop.iceberg.engine.hive.lock-enabled": "false",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    # The tables are tiny, so planning, compiling and scheduling are all the cost there is.
    "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -Dderby.stream.error.file=/dev/null "
    "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 "
    "-XX:CompileThresholdScaling=0.3 -XX:ReservedCodeCacheSize=256m -Xms1g -Xmn512m -XX:+UseTransparentHugePages "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.dataFrameQueryContext.enabled": "false",
    "spark.sql.lightweightPlanChangeValidation": "false",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
    "spark.databricks.delta.snapshotCache.storageLevel": "MEMORY_ONLY",
    "spark.ui.retainedJobs": "10",
    "spark.ui.retainedStages": "10",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "1000",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
}


class Spark:
    def __init__(self, jars, warehouse):
        settings = {
            **SETTINGS,
            "spark.driver.extraClassPath": os.path.join(jars, "*"),
            "spark.sql.catalog.iceberg.warehouse": warehouse,
            # The same tables, for creating one at format version 4, whose location must have a scheme.
            "spark.sql.catalog.iceberg_uri": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.iceberg_uri.type": "hadoop",
            "spark.sql.catalog.iceberg_uri.warehouse": f"file:{warehouse}",
            "spark.local.dir": os.path.join(warehouse, "spark-scratch"),
        }
        self.session = SparkSession.builder.config(map=settings).getOrCreate()
        self.session.sparkContext.setLogLevel("ERROR")

        # Nested, so that it is pickled whole: Spark's workers cannot import this module.
        def wait_at_gate(folder, value):
            Path(folder, "reached").touch()
            while not Path(folder, "open").exists():
                if not Path(folder).exists():
                    raise RuntimeError("The gate was never opened")
                time.sleep(0.02)
            return value

        self.session.udf.register("wait_at_gate", wait_at_gate, "long")

    def activate(self):
        # Delta looks for the session of the current thread.
        self.session._jvm.SparkSession.setActiveSession(self.session._jsparkSession)

    def sql(self, statement):
        self.activate()
        result = self.session.sql(statement)
        # `toArrow` adds a cast that fails on a NULL struct with required fields, which OPTIMIZE returns.
        batches = result._collect_as_arrow() if result.columns else []
        return pyarrow.Table.from_batches(batches) if batches else pyarrow.table({})

    def build_delta_table(self, location, columns, partition_by, properties):
        self.activate()
        table = self.session._jvm.io.delta.tables.DeltaTable.create(self.session._jsparkSession).location(location)
        for column in columns:
            table.addColumn(self.delta_column(**column))
        for key, value in properties.items():
            table.property(key, value)
        table.partitionedBy(self.session._jvm.PythonUtils.toSeq(partition_by)).execute()
        return pyarrow.table({})

    def delta_column(self, name, type, generatedAs=None, identity=None, invariant=None):
        jvm = self.session._jvm
        column = jvm.io.delta.tables.DeltaTable.columnBuilder(self.session._jsparkSession, name).dataType(type)
        if generatedAs:
            column.generatedAlwaysAs(generatedAs)
        if identity:
            generate = column.generatedAlwaysAsIdentity if identity["always"] else column.generatedByDefaultAsIdentity
            generate(int(identity["start"]), int(identity["step"]))
        field = column.build()
        if not invariant:
            return field
        types = jvm.org.apache.spark.sql.types
        rule = json.dumps({"expression": {"expression": invariant}})
        metadata = types.MetadataBuilder().putString("delta.invariants", rule).build()
        return types.StructField(name, field.dataType(), True, metadata)

    def add_equality_deletes(self, table, keys, partition=None):
        """Commits the rows of the query `keys` as an equality delete file, as Flink would."""
        rows = self.sql(keys)
        iceberg = self.session._jvm.org.apache.iceberg
        target = iceberg.spark.Spark3Util.loadIcebergTable(self.session._jsparkSession, table)
        ids = [target.schema().findField(name).fieldId() for name in rows.column_names]
        fields = [field.with_metadata({"PARQUET:field_id": str(id)}) for field, id in zip(rows.schema, ids)]
        path = os.path.join(target.location(), "data", f"{uuid4()}-equality.parquet")
        parquet.write_table(rows.cast(pyarrow.schema(fields)), path)

        id_array = self.session.sparkContext._gateway.new_array(self.session._jvm.int, len(ids))
        for index, id in enumerate(ids):
            id_array[index] = id
        file = iceberg.FileMetadata.deleteFileBuilder(target.spec()).ofEqualityDeletes(id_array).withPath(path)
        file.withFileSizeInBytes(os.path.getsize(path)).withRecordCount(rows.num_rows)
        if partition:
            file.withPartitionPath(partition)
        target.newRowDelta().addDeletes(file.build()).commit()
        return pyarrow.table({})

    def rebase_samples(self, more_zones):
        """For each zone, hybrid-calendar microseconds on both sides of each of Spark's switches, and what Spark makes of them."""
        jar = next(Path(pyspark.__file__).parent.glob("jars/spark-sql-api*.jar"))
        records = json.loads(ZipFile(jar).read("julian-gregorian-rebase-micros.json"))
        samples = []
        for record in records:
            spans = zip(record["switches"], record["switches"][1:], record["diffs"])
            pairs = [(at, at + diff) for start, end, diff in spans for at in (start, end - 1)]
            samples.append((record["tz"], [(old * 10**6, new * 10**6) for old, new in pairs]))
        rebase = self.session._jvm.org.apache.spark.sql.catalyst.util.RebaseDateTime.rebaseJulianToGregorianMicros
        utc = [old for old, _ in dict(samples)["UTC"]]
        samples += [(zone, [(old, rebase(zone, old)) for old in utc]) for zone in more_zones]
        rows = [dict(zone=zone, hybrid=[old for old, _ in pairs], gregorian=[new for _, new in pairs]) for zone, pairs in samples]
        return pyarrow.Table.from_pylist(rows)

    def clear_log_cache(self):
        self.session._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        return pyarrow.table({})


def read_with_delta_rs(location, where="true", storage_options=None, columns="*"):
    # `to_pyarrow_table` refuses deletion vectors; the query engine applies them.
    query = QueryBuilder().register("t", DeltaTable(location, storage_options=storage_options))
    return pyarrow.table(query.execute(f"SELECT {columns} FROM t WHERE {where}").read_all())


def read_with_pyiceberg(location, where="true", properties=None):
    return StaticTable.from_metadata(location, properties or {}).scan(row_filter=where).to_arrow()


def read_parquet_codecs(location):
    group = parquet.read_metadata(location).row_group(0)
    return pyarrow.table({"codec": [group.column(index).compression for index in range(group.num_columns)]})


def read_with_pyarrow(locations, filters=None):
    """`filters` are (column, operator, value) triples, all of which must hold."""
    filters = [tuple(test) for test in filters] if filters else None
    tables = [parquet.read_table(path, filters=filters, page_checksum_verification=True) for path in locations]
    return pyarrow.concat_tables(tables, promote_options="permissive")


def rewrite_with_pyarrow(source, location, categorical, options):
    rows = parquet.read_table(source).replace_schema_metadata().combine_chunks()
    for name in categorical:
        rows = rows.set_column(rows.column_names.index(name), name, rows[name].dictionary_encode())
    parquet.write_table(rows, location, **options)
    return pyarrow.table({})
