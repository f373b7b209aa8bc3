"""Two short, real nights, taken apart into the story of each task, which an aged loop then tells many times."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lib.project import BASE

from .box import Box

COMMIT = re.compile(r"\b[0-9a-f]{40}\b")
PLAIN, RETRIED, UNBLOCKED, REJECTED, HELD = (f"job-{number:04}" for number in range(1, 6))
KEYS = {"gates": {"test": "test ! -e broken"}, "reviewer": "claude", "failure_streak": 20}
SESSION = f"""
case $NIGHTLOOP_ROLE/$job/$NIGHTLOOP_ATTEMPT in
    review/*) echo '{{"verdict": "pass", "findings": []}}' >"$NIGHTLOOP_REPLY" ;;
    */{RETRIED}/1 | */{UNBLOCKED}/[123] | */{HELD}/*) echo "$NIGHTLOOP_ATTEMPT" >broken ;;
    *) rm -f broken ;;
esac
"""


@dataclass(frozen=True)
class Event:
    in_run: bool
    kind: str
    body: str


@dataclass(frozen=True)
class Story:
    task: str
    events: list[Event]
    # The ref and the message of each commit that it made.
    commits: dict[str, tuple[str, str]]
    # Its row of the store's `tasks`, after the id.
    row: tuple[str | None, int, str]
    # The same once a person has accepted it, and that verdict. A held task has neither.
    accepted: tuple[tuple[str | None, int, str], Event] | None
    logs: Path


class Pattern:
    def __init__(self, box: Box) -> None:
        self.box = box
        box.session(SESSION)
        box.configure(5, **KEYS)
        box.run("needs_human", 3)
        box.ask("unblock", UNBLOCKED, "-m", "Look at the gate's output")
        box.ask("review", "reject", REJECTED, "-m", "It misses a case")
        box.run("needs_human", 3)
        unjudged = {task: (self.events(task), self.row(task)) for task in box.jobs}
        self.stories = {}
        for task, (events, row) in unjudged.items():
            if task != HELD:
                box.ask("review", "accept", task)
            accepted = (self.row(task), self.events(task)[-1]) if task != HELD else None
            logs = box.state / "logs/tasks" / task
            self.stories[task] = Story(task, events, dict(self.commits(task)), row, accepted, logs)
        box.ask("promote")
        box.git("commit", "--quiet", "--allow-empty", "-m", "Move the source")
        box.ask("sync")
        # The first of each kind among the events of no task.
        self.general = {event.kind: event for event in reversed(self.events(None))}

    def query(self, text: str, *values: object) -> list[sqlite3.Row]:
        with closing(sqlite3.connect(self.box.state / "store.db")) as store:
            return store.execute(text, values).fetchall()

    def events(self, task: str | None) -> list[Event]:
        rows = self.query("SELECT run IS NOT NULL, kind, body FROM events WHERE task IS ? ORDER BY seq", task)
        return [Event(*row) for row in rows]

    def row(self, task: str) -> tuple[str | None, int, str]:
        [(done, claimed, record)] = self.query("SELECT done, claimed, record FROM tasks WHERE id = ?", task)
        return done, claimed, record

    def commits(self, task: str) -> Iterator[tuple[str, tuple[str, str]]]:
        for ref in self.box.branches():
            if ref == BASE or task in ref:
                ends = [ref] if ref == BASE else ["--max-count=1", ref]
                for commit in self.box.git("rev-list", f"--grep={task}", *ends).split():
                    yield commit, (ref, self.box.git("log", "--max-count=1", "--format=%B", commit) + "\n")
