"""MERGE, UPDATE and DELETE on Apache Iceberg and Delta Lake tables, with data frames in and out."""

from . import options, results
from ._catalog import Catalog
from ._lake import Lake, connect, file
from ._merge import MergeBuilder
from ._table import Table
from ._values import Source, Sql, Version, sql
from .errors import (
    CommitUnknownError,
    ConflictError,
    CorruptTableError,
    InvalidInputError,
    LakemergeError,
    StorageError,
    UnsupportedFeatureError,
)

__all__ = [
    "Catalog",
    "CommitUnknownError",
    "ConflictError",
    "CorruptTableError",
    "InvalidInputError",
    "Lake",
    "LakemergeError",
    "MergeBuilder",
    "Source",
    "Sql",
    "StorageError",
    "Table",
    "UnsupportedFeatureError",
    "Version",
    "connect",
    "file",
    "options",
    "results",
    "sql",
]
