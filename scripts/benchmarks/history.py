"""Writes a long history quickly, through `git fast-import`."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO

from lib.harness import Mismatch, expect

from .box import Box


class History:
    def __init__(self, orders: IO[str], answers: IO[str], tips: dict[str, str]) -> None:
        self.orders, self.answers, self.tips = orders, answers, tips
        self.written: dict[str, str] = {}
        # Until it has ended, git knows the new commits only by these.
        self.marks: dict[str, str] = {}

    def commit(self, branch: str, parents: Sequence[str], at: int, message: str, files: Mapping[str, str]) -> str:
        """`at` is in milliseconds. The texts must be ASCII."""
        mark, (first, *others) = f":{len(self.marks) + 1}", (self.marks.get(parent, parent) for parent in parents)
        lines = [f"commit refs/heads/{branch}", f"mark {mark}"]
        lines += [f"committer Test <test@example.invalid> {at // 1000} +0000", f"data {len(message)}\n{message}"]
        # Naming the parent would make git read the tree that it already holds.
        if self.written.get(branch) != parents[0]:
            lines.append(f"from {first}")
        lines += [f"merge {parent}" for parent in others]
        lines += [f"M 100644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items()]
        print(*lines, "", f"get-mark {mark}", sep="\n", file=self.orders, flush=True)
        self.tips[branch] = self.written[branch] = self.answers.readline().strip()
        self.marks[self.tips[branch]] = mark
        return self.tips[branch]

    def move(self, branch: str, commit: str) -> None:
        print(f"reset refs/heads/{branch}\nfrom {self.marks[commit]}\n", file=self.orders)
        self.tips[branch] = commit


@contextmanager
def written(box: Box, *branches: str) -> Iterator[History]:
    """`branches` start at HEAD. Afterwards the refs are packed and there is a commit graph, as `git gc` leaves them."""
    tips, pipe = dict.fromkeys(branches, box.git("rev-parse", "HEAD")), subprocess.PIPE
    words = ["git", "-c", "pack.compression=1", "fast-import", "--quiet", "--depth=10"]
    with subprocess.Popen(words, cwd=box.repo, env=box.env, stdin=pipe, stdout=pipe, text=True) as git:
        if not (git.stdin and git.stdout):
            raise Mismatch("fast-import has no pipes")
        yield History(git.stdin, git.stdout, tips)
    expect("the exit code of fast-import", git.returncode, 0)
    box.git("reset", "--quiet", "--hard")
    box.git("pack-refs", "--all")
    box.git("commit-graph", "write", "--reachable")
