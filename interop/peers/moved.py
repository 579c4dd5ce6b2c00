"""Iceberg tables that record another location. Neither reader can open anything but the table's folder."""

from pathlib import Path
from uuid import uuid4

from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable

DELETED_PATH_ID = 2147483546


class MovedFileIO(PyArrowFileIO):
    def new_input(self, location):
        folder, recorded = self.properties["folder"], self.properties["recorded"]
        for root in folder, recorded, recorded.removeprefix("./"):
            if location.startswith(f"{root}/"):
                return super().new_input(folder + location.removeprefix(root))
        raise FileNotFoundError(f"{location} is outside the table")


def read_with_pyiceberg(folder, metadata):
    recorded = FromInputFile.table_metadata(PyArrowFileIO().new_input(metadata)).location
    properties = {"py-io-impl": "moved.MovedFileIO", "folder": folder, "recorded": recorded}
    return StaticTable.from_metadata(metadata, properties).scan().to_arrow()


def with_host(jvm, manifest, host):
    avro = jvm.org.apache.iceberg.shaded.org.apache.avro
    entries = avro.file.DataFileStream(jvm.java.io.ByteArrayInputStream(manifest), avro.generic.GenericDatumReader())
    if entries.getSchema().getField("data_file") is None:
        return manifest
    writer = avro.file.DataFileWriter(avro.generic.GenericDatumWriter())
    for key in entries.getMetaKeys():
        if not key.startswith("avro."):
            writer.setMeta(key, entries.getMetaString(key))
    output = jvm.java.io.ByteArrayOutputStream()
    writer.create(entries.getSchema(), output)
    while entries.hasNext():
        entry = entries.next()
        file = entry.get("data_file")
        file.put("file_path", host + file.get("file_path").toString())
        for bound in [*(file.get("lower_bounds") or []), *(file.get("upper_bounds") or [])]:
            if bound.get("key") == DELETED_PATH_ID:
                bound.put("value", jvm.java.nio.ByteBuffer.wrap(host.encode() + bound.get("value").array()))
        writer.append(entry)
    writer.close()
    return output.toByteArray()


def read_with_spark(spark, folder, metadata, lost_host=""):
    """Loads the files into Iceberg's in-memory storage, under the paths that the table records."""
    jvm = spark.session._jvm
    storage = jvm.org.apache.iceberg.inmemory.InMemoryFileIO()
    storage.addFile(metadata, Path(metadata).read_bytes())
    recorded = jvm.org.apache.iceberg.TableMetadataParser.read(storage, metadata).location()
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        content = file.read_bytes()
        if lost_host and file.suffix == ".avro":
            content = with_host(jvm, content, lost_host)
        for root in {recorded, recorded.removeprefix("./"), lost_host + recorded}:
            storage.addFile(f"{root}/{file.relative_to(folder)}", content)
    name = f"t{uuid4().hex}"
    spark.sql(f"CREATE NAMESPACE memory.{name}")
    spark.sql(f"CALL memory.system.register_table('{name}.t', '{metadata}')")
    return spark.sql(f"SELECT * FROM memory.{name}.t")
