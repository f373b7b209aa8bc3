"""Times every command on an aged loop."""

import json
import re
import subprocess
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from lib.harness import COMMAND_SECONDS, Mismatch, expect, output
from lib.project import BASE, Json

from .aged import SOURCE, Aged
from .box import Box
from .stopwatch import Stopwatch

FIXED = "`path`, `schema`, `man` and others that read no history"
LOOK = "`status`, `show`, `logs`, `doctor`, `task list`, `run --dry-run`"
REPORT = "`report`"
EDIT = "`task add`, `edit` and `tick`, `plan --accept`"
REREAD = "the first look after the task file changes"
NOTE = "`tell`, `hold`, `review accept`"
DAY = "`claim`, `context`, `checkpoint`, `submit`, `release`"
GATED = "`unblock`, `try`, `done`, `plan`, `review reject`, `sync`, `promote`"
MERGE = "`sync` after a commit or a squash on the source"
START = "a `run` of one task"
FURTHER = "each further task"
STOP = "`stop`"
WHOLE = "all of history: `events`, `review`, `report --since`, `gc`"
LOST = "`status` and `run` with the store lost"
SWEEP = "`gc --apply`"
# These make a project of their own, or are servers, whose calls are timed.
APART = "on a new project: `init`, `demo`"
SERVERS = {"serve", "mcp"}

SESSION = """
case $NIGHTLOOP_ROLE in
    review) echo '{"verdict": "pass", "findings": []}' >"$NIGHTLOOP_REPLY" ;;
    plan) echo '{"tasks": [{"title": "Do a part", "accept": ["It is done"], "check": "false"}]}' >"$NIGHTLOOP_REPLY" ;;
    *) rm -f broken ;;
esac
"""


def offered(box: Box, *command: str) -> Iterator[str]:
    """Every command and subcommand that the help lists."""
    text = output([box.binary, *command, "--help"], box.repo, box.env).partition("Commands:\n")[2]
    for name in re.findall(r"^  (\S+)", text.partition("\n\n")[0], re.MULTILINE):
        if command and name == "help":
            continue
        yield " ".join([*command, name])
        if name != "help":
            yield from offered(box, *command, name)


