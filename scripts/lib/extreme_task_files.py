"""Task files at each limit and past it, in the shapes that cost a reader most."""

import json
from collections.abc import Callable

from .extremes import MIB, Case, ready, rows

MOST = 100_000
FULL = 16 * MIB - 100
TOO_MANY = "at most 100000 tasks"
TOO_DEEP = "nested too deeply"
TOO_MUCH = "too many values"
ADD = ("task", "add", "One more")


def case(name: str, ending: str, text: Callable[[], str], says: str, *words: str, code: int = 0) -> Case:
    return Case(name, lambda: {f"t.{ending}": text() + "\n"}, code, says, words or ("status",))


def refused(name: str, ending: str, text: Callable[[], str], says: str, *words: str) -> Case:
    return case(name, ending, text, says, *words, code=2)


def filled(unit: str, before: str = "", after: str = "") -> Callable[[], str]:
    return lambda: before + unit * (FULL // len(unit)) + after


def native(count: int, entry: Callable[[int], str]) -> Callable[[], str]:
    return lambda: "tasks:\n" + rows(count, lambda n: f"- {entry(n)}")


def link(n: int) -> str:
    return f"{{id: t{n}, title: t, needs: [t{n - 1}]}}" if n else "{id: t0, title: t}"


def stories(count: int, priority: Callable[[int], int]) -> Callable[[], str]:
    return lambda: json.dumps(
        {"userStories": [{"id": n, "title": "t", "priority": priority(n), "passes": False} for n in range(count)]}
    )


def story(notes: Callable[[], str]) -> Callable[[], str]:
    return lambda: f'{{"userStories": [{{"title": "t", "notes": {notes()}}}]}}'


def issue(n: int, kind: str = "task", parent: int = -1, blockers: range = range(0)) -> str:
    links = [{"type": "parent-child", "depends_on_id": f"b-{parent}"}, *({"depends_on_id": f"b-{k}"} for k in blockers)]
    return json.dumps({"id": f"b-{n}", "title": "t", "issue_type": kind, "dependencies": links}, separators=(",", ":"))


def blocked_epic(size: int) -> Callable[[], str]:
    """Each of `size` tasks takes on `size` blockers."""
    epic = issue(2 * size, "epic", blockers=range(size))
    return lambda: epic + "\n" + rows(2 * size, lambda n: issue(n, parent=2 * size if n >= size else -1))


def laughs(key: str) -> Callable[[], str]:
    levels = rows(20, lambda n: f"  - &a{n + 1} [{f'*a{n}, ' * 9}]")
    return lambda: f"tasks:\n- title: t\n  {key}:\n  - &a0 [x]\n{levels}"


def shared(first: str, rest: str, count: int = MOST) -> Callable[[], str]:
    return native(count, lambda n: f"{{title: t{n}, {rest if n else first}}}")


def scoped(pattern: str) -> Callable[[], str]:
    return lambda: f"- [ ] a\n  - scope: {pattern}"


CASES = [
    case("native: 100,000 tasks in a chain", "yaml", native(MOST, link), ready(1)),
    case("native: the chain, planned", "yaml", native(MOST, link), '"t99999"', "run", "--dry-run"),
    case("native: the last task added", "yaml", native(MOST - 1, link), "one-more", *ADD),
    refused("native: one task too many added", "yaml", native(MOST, str), TOO_MANY, *ADD),
    refused(
        "native: a circle of 100,000", "yaml", native(MOST, lambda n: link(n or MOST).replace("t100000", "t0")), "cycle"
    ),
    case(
        "native: 2,000 tasks, each needing all before it",
        "yaml",
        native(2000, lambda n: f"{{id: t{n}, title: t, needs: [{rows(n, lambda k: f't{k}', ', ')}]}}"),
        ready(1),
    ),
    case("native: a title of 16 MiB", "yaml", filled("a b ", "tasks:\n- ", "c"), ready(1)),
    refused("native: 4 million tasks", "yaml", filled("- a\n", "tasks:\n"), TOO_MUCH),
    refused("native: 8 million needs", "yaml", filled("a,", "tasks:\n- {title: t, needs: [", "]}"), TOO_MUCH),
    refused("native: 8 million needs in one text", "yaml", filled("a,", "tasks:\n- title: t\n  needs: "), "`a`"),
    case("native: one alias in 100,000 tasks", "yaml", shared("check: &c make", "check: *c"), ready(MOST)),
    case("native: a merge key in 100,000 tasks", "yaml", shared("<<: &c {priority: 1}", "<<: *c"), ready(MOST)),
    refused("native: aliases of a long text", "yaml", shared(f"check: &c {'x' * MIB}", "check: *c"), TOO_DEEP),
    refused("native: aliases of aliases", "yaml", laughs("accept"), r"t\.yaml:\d"),
    refused("native: 16 million brackets", "yaml", filled("[", "tasks: "), r"t\.yaml:1"),
    case("native: 16 MiB of comments", "yaml", filled("# c\n", "tasks:\n", "- a"), ready(1)),
    case("native: an id of 200 bytes", "yaml", native(1, lambda _: f"{{id: {'i' * 200}, title: t}}"), ready(1)),
    refused("native: an id of 201 bytes", "yaml", native(1, lambda _: f"{{id: {'i' * 201}, title: t}}"), "200 bytes"),
    refused("native: an unknown key of 16 MiB", "yaml", filled("k", "? ", "\n: v"), "unknown key"),
    case("checklist: 100,000 equal titles", "md", lambda: "- [ ] Fix\n" * MOST, ready(MOST)),
    case(
        "checklist: one of them edited",
        "md",
        lambda: "- [ ] Fix\n" * MOST,
        "diff",
        "task",
        "edit",
        "fix--2",
        "--priority=1",
    ),
    case("checklist: a heading for each task", "md", lambda: rows(MOST, lambda n: f"# h{n}\np\n- [ ] a"), ready(MOST)),
    case(
        "checklist: long prose and titles above 100,000 tasks",
        "md",
        lambda: (
            rows(6, lambda n: f"{'#' * (n + 1)} {'h' * 2000}\n{'p ' * MOST}")
            + f"\n- {'b' * 2000}\n"
            + "  - [ ] a\n" * MOST
        ),
        ready(MOST),
    ),
    refused("checklist: 2 million tasks", "md", filled("- [ ] a\n"), TOO_MANY),
    refused("checklist: a byte over 16 MiB", "md", lambda: "x" * 16 * MIB, "limit of 16"),
    case(
        "checklist: an add that would pass 16 MiB",
        "md",
        lambda: "- [ ] a\n\n".ljust(16 * MIB - 2, "x"),
        "limit of 16",
        *ADD,
        code=1,
    ),
    case("checklist: 5 million headings", "md", filled("#\n\n", after="- [ ] a"), ready(1)),
    refused("checklist: lists 8 million deep", "md", filled("- ", after="c"), TOO_DEEP),
    case("checklist: quotes 16 million deep", "md", filled(">", "- [ ] a\n\n"), ready(1)),
    case("checklist: 16 MiB of unclosed markup", "md", filled("*a [b <c _d `", "- [ ] a\n\n"), ready(1)),
    case("checklist: 16 MiB of empty lines", "md", filled("\n", "- [ ] a\n", "  b"), ready(1)),
    case("checklist: a million fields", "md", filled("  - accept: a\n", "- [ ] a\n"), ready(1)),
    case(
        "scope: 10,000 long patterns",
        "md",
        lambda: rows(10_000, lambda n: f"- [ ] {n}\n  - scope: {'d/' * 55}{n}/*.rs"),
        ready(10_000),
    ),
    case("scope: 16 KiB of patterns", "md", scoped(("*a" * 256 + ",") * 32), ready(1)),
    refused("scope: a byte more", "md", scoped(("*a" * 256 + ",") * 32 + "b"), "16 KiB"),
    refused("scope: a pattern of 1,001 bytes", "md", scoped("a" * 1001), "1000 bytes"),
    refused("scope: braces 240 deep", "md", scoped("{a," * 240 + "a" + "}" * 240), r"t\.md:2"),
    case(
        "spec-kit: 100,000 tasks, 32 abreast",
        "md",
        lambda: rows(MOST, lambda n: ("" if n % 32 else f"## Part {n}\n") + f"- [ ] T{n} [P] a"),
        ready(32),
    ),
    case("spec-kit: 100,000 phases", "md", lambda: rows(MOST, lambda n: f"## Phase {n}\n- [ ] T{n} a"), ready(1)),
    case("ralphex: 100,000 sections", "md", lambda: "### Task 1: a\n- [ ] b\n" * MOST, ready(1)),
    refused("ralphex: a million sections", "md", filled("### Task 1: a\n"), TOO_MANY),
    case("Ralph: two levels of 50,000, on one line", "json", stories(MOST, lambda n: n % 2), ready(MOST // 2)),
    case("Ralph: the last story added", "json", stories(MOST - 1, lambda n: n), "99999", *ADD),
    case(
        "Ralph: 64 levels around 16 MiB",
        "json",
        story(lambda: "[" * 61 + filled("a", '"', '"')()[:-99] + '"' + "]" * 61),
        ready(1),
    ),
    case(
        "Ralph: 64 levels around 3 million values",
        "json",
        story(lambda: "[" * 61 + "0," * 3_000_000 + "0" + "]" * 61),
        ready(1),
    ),
    refused("Ralph: 100 levels", "json", story(lambda: "[" * 100 + "]" * 100), TOO_DEEP),
    refused("Ralph: 16 million levels", "json", story(lambda: "[" * (FULL // 2) + "]" * (FULL // 2)), TOO_DEEP),
    refused("Ralph: 3 million stories", "json", filled('"ab",', '{"userStories": [', "0]}"), TOO_MANY),
    refused("Ralph: 8 million stories", "json", filled("0,", '{"userStories": [', "0]}"), TOO_MANY),
    case(
        "Task Master: 100,000 tasks in a chain",
        "json",
        lambda: json.dumps({"tasks": [{"id": n, "title": "t", "dependencies": [n - 1][:n]} for n in range(MOST)]}),
        ready(1),
    ),
    case(
        "ralphy: 100,000 tasks in 10 groups",
        "yaml",
        native(MOST, lambda n: f"{{title: t, parallel_group: {n % 10 + 1}}}"),
        ready(MOST // 10),
    ),
    refused("ralphy: aliases of aliases", "yaml", laughs("completed"), TOO_DEEP),
    refused("ralphy: 8 million values", "yaml", filled("a,", "tasks:\n- completed: [", "]"), "no title"),
    case("beads: 100,000 issues", "jsonl", lambda: rows(MOST, issue), ready(MOST)),
    case(
        "beads: epics 64 deep",
        "jsonl",
        lambda: rows(MOST, lambda n: issue(n, "epic", n - 1) if n < 63 else issue(n, parent=62)),
        ready(MOST - 63),
    ),
    refused("beads: parents 65 deep", "jsonl", lambda: rows(65, lambda n: issue(n, parent=n - 1)), "64 levels"),
    case("beads: a million inherited needs", "jsonl", blocked_epic(990), ready(990)),
    refused("beads: 400 million inherited needs", "jsonl", blocked_epic(20_000), "dependencies"),
]
