"""nightloop beside other loop drivers and plain bash, with an instant agent and one worktree a task."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from lib.harness import Mismatch, call, output
from lib.project import BASE

from . import table
from .box import Bench, Box

PEERS = {"ralphy": ["ralphy-cli@4.7.2"], "ralph-tui": ["ralph-tui@0.11.0", "bun@1.5.0"]}
EACH = "xargs -P $W -n 1 --process-slot-var=SLOT <jobs.txt bash -ec '%s'"
LAND = "(cd $dir && claude -p $0); flock ../lock git merge -q --no-ff --no-edit $0"
# One `git worktree` fails if it reads another's half-written record. Only that is locked, and not the files' writing.
WORKTREE = "flock ../lock git worktree"
FRESH = (
    f"dir=../$0; {WORKTREE} add -q --no-checkout -b $0 $dir night; git -C $dir reset -q --hard; "
    f"{LAND}; rm -r $dir; {WORKTREE} remove $dir"
)
# It checks out by id, because a checkout by name races with the merges.
REUSED = (
    f"dir=../slot$SLOT; [ -d $dir ] || {WORKTREE} add -q --no-checkout --detach $dir; "
    f"git -C $dir checkout -qf -b $0 $(git rev-parse night); git -C $dir clean -qfd; {LAND}"
)
COMMANDS = {
    "nightloop": "nightloop run",
    "bash-fresh": EACH % FRESH,
    "bash-reused": EACH % REUSED,
    "ralphy": "ralphy --yaml tasks.yaml --parallel --max-parallel $W --base-branch night",
    "ralph-tui": "ralph-tui run --prd prd.json --no-tui --no-setup --no-notify --parallel $W --direct-merge",
}
# How many times less than the fastest peer a task must take, by the repository's size.
TARGETS = {200: 2, 20_000: 5}


@dataclass(frozen=True)
class Figures:
    seconds_a_task: float
    peak_mb: float


def installed(peer: str) -> Path:
    """The folder that holds the peer's programs."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nightloop-peers" / peer
    programs, mark = folder / "node_modules/.bin", folder / "+".join(PEERS[peer])
    if not mark.exists():
        folder.mkdir(parents=True, exist_ok=True)
        output(["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *PEERS[peer]], folder)
        mark.touch()
    return programs


def prepare(box: Box, tool: str, tasks: int, workers: int) -> None:
    box.git("checkout", "--quiet", "-b", "night")
    box.configure(tasks, workers=workers)
    if tool == "nightloop":
        (box.bin / "nightloop").symlink_to(box.binary)
        return
    if tool in PEERS:
        box.env["PATH"] += f":{installed(tool)}"
    stories = [{"id": job, "title": job, "passes": False} for job in box.jobs]
    grouped = [{"title": job, "completed": False, "parallel_group": 1} for job in box.jobs]
    box.write(
        {
            ".gitignore": ".ralph-tui/*\n!.ralph-tui/config.toml\n",
            "jobs.txt": "\n".join(box.jobs) + "\n",
            "tasks.yaml": json.dumps({"tasks": grouped}),
            "prd.json": json.dumps({"name": "bench", "userStories": stories}),
            ".ralph-tui/config.toml": 'configVersion = "2.1"\nagent = "claude"\n'
            "autoCommit = true\nmaxIterations = 0\niterationDelay = 0\n",
        }
    )
    box.commit("Give the tasks in each peer's format")


def measure(bench: Bench, tool: str, files: int, workers: int) -> Figures:
    """One run with no network and a PID namespace of its own, so that nothing outlives it."""
    with bench.box(bench.seed(files)) as box:
        prepare(box, tool, bench.sizes.tasks, workers)
        if files >= max(TARGETS):
            # Or the disk would still be writing the copy, and the first tool to call fsync would pay.
            output(["sync", "--file-system", box.root], box.root)
        usage = box.root / "usage"
        timed = shlex.join(["time", "-o", str(usage), "-f", "%e %M", "bash", "-c", COMMANDS[tool]])
        unshare = ["unshare", *(["-r"] if os.geteuid() else []), "-n", "-p", "-f", "--kill-child", "--mount-proc"]
        script = f"ip link set lo up; command {timed}; exit"
        ended = call([*unshare, "bash", "-c", script], box.repo, {**box.env, "W": str(workers)})
        try:
            box.expect_landed(BASE if tool == "nightloop" else "night")
        except Mismatch as problem:
            raise Mismatch(f"{problem}\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}") from None
        seconds, kilobytes = usage.read_text().split()[-2:]
        return Figures(float(seconds) / bench.sizes.tasks, int(kilobytes) * 1024 / 1e6)


def against_fastest(files: int, results: dict[str, Figures]) -> list[object] | None:
    peers = [tool for tool in results if tool in PEERS]
    if "nightloop" not in results or not peers:
        return None
    fastest = min(peers, key=lambda tool: results[tool].seconds_a_task)
    ratio = results[fastest].seconds_a_task / results["nightloop"].seconds_a_task
    verdict = table.UNJUDGED
    if files in TARGETS:
        verdict = table.judged(f"at least {TARGETS[files]}x", ratio >= TARGETS[files])
    return [fastest if len(peers) == len(PEERS) else f"{fastest} (the only one measured)", f"{ratio:.2f}x", *verdict]


def run(bench: Bench) -> None:
    sizes = bench.sizes
    rows: list[list[object]] = []
    verdicts: list[list[object]] = []
    failures: list[str] = []
    for files, workers in product(sizes.files, sizes.workers):
        results: dict[str, Figures] = {}
        for tool in sizes.tools:
            case = f"{tool}, {files:,} files, {workers} workers"
            print(case, file=sys.stderr, flush=True)
            try:
                results[tool] = measure(bench, tool, files, workers)
            except Mismatch as problem:
                failures.append(f"{case}: {problem}")
        ours = results.get("nightloop")
        for tool in sizes.tools:
            cells = ["FAILED", "", ""]
            if got := results.get(tool):
                ratio = f"{got.seconds_a_task / ours.seconds_a_task:.2f}x" if ours else ""
                cells = [f"{got.seconds_a_task:.3f}", ratio, f"{got.peak_mb:.0f}"]
            rows.append([f"{files:,}", workers, tool, *cells])
        if verdict := against_fastest(files, results):
            verdicts.append([f"{files:,}", workers, *verdict])
    table.show(
        ["files", "workers", "tool", "seconds a task", "against nightloop", "peak MB"],
        rows,
        f"{sizes.tasks} tasks, from no worktrees, start-up included. Only nightloop runs a gate (`true`) or a sandbox. "
        "The agent commits only for tools that need it to. Peak memory is that of the largest process, git included.",
    )
    if verdicts:
        table.show(["files", "workers", "fastest peer", "its time over nightloop's", "target", "verdict"], verdicts)
    if failures:
        raise Mismatch("\n".join(failures))
