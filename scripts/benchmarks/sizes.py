"""How large each section is. Every field is an option of scripts/bench."""

from dataclasses import dataclass, field
from typing import Any

TOOLS = ("nightloop", "bash-fresh", "bash-reused", "ralphy", "ralph-tui")


def option(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Sizes:
    tools: tuple[str, ...] = option(TOOLS, "peers: what to run")
    files: tuple[int, ...] = option((200, 20_000), "peers: repository sizes; other sections use the smallest")
    workers: tuple[int, ...] = option((1, 4), "peers: worker counts")
    tasks: int = option(50, "peers: tasks; ralph-tui does nothing with fewer than 3")
    night_tasks: int = option(32, "night: tasks")
    night_workers: int = option(8, "night: workers")
    night_seconds: float = option(5.0, "night: how long a session and a gate sleep")
    scale_tasks: int = option(100, "scale: tasks in the baseline")
    scale_workers: int = option(4, "scale: workers in the baseline")
    many_tasks: int = option(1000, "scale: tasks in the long list")
    many_workers: int = option(64, "scale: workers in the wide run")
    year_nights: int = option(365, "year: nights; at least 2")
    year_tasks: int = option(100, "year: tasks a night; at least 4")
    year_log_mb: int = option(100, "year: megabytes in the log of the session that is shown")
    year_further: int = option(10, "year: further tasks in the longer run; at most 15")
    year_calls: int = option(7, "year: calls to take the median of")
    printed_mb: int = option(1000, "memory: megabytes that a session prints")
    idle_seconds: float = option(20.0, "idle: how long to watch")
    cluster_tasks: int = option(20, "cluster: tasks in the warm run")
    cluster_workers: int = option(256, "cluster: workers under one driver")
    warm_tasks: int = option(10, "warm: tasks")
    packages: tuple[str, ...] = option(("rust", "node"), "warm: which packages")


SMOKE = Sizes(
    tools=("nightloop", "bash-fresh", "bash-reused"),
    files=(20,),
    workers=(2,),
    tasks=2,
    night_tasks=2,
    night_workers=2,
    night_seconds=0.1,
    scale_tasks=2,
    scale_workers=2,
    many_tasks=4,
    many_workers=4,
    year_nights=4,
    year_tasks=4,
    year_log_mb=1,
    year_further=1,
    year_calls=1,
    printed_mb=1,
    idle_seconds=0.2,
    cluster_tasks=2,
    cluster_workers=3,
    warm_tasks=2,
)
