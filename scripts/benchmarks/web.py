"""Times every route and page of the dashboard on an aged loop."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

from lib.harness import SCRIPTS, expect
from lib.served import chromium, started

from . import watch
from .aged import Aged
from .box import Box
from .stopwatch import Stopwatch

FIRST = "a server's first call"
AFTER_A_CHANGE = "its first call after a task changes state"
READ = "HTTP `GET`"
CHANGE = "HTTP `POST`"
PAGE = "a page, until drawn in Chromium"
IS_DRAWN = "() => document.querySelector('h1') && !document.querySelector('.loading') && performance.now()"


def offered() -> set[str]:
    """The API's routes. A router cannot be asked for them, so they are read from its source."""
    source = "".join(path.read_text() for path in (SCRIPTS.parent / "src/web").glob("*.rs"))
    verbs = re.findall(r'\("(\w+)", Verb::', source)
    return {*re.findall(r'\.route\(\s*"(/api/[^"]+)"', source), *(f"/api/tasks/{{id}}/{verb}" for verb in verbs)}


class Client:
    def __init__(self, url: str, pid: int, stopwatch: Stopwatch) -> None:
        self.url, self.pid, self.stopwatch = urlsplit(url), pid, stopwatch
        self.used: set[str] = set()

    def call(self, path: str, body: object) -> None:
        token = parse_qs(self.url.query)["token"][0]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self.url.netloc)) as connection:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            answer = response.read()
        expect(f"the status of {path}, which answered {answer[:200]!r}", response.status, 200)

    def time(self, group: str, name: str, **values: object) -> None:
        """`name` is the route as the router has it, with any query, and after a comma anything that tells it apart."""
        route = name.split(",")[0]
        self.used.add(route.split("?")[0])
        path, body = route.format(**values), {"message": "A note"} if group == CHANGE else None
        self.stopwatch.time(group, name, lambda: self.call(path, body), lambda: watch.peak_mb(self.pid), group == READ)


def time_routes(client: Client, aged: Aged, task: str) -> None:
    done = aged.landed[0].id
    client.time(FIRST, "/api/overview, as the first call")
    for name in (
        "/",
        "/api/loops",
        "/api/overview",
        "/api/inbox",
        "/api/graph",
        "/api/runs",
        "/api/runs/census",
        "/api/tasks",
        "/api/tasks?state=held",
        "/api/tasks?search=case+7",
        "/api/tasks/{id}",
        "/api/tasks/{id}/diff",
        "/api/sessions",
        "/api/sessions/{task}/{attempt}",
        "/api/sessions/{task}/{attempt}/transcript",
        "/api/sessions/{task}/{attempt}/transcript?after=0",
        "/api/events?run={run}&follow=false",
    ):
        client.time(READ, name, id=done, task=done, attempt=1, run=aged.nights)
    client.time(READ, "/api/runs/{id}", id=aged.nights)
    judged = {"accept": aged.landed[1].id, "reject": aged.landed[-2].id}
    for verb, target in {"tell": task, "hold": task, "unblock": task, **judged}.items():
        client.time(CHANGE, f"/api/tasks/{{id}}/{verb}", id=target)
        client.time(AFTER_A_CHANGE, "/api/overview, after a change")
    expect("routes that are timed", client.used - {"/"}, offered())


def time_pages(client: Client, done: str) -> None:
    pages = {name: name for name in ("inbox", "night", "runs", "tasks")}
    pages |= {"task": f"tasks/{done}", "session": f"sessions/{done}/1"}
    with chromium() as browser, browser.new_page() as page:
        for name, path in [*pages.items()] * min(client.stopwatch.calls, 3):
            page.goto("about:blank")
            page.goto(f"{client.url.geturl()}#/default/{path}")
            taken = float(page.wait_for_function(IS_DRAWN, timeout=120_000).json_value())
            expect(f"errors on {path}", page.get_by_role("alert").all_inner_texts(), [])
            client.stopwatch.note(PAGE, f"the page `{name}`", taken, watch.peak_mb(client.pid))


def time_dashboard(aged: Aged, box: Box, stopwatch: Stopwatch, ready: Iterator[str], with_pages: bool) -> None:
    with started(box, "serve") as server:
        client = Client(json.loads(next(iter(server.stdout or ())))["url"], server.pid, stopwatch)
        time_routes(client, aged, next(ready))
        if with_pages:
            time_pages(client, aged.landed[0].id)