class Commands:
    def __init__(self, aged: Aged, box: Box, stopwatch: Stopwatch) -> None:
        self.aged, self.box, self.stopwatch = aged, box, stopwatch
        self.ready = (entry.id for entry in aged.open if not entry.needs)
        self.printed, self.peak = box.root / "printed", box.root / "peak"
        box.session(SESSION)

    def time(self, group: str, name: str, *words: str, repeat: bool = False) -> None:
        """`name` is the command's first words, and after a comma anything else that tells the row apart."""
        box = self.box
        command = ["time", "--format=%M", f"--output={self.peak}", str(box.binary), *name.split(",")[0].split(), *words]

        def call() -> None:
            with self.printed.open("w") as printed:
                ended = subprocess.run(
                    command,
                    cwd=box.repo,
                    env=box.env,
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=subprocess.PIPE,
                    timeout=COMMAND_SECONDS,
                )
            if ended.returncode:
                raise Mismatch(f"{command} exited {ended.returncode}:\n{ended.stderr!r}\n{self.printed.read_text()}")

        self.stopwatch.time(group, name, call, lambda: int(self.peak.read_text()) * 1024 / 1e6, repeat)

    def look(self, group: str, name: str, *words: str) -> None:
        self.time(group, name, *words, repeat=True)

    def ask(self, group: str, name: str, *words: str) -> Json:
        self.time(group, name, *words, "--json")
        return dict(json.loads(self.printed.read_text()))

    def looks(self) -> None:
        done, night = self.aged.landed[1].id, str(self.aged.nights)
        for name in ("path", "schema config", "completions bash", "man", "help", "schedule", "logs --driver"):
            self.look(FIXED, name)
        for name in ("status", "status --state held", "task list", "task list --graph", "doctor", "run --dry-run"):
            self.look(LOOK, name)
        for name in ("show", "logs", "events --task"):
            self.look(LOOK, name, done)
        self.look(LOOK, "show, of a task that waits", next(entry.id for entry in self.aged.open if entry.needs))
        self.look(LOOK, "events --run", night)
        for name in ("report", "report --format html"):
            self.look(REPORT, name)
        for name in ("events", "review", "report --since 2000-01-01", "gc"):
            self.look(WHOLE, name)

    def edits(self) -> None:
        added = self.ask(EDIT, "task add", "Mend the exporter")["added"][0]
        self.time(REREAD, "status, after the task file changed")
        edit = (added, "--title", "Mend the old exporter")
        self.time(EDIT, "task edit, accepted", *edit, "--accept", self.ask(EDIT, "task edit", *edit)["fingerprint"])
        self.time(EDIT, "task tick")
        self.box.ask("status")

    def run(self, group: str, name: str, count: int) -> int:
        """Lands that many tasks, and gives the run's number."""
        tasks = [next(self.ready) for _ in range(count)]
        outcome = self.ask(group, name, *(f"--task={task}" for task in tasks))
        expect("the tasks that landed", outcome["landed"], tasks)
        return int(outcome["run"])

    def nights(self, further: int) -> None:
        self.run(START, "run", 1)
        name = "run, for each further task"
        number = self.run(FURTHER, name, 1 + further)
        lines = output([self.box.binary, "events", "--json", f"--run={number}"], self.box.repo, self.box.env)
        landings = [it["at"] for it in map(json.loads, lines.splitlines()) if it["kind"] == "landed"]
        between = datetime.fromisoformat(landings[-1]) - datetime.fromisoformat(landings[0])
        self.stopwatch.figures[name].times = [between.total_seconds() * 1000 / further]

    def stop(self) -> None:
        self.box.session("sleep 600")
        try:
            self.time(START, "run --detach", f"--task={next(self.ready)}")
        finally:
            self.time(STOP, "stop")
        self.box.session(SESSION)

    def day_shift(self) -> None:
        task = next(self.ready)
        for ending in ("release", "submit"):
            claimed = self.ask(DAY, "claim", task, "--as=bench")
            Path(claimed["worktree"], "by-day.txt").write_text(ending)
            for name in ("context", "checkpoint -m Begun", ending):
                self.time(DAY, name, f"--claim={claimed['claim']}")

    def stepping_in(self) -> None:
        task, held, landed = next(self.ready), self.aged.held[0].id, self.aged.landed
        self.look(NOTE, "tell", task, "-m", "Be brief")
        self.time(NOTE, "hold", task)
        self.time(NOTE, "review accept", landed[0].id)
        self.time(GATED, "try", task)
        self.time(GATED, "unblock", held)
        self.time(GATED, "done", task, "--by-hand", "-m", "It needed nothing")
        self.time(GATED, "review reject", landed[-1].id, "-m", "It misses a case")
        self.time(GATED, "sync")
        self.time(GATED, "plan", "Split the importer")
        self.time(EDIT, "plan --accept")
        self.box.ask("status")

    def promotions(self) -> None:
        box = self.box
        box.git("merge", "--quiet", "--squash", BASE)
        box.git("commit", "--quiet", "--no-edit")
        self.time(MERGE, "sync, after a squash")
        box.write({"by-hand.txt": "A person's work"})
        box.commit("Work by day")
        self.time(MERGE, "sync, after a commit")
        box.ask("run", f"--task={next(self.ready)}")
        self.time(GATED, "promote")
        expect("the source after `promote`", box.git("rev-parse", SOURCE), box.git("rev-parse", BASE))

    def lost_store(self) -> None:
        done = self.box.ask("status")["done"]
        for file in self.box.state.glob("store.db*"):
            file.unlink()
        expect("tasks done, with the store lost", self.ask(LOST, "status, with the store lost")["done"], done)
        self.run(LOST, "run, with the store lost", 1)

    def housekeeping(self) -> None:
        box, config = self.box, self.box.repo / "nightloop.yaml"
        self.look(FIXED, "loops")
        self.time(FIXED, "loops forget", "default")
        pack, keys = box.root / "pack", config.read_text()
        box.git("init", "--quiet", str(pack))
        (pack / "nightloop.yaml").write_text("attempts: 4\n")
        box.git("-C", str(pack), "add", ".")
        box.git("-C", str(pack), "commit", "--quiet", "-m", "Start")
        config.write_text(json.dumps(json.loads(keys) | {"extends": {"git": str(pack), "rev": SOURCE}}))
        self.time(FIXED, "extends")

    def sweep(self) -> None:
        """It deletes the logs, which all copies of an aged loop share."""
        self.time(SWEEP, "gc --apply")

    def apart(self) -> None:
        new = self.box.root / "new"
        self.box.git("clone", "--quiet", str(self.box.repo), str(new))
        self.time(APART, "init", "-C", str(new))
        self.time(APART, "demo")

    def expect_all_timed(self) -> None:
        timed = [f"{name.split(',')[0]} " for name in self.stopwatch.figures]
        untimed = {it for it in offered(self.box) if not any(name.startswith(f"{it} ") for name in timed)}
        expect("commands that are not timed", untimed, SERVERS)
