"""What a case of scripts/limits is made of."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MIB = 1 << 20
CONFIG = "agent: {command: ['true']}\ngates: {}\nsandbox: off\n"

Process = subprocess.Popen[str]


@dataclass
class Case:
    name: str
    # Made only when the case runs, as they are large. The one that is called `t.…` is the loop's task file.
    files: Callable[[], dict[str, str]]
    code: int
    # A pattern for part of what is printed.
    says: str
    words: Sequence[str] = ("status",)
    talk: Callable[[Process], str] = lambda process: process.communicate()[0]

    def all_files(self) -> dict[str, str]:
        files = self.files()
        tasks = next((name for name in files if name.startswith("t.")), "t.md")
        return {"nightloop.yaml": f"tasks: {tasks}\n{CONFIG}", tasks: "- [ ] a\n", **files}


def rows(count: int, row: Callable[[int], str], glue: str = "\n") -> str:
    return glue.join(map(row, range(count)))


def ready(count: int) -> str:
    return rf'"ready":\s*{{\s*"total":\s*{count}\b'
