"""The library's errors, with the same codes."""


class LakemergeError(Exception):
    """The base of every error. `code` is stable; the message is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidInputError(LakemergeError):
    """The statement, an option or the source is wrong. Mend it and run again."""


class UnsupportedFeatureError(LakemergeError):
    """The table or statement needs something that lakemerge cannot honour. Nothing was written."""


class CorruptTableError(LakemergeError):
    """A file of the table is missing or damaged."""


class ConflictError(LakemergeError):
    """Another writer got in the way, and nothing was committed. Running again is safe."""


class CommitUnknownError(LakemergeError):
    """The commit may or may not have taken effect. Look at the table's history."""


class StorageError(LakemergeError):
    """Storage, a catalog, a key service or memory failed, and nothing was committed."""
