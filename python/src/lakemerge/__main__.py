"""The `lakemerge` command."""

import os
import subprocess
import sys

from ._engine import command_for


def main() -> None:
    command = [*command_for("cli.js"), *sys.argv[1:]]
    # Windows cannot replace a process.
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
