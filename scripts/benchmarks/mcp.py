"""Times every MCP tool on an aged loop."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lib.harness import Mismatch, expect
from lib.project import Json

from . import watch
from .aged import Aged
from .box import Box
from .stopwatch import Stopwatch
from .web import AFTER_A_CHANGE, FIRST

LOOK = "MCP `status`, `show`, `report`, `context`"
CHANGE = "MCP `tell`, `claim`, `checkpoint`, `submit`, `release`"
ADD = "MCP `add_task`"


class Client:
    def __init__(self, server: subprocess.Popen[str], stopwatch: Stopwatch) -> None:
        self.server, self.stopwatch = server, stopwatch
        self.used: set[str] = set()
        hello = {"capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self.ask("initialize", protocolVersion="2025-06-18", **hello)
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def ask(self, method: str, **params: object) -> Json:
        self.send(id=1, method=method, params=params)
        answer = json.loads(next(iter(self.server.stdout or ())))
        if "error" in answer or answer["result"].get("isError"):
            raise Mismatch(f"{params} was answered with {answer}")
        return dict(answer["result"])

    def time(self, group: str, name: str, **arguments: object) -> Json:
        """`name` is the tool's, and after a comma anything else that tells the row apart."""
        tool = name.split(",")[0]
        self.used.add(tool)
        answer = self.stopwatch.time(
            group,
            f"MCP {name}",
            lambda: self.ask("tools/call", name=tool, arguments=arguments),
            lambda: watch.peak_mb(self.server.pid),
            repeat=group == LOOK,
        )
        return dict(json.loads(answer["content"][0]["text"]))


def time_tools(aged: Aged, box: Box, stopwatch: Stopwatch, ready: Iterator[str]) -> None:
    task, pipe = next(ready), subprocess.PIPE
    with subprocess.Popen([box.binary, "mcp"], cwd=box.repo, env=box.env, stdin=pipe, stdout=pipe, text=True) as server:
        client = Client(server, stopwatch)
        client.time(FIRST, "status, as the first call")
        client.time(LOOK, "status")
        client.time(LOOK, "status, with a filter", state=["held"])
        client.time(LOOK, "show", task=aged.landed[0].id)
        client.time(LOOK, "report")
        client.time(CHANGE, "tell", task=task, note="Be brief")
        for ending in ("release", "submit"):
            claimed = client.time(CHANGE, "claim", task=task, **{"as": "bench"})
            Path(claimed["worktree"], "by-mcp.txt").write_text(ending)
            client.time(LOOK, "context", claim=claimed["claim"])
            client.time(CHANGE, "checkpoint", claim=claimed["claim"], note="Begun")
            client.time(CHANGE, ending, claim=claimed["claim"])
            client.time(AFTER_A_CHANGE, "status, after a change")
        client.time(ADD, "add_task", title="Mend the scheduler")
        expect(
            "tools that are not timed", {it["name"] for it in client.ask("tools/list")["tools"]} - client.used, set()
        )
    box.ask("status")
