"""A loop after many nights: its commits, branches, journal, records, logs and reports, all copied from a pattern.

Of 100 tasks, 12 land at the second try, 2 after a hold, and 1 after a rejection. A person accepts the work of nine
nights in ten. The first half of the nights are promoted by fast-forward and the rest by squash, which leaves their
commits on the base alone. The last night is neither reviewed nor promoted, and some of its tasks are held.
"""

import json
import os
import shutil
import sqlite3
import textwrap
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lib.harness import expect
from lib.project import BASE

from . import history, task_lists
from .box import Bench, Box
from .pattern import COMMIT, HELD, KEYS, PLAIN, REJECTED, RETRIED, UNBLOCKED, Event, Pattern, Story
from .task_lists import Entry

DAY = 86_400_000
HELD_TASKS = 3
OPEN_TASKS = 30
SOURCE = "main"


def story_of(count: int) -> str:
    """For the loop's `count`th task."""
    return {2: UNBLOCKED, 52: UNBLOCKED, 4: REJECTED}.get(count % 100, RETRIED if count % 100 % 8 == 7 else PLAIN)


class Teller:
    """Writes the nights into a repository and its store."""

    def __init__(self, pattern: Pattern, box: Box, past: history.History, store: sqlite3.Connection) -> None:
        self.pattern, self.box, self.past, self.store = pattern, box, past, store
        self.at = self.run = self.told = 0
        self.synced = past.tips[SOURCE]
        # Since the last promotion: the base's commits with their messages, and the files that they changed.
        self.landed: dict[str, str] = {}
        self.changed: dict[str, str] = {}

    def journal(self, event: Event, task: str | None, body: str) -> None:
        self.at += 1000
        row = (self.at, self.run if event.in_run else None, event.kind, task, body)
        self.store.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def note(self, kind: str, **fields: object) -> None:
        event = self.pattern.general[kind]
        body = json.loads(COMMIT.sub(self.past.tips[BASE], event.body)) | fields
        self.journal(event, None, json.dumps(body, separators=(",", ":")))

    def tell(self, story: Story, entry: Entry, is_accepted: bool) -> None:
        made: dict[str, str] = {}

        def retold(text: str) -> str:
            text = text.replace(f"Do {story.task}", "\0").replace(story.task, entry.id).replace("\0", entry.title)
            return COMMIT.sub(lambda found: commit(found[0]), text)

        def commit(original: str) -> str:
            if original in story.commits and original not in made:
                branch, message = map(retold, story.commits[original])
                path = f"past/{self.told % 13}/{self.told % 17}.txt"
                files = {path: f"{entry.title}\nversion {len(made)}\n"}
                made[original] = self.past.commit(branch, [self.past.tips[BASE]], self.at, message, files)
                if branch == BASE:
                    self.landed[made[original]] = message
                    self.changed |= files
            return made.get(original, self.past.tips[BASE])

        self.told += 1
        row, *verdict = story.accepted if is_accepted and story.accepted else (story.row,)
        for event in (*story.events, *verdict):
            self.journal(event, entry.id, retold(event.body))
        done, claimed, record = row
        self.store.execute(
            "INSERT INTO tasks (id, done, claimed, record) VALUES (?, ?, ?, ?)",
            (entry.id, done and retold(done), claimed, retold(record)),
        )

    def promote(self, by_squash: bool) -> None:
        past, base = self.past, self.past.tips[BASE]
        if by_squash:
            quotes = [f"commit {it}\n\n{textwrap.indent(text, '    ')}" for it, text in reversed(self.landed.items())]
            message = "\n".join(["Squashed commit of the following:\n", *quotes])
            squash = past.commit(SOURCE, [past.tips[SOURCE]], self.at, message, self.changed)
            trailers = "".join(f"Nightloop-Promoted: {commit}\n" for commit in self.landed)
            past.commit(BASE, [base, squash], self.at, f"Merge {SOURCE} into {BASE}\n\n{trailers}", {})
            self.note("synced", source=squash, promoted=list(self.landed))
        else:
            past.move(SOURCE, base)
            self.note("promoted")
        self.synced, self.landed, self.changed = past.tips[SOURCE], {}, {}

    def night(self, run: int, nights: int, tasks: int, logs: Path) -> list[Entry]:
        self.run, self.at, is_last = run, int(time.time() * 1000) - (nights - run + 1) * DAY, run == nights
        self.note("run_started")
        self.note("gate_ran")
        entries = [task_lists.entry(number, run) for number in range(1, tasks + 1 + HELD_TASKS * is_last)]
        first_told: dict[str, Path] = {}
        for at, entry in enumerate(entries):
            story = self.pattern.stories[story_of(self.told) if at < tasks else HELD]
            self.tell(story, entry, is_accepted=not is_last and run % 10 > 0)
            # A file can have only so many links, so each night has its own originals.
            if original := first_told.get(story.task):
                link_all(str(original), f"{logs}/{entry.id}")
            else:
                first_told[story.task] = shutil.copytree(story.logs, logs / entry.id)
        self.note("run_stopped")
        shutil.copy(self.pattern.box.state / "reports/1.html", self.box.state / f"reports/{run}.html")
        if not is_last:
            self.promote(by_squash=run > nights // 2)
        return entries


def link_all(folder: str, copy: str) -> None:
    os.mkdir(copy)
    for entry in os.scandir(folder):
        (link_all if entry.is_dir() else os.link)(entry.path, f"{copy}/{entry.name}")


class Aged:
    def __init__(self, bench: Bench, pattern: Pattern, nights: int, tasks: int, log_mb: int) -> None:
        """The last night's first session printed `log_mb` megabytes."""
        root = bench.folder / f"aged-{nights}-{tasks}-{log_mb}"
        self.bench, self.nights, self.repo, self.logs = bench, nights, root / "repo", root / "logs"
        self.logs.mkdir(parents=True)
        box = Box(root, bench.binary)
        box.copy(bench.seed(min(bench.sizes.files)))
        (box.state / "reports").mkdir(parents=True)
        shutil.copytree(pattern.box.state / "logs/driver", box.state / "logs/driver")
        with closing(sqlite3.connect(box.state / "store.db")) as store:
            store.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -300000")
            for (statement,) in pattern.query("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL"):
                store.execute(statement)
            store.execute(f"PRAGMA user_version = {pattern.query('PRAGMA user_version')[0][0]}")
            with store, history.written(box, SOURCE, BASE) as past:
                teller = Teller(pattern, box, past, store)
                told = [teller.night(run, nights, tasks, self.logs) for run in range(1, nights + 1)]
                store.execute("INSERT INTO facts VALUES ('base', ?)", [past.tips[BASE]])
            [(self.events,)] = store.execute("SELECT count(*) FROM events")
            store.execute("PRAGMA journal_mode = WAL")
        box.git("update-ref", f"refs/nightloop/default/source/{SOURCE}", teller.synced)
        self.earlier = [entry for entries in told[:-1] for entry in entries]
        self.landed, self.held = told[-1][:tasks], told[-1][tasks:]
        self.open = [task_lists.entry(number, nights + 1) for number in range(1, OPEN_TASKS + 1)]
        self.failed_branches = sum("/failed/" in branch for branch in box.branches())
        log = self.logs / self.landed[0].id / "1/session.log"
        text = log.read_bytes()
        log.unlink()
        log.write_bytes(text * (log_mb * 10**6 // len(text)))

    @contextmanager
    def box(self, form: str, is_pruned: bool) -> Iterator[Box]:
        """A copy to work on. A pruned task file has only the last night's tasks and the next's."""
        with self.bench.box(self.repo) as box:
            entries = [*([] if is_pruned else self.earlier), *self.landed, *self.held, *self.open]
            name, text = task_lists.FORMS[form](entries)
            box.write({"nightloop.yaml": json.dumps({"tasks": name, "agent": "claude", **KEYS}), name: text})
            (box.repo / ".git/info").mkdir(exist_ok=True)
            (box.repo / ".git/info/exclude").write_text(f"/nightloop.*\n/{name}\n")
            # They are too many to copy.
            self.logs.rename(box.state / "logs/tasks")
            try:
                yield box
            finally:
                (box.state / "logs/tasks").rename(self.logs)

    def expect_accepted(self, box: Box, is_pruned: bool) -> None:
        """nightloop must find the loop sound, and as it was told."""
        box.ask("doctor")
        status, report = box.ask("status"), box.ask("report")
        expect("tasks done", status["done"], len(self.landed) + (0 if is_pruned else len(self.earlier)))
        expect("tasks held", status["queues"]["held"]["total"], len(self.held))
        expect("the last run", status["last_run"]["run"], self.nights)
        expect("landings to promote", report["unpromoted"], len(self.landed))
