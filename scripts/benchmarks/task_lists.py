"""One list of tasks, in three of the formats that nightloop reads."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

DESCRIPTION = "Cover it with a test, and keep the old behaviour."


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    needs: list[str]


def entry(number: int, night: int) -> Entry:
    """Each night's numbers start again, so its ids are those that nightloop gives to a numbered list's."""
    name = f"job-{{:04}}{f'--{night}' if night > 1 else ''}".format
    needs = [name(number - 1)] if number % 25 == 0 else []
    return Entry(name(number), f"Handle case {number} of feature {night} in the importer", needs)


def native(entries: Sequence[Entry]) -> tuple[str, str]:
    def item(it: Entry) -> str:
        needs = "".join(f"    needs: [{need}]\n" for need in it.needs)
        return f"  - id: {it.id}\n    title: {it.title}\n    description: {DESCRIPTION}\n{needs}"

    return "tasks.yaml", "tasks:\n" + "".join(map(item, entries))


def checklist(entries: Sequence[Entry]) -> tuple[str, str]:
    def item(it: Entry) -> str:
        needs = "".join(f"  - needs: {need}\n" for need in it.needs)
        return f"- [ ] {it.title}\n  - id: {it.id}\n{needs}\n  {DESCRIPTION}\n"

    return "TODO.md", "".join(map(item, entries))


def ralph(entries: Sequence[Entry]) -> tuple[str, str]:
    stories = [
        {"id": it.id, "title": it.title, "description": DESCRIPTION, "dependsOn": it.needs, "passes": False}
        for it in entries
    ]
    return "prd.json", json.dumps({"userStories": stories}, indent=2)


FORMS: dict[str, Callable[[Sequence[Entry]], tuple[str, str]]] = {
    "YAML": native,
    "checklist": checklist,
    "Ralph": ralph,
}
