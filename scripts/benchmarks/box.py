"""A scratch project whose only coding CLI is the scripted stand-in."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lib.harness import Mismatch, expect, output
from lib.project import BASE, Project, scratch

from .sizes import Sizes

# PATH holds links to these alone, so nothing can find an installed coding CLI or a crontab.
PROGRAMS = (
    "awk basename bash bwrap cat chmod cp cut date df dirname env find flock git grep head id ip ln ls mkdir mktemp "
    "mv node ps readlink rm sed sh sleep sort tail time touch tr true uname unshare wc which xargs yes"
)


def job_names(count: int) -> list[str]:
    return [f"job-{number:04}" for number in range(1, count + 1)]


class Box(Project):
    def __init__(self, root: Path, binary: Path) -> None:
        self.bin = root / "bin"
        self.jobs: list[str] = []
        self.bin.mkdir()
        (root / "tmp").mkdir()
        self.link(*PROGRAMS.split())
        shutil.copy(Path(__file__).with_name("stand-in-agent.sh"), self.bin / "claude")
        (self.bin / "claude").chmod(0o755)
        super().__init__(root, binary, {"PATH": str(self.bin), "TMPDIR": f"{root}/tmp", "GIT_CONFIG_NOSYSTEM": "1"})
        # A repack in the background would be charged to whichever run it overlapped.
        self.git("config", "--global", "gc.auto", "0")

    @property
    def state(self) -> Path:
        return self.repo / ".git/nightloop/default"

    def copy(self, repo: Path) -> None:
        output(["cp", "-a", f"{repo}/.", self.repo], self.root)

    def link(self, *programs: str) -> None:
        """Puts on PATH those of the machine's `programs` that it has."""
        for program in programs:
            if path := shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin"):
                (self.bin / Path(program).name).symlink_to(path)

    def session(self, script: str) -> None:
        """Bash that the stand-in runs in each session, after it has written out/$job.txt."""
        (self.bin / "session.sh").write_text(script)

    def configure(self, tasks: int, **keys: object) -> None:
        """Commits a task list and a config: nightloop's defaults and an instant gate, but for `keys`."""
        self.jobs = job_names(tasks)
        listed = "".join(f"\n  - id: {job}\n    title: Do {job}\n    description: Write its file." for job in self.jobs)
        config = {"tasks": "tasks.yaml", "agent": "claude", "gates": {"test": "true"}, **keys}
        self.write({"nightloop.yaml": json.dumps(config), "tasks.yaml": f"tasks:{listed}\n"})
        self.commit("Add the tasks")

    def expect_landed(self, branch: str = BASE) -> None:
        lines = self.git("grep", "-h", "", branch, "--", "out").splitlines()
        if sorted(lines) != sorted(self.jobs):
            raise Mismatch(f"not on {branch}: {sorted(set(self.jobs) - set(lines))}")
        if branch == BASE:
            named = self.git("log", "--format=%(trailers:key=Nightloop-Task,valueonly)", BASE).split()
            expect("the tasks that the base's commits name", sorted(named), sorted(self.jobs))

    def timed_run(self) -> float:
        """The seconds taken by a run in which every task must land."""
        began = time.monotonic()
        self.run("all_done", 0)
        seconds = time.monotonic() - began
        self.expect_landed()
        return seconds


class Bench:
    """What a section runs with."""

    def __init__(self, binary: Path, sizes: Sizes, folder: Path) -> None:
        self.binary, self.sizes, self.folder = binary, sizes, folder

    def seed(self, files: int) -> Path:
        """A packed repository of that many files, built once."""
        root = self.folder / f"seed-{files}"
        if not root.exists():
            root.mkdir()
            box = Box(root, self.binary)
            box.write({f"src/d{at // 100}/f{at}.txt": f"line of file {at}\n" * 50 for at in range(files)})
            box.commit("Seed")
            box.git("gc", "--quiet")
        return root / "repo"

    @contextmanager
    def box(self, source: Path | None = None) -> Iterator[Box]:
        """A new project, with no worktree yet, copied from `source` or from the smallest seed."""
        source = source or self.seed(min(self.sizes.files))
        with scratch() as root:
            box = Box(root, self.binary)
            box.copy(source)
            yield box
