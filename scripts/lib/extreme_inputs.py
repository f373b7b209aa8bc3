"""The config, what people type, what agents print, and requests to the servers, at each limit and past it."""

import json
import os
import signal
from collections.abc import Callable
from http.client import HTTPConnection
from urllib.parse import urlsplit

from .extremes import CONFIG, MIB, Case, Process, ready, rows

PROMPT = ".nightloop/prompts/implement.md"
LANDED = r'"landed":\s*\[\s*"a"'
TELL = ("tell", "a", "-m")


def config(more: str) -> Callable[[], dict[str, str]]:
    return lambda: {"nightloop.yaml": f"tasks: t.md\n{CONFIG}{more}"}


def sized(size: int) -> Callable[[], dict[str, str]]:
    return lambda: {"nightloop.yaml": f"tasks: t.md\n{CONFIG}".ljust(size, "#")}


def night(name: str, script: str, code: int, says: str, more: str = "", tasks: str = "- [ ] a\n") -> Case:
    """A run whose agent makes a change, and then goes on with `script`."""
    settings = f"tasks: t.md\nagent: {{command: {json.dumps(['bash', '-c', f'echo 1 >a; {script}'])}}}\n"
    settings += f"gates: {{}}\nsandbox: off\nattempts: 1\n{more}"
    return Case(name, lambda: {"nightloop.yaml": settings, "t.md": tasks}, code, says, ("run",))


def asking(size: int) -> str:
    return f"""printf '{{"question": "Why?"%{size - 20}s}}' '' >"$NIGHTLOOP_REPLY" """


def post(size: int) -> Callable[[Process], str]:
    def talk(server: Process) -> str:
        url = urlsplit(json.loads(next(iter(server.stdout or ())))["url"])
        token = (url.fragment or url.query).rpartition("=")[2]
        connection = HTTPConnection(url.netloc)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("POST", "/api/tasks/a/tell", '{"message": "' + "m" * (size - 15) + '"}', headers)
        status = connection.getresponse().status
        connection.close()
        os.killpg(server.pid, signal.SIGINT)
        return f"status {status}"

    return talk


def add_over_mcp(size: int) -> Callable[[Process], str]:
    def talk(server: Process) -> str:
        def ask(number: int, method: str, **params: object) -> str:
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            return next(iter(server.stdout or ()), "")

        ask(1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"})
        added = ask(2, "tools/call", name="add_task", arguments={"title": "Big", "description": "d" * size})
        shown = ask(3, "tools/call", name="show", arguments={"task": "big"})
        return f"{added}the next answer is {'short' if 0 < len(shown) < 100_000 else 'wrong'}{server.communicate()[0]}"

    return talk


CASES = [
    Case("config: 1 MiB", sized(MIB), 0, ready(1)),
    Case("config: a byte more", sized(MIB + 1), 2, "limit of 1.0 MiB"),
    Case("config: 256 workers, 100 attempts", config("workers: 256\nattempts: 100\n"), 0, ready(1)),
    Case("config: 257 workers", config("workers: 257\n"), 2, "1 to 256"),
    Case("config: 101 attempts", config("attempts: 101\n"), 2, "1 to 100"),
    Case("config: a timeout of a year", config("timeout: 8760h\n"), 0, ready(1)),
    Case("config: a timeout of over a year", config("timeout: 8761h\n"), 2, "within a year"),
    Case("config: loops in loops, 1,000 deep", config("loops: {a: {" * 1000 + "}}" * 1000), 2, "nested too deeply"),
    Case(
        "config: 50,000 loops",
        config("loops:\n" + rows(50_000, lambda n: f" l{n}: {{}}")),
        0,
        ready(1),
        ("status", "--loop=l1"),
    ),
    Case("config: 1,000 patterns", config(f"tests: [{rows(1000, lambda n: f'd{n}/*.c', ',')}]"), 0, ready(1)),
    Case("config: one more", config(f"tests: [{rows(1001, lambda n: f'd{n}/*.c', ',')}]"), 2, "1000"),
    Case("config: a `setup` of over 100 KiB", config(f"setup: {'s' * ((100 << 10) + 1)}"), 2, "100 KiB"),
    Case("prompt: 1 MiB", lambda: {PROMPT: "p" * MIB}, 0, '"a"', ("run", "--dry-run")),
    Case("prompt: a byte more", lambda: {PROMPT: "p" * (MIB + 1)}, 2, "limit of 1.0 MiB", ("run", "--dry-run")),
    Case(
        "prompt: loops without end",
        lambda: {PROMPT: "{% for a in range(9999) %}" * 3 + "p" + "{% endfor %}" * 3},
        2,
        "implement.md",
        ("run", "--dry-run"),
    ),
    Case("intent: a byte over 1 MiB", lambda: {"i.md": "i" * (MIB + 1)}, 2, "limit of 1.0 MiB", ("plan", "i.md")),
    Case("note: 64 KiB", dict, 0, '"a"', (*TELL, "n" * (64 << 10))),
    Case("note: a byte more", dict, 2, "64 KiB", (*TELL, "n" * ((64 << 10) + 1))),
    Case("request id: 200 bytes", dict, 0, '"a"', (*TELL, "n", "--request-id", "r" * 200)),
    Case("request id: a byte more", dict, 2, "200 bytes", (*TELL, "n", "--request-id", "r" * 201)),
    Case("claim: a name of 80 characters", dict, 0, "worktree", ("claim", "a", "--as", "é" * 80)),
    Case("claim: one more", dict, 2, "80 characters", ("claim", "a", "--as", "é" * 81)),
    night("run: an agent that prints 1,500 MiB on one line", "head -c 1500M /dev/zero", 0, LANDED),
    night("run: an agent that prints 20 million lines", "yes | head -n 20000000", 0, LANDED),
    night("run: a reply of 1 MiB", asking(MIB), 3, r"Why\?"),
    night("run: a reply of a byte more", asking(MIB + 1), 0, "reply file .* limit of 1.0 MiB"),
    night("run: a change over `limits.added`", "head -c 2M /dev/zero >b", 3, "did not land", "limits: {added: 1MiB}"),
    night("run: a description of 15 MiB", "cat >/dev/null", 0, LANDED, tasks="- [ ] a\n\n  " + "d" * 15 * MIB),
    night("run: a check of 100 KiB", "", 0, LANDED, tasks="- [ ] a\n  - check: " + "test -e a #".ljust(100 << 10, "c")),
    night(
        "run: a check of a byte more",
        "",
        2,
        "t.md:1",
        tasks="- [ ] a\n  - check: " + "test -e a #".ljust((100 << 10) + 1, "c"),
    ),
    Case("serve: a body of 64 KiB", dict, 0, "status 200", ("serve",), post(64 << 10)),
    Case("serve: a byte more", dict, 0, "status 413", ("serve",), post((64 << 10) + 1)),
    Case("mcp: a message of 15 MiB", dict, 0, r'(?s)"added".*is short', ("mcp",), add_over_mcp(15 * MIB)),
    Case("mcp: a message of 17 MiB", dict, 0, r"(?s)Invalid request.*is short", ("mcp",), add_over_mcp(17 * MIB)),
]
