"""Every command, route and tool, on a small loop and after a year of nights at ten times the usual size."""

from collections.abc import Mapping, Sequence

from . import commands, mcp, table, web
from .aged import Aged
from .box import Bench
from .commands import Commands
from .pattern import Pattern
from .stopwatch import Figure, Stopwatch
from .task_lists import FORMS

SMALL = {"nights": 3, "tasks": 10, "log_mb": 1}
GROUPS = (
    *(commands.FIXED, commands.LOOK, commands.REPORT, commands.NOTE, commands.DAY, commands.GATED, commands.MERGE),
    *(commands.EDIT, commands.REREAD, commands.START, commands.FURTHER, commands.STOP),
    *(web.READ, web.CHANGE, web.PAGE, mcp.LOOK, mcp.CHANGE, mcp.ADD, web.FIRST, web.AFTER_A_CHANGE),
    *(commands.WHOLE, commands.LOST, commands.SWEEP, commands.APART),
)
BY_FORM = ("status", "status, after the task file changed", "task add", "task tick", "run, for each further task")

Figures = Mapping[str, Figure]


def everything(aged: Aged, is_pruned: bool, is_last_use: bool, is_small: bool = False) -> Figures:
    """The slowest parts are left for a loop's last use."""
    stopwatch = Stopwatch(aged.bench.sizes.year_calls)
    with aged.box("YAML", is_pruned) as box:
        aged.expect_accepted(box, is_pruned)
        timer = Commands(aged, box, stopwatch)
        timer.looks()
        web.time_dashboard(aged, box, stopwatch, timer.ready, with_pages=is_last_use)
        mcp.time_tools(aged, box, stopwatch, timer.ready)
        timer.stepping_in()
        timer.day_shift()
        timer.nights(aged.bench.sizes.year_further)
        timer.stop()
        timer.promotions()
        timer.lost_store()
        timer.edits()
        timer.housekeeping()
        if is_last_use:
            timer.sweep()
        if is_small:
            timer.apart()
            timer.expect_all_timed()
    return stopwatch.figures


def in_form(aged: Aged, form: str, is_pruned: bool) -> Figures:
    """What depends on the task file's format."""
    stopwatch = Stopwatch(aged.bench.sizes.year_calls)
    with aged.box(form, is_pruned) as box:
        aged.expect_accepted(box, is_pruned)
        timer = Commands(aged, box, stopwatch)
        timer.look(commands.LOOK, "status")
        timer.nights(aged.bench.sizes.year_further)
        timer.edits()
    return stopwatch.figures


def rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}" if number >= 1 else "1"


def cell(figures: Sequence[Figure]) -> str:
    """The range of their milliseconds, and the most memory."""
    if not figures:
        return ""
    ends = dict.fromkeys(rounded(pick(figure.ms for figure in figures)) for pick in (min, max))
    return f"{' to '.join(ends)} ({max(figure.peak_mb for figure in figures):.0f})"


def show(loops: Mapping[str, Figures], forms: Mapping[str, Figures]) -> None:
    columns = list(loops.values())
    names = sorted(columns[0], key=lambda name: GROUPS.index(columns[0][name].group))
    table.show(
        ["call", *loops],
        [[name, *(cell([it[name]] if name in it else []) for it in columns)] for name in names],
        "Milliseconds, and in brackets peak megabytes. The same, as docs/performance.md has it:",
    )
    grouped = [[group, *(cell([f for f in it.values() if f.group == group]) for it in columns)] for group in GROUPS]
    table.show(["what", *loops], grouped)
    table.show(
        ["a year's task file", "`status`", "the first after a change", "`task add`", "`task tick`", "a further task"],
        [[form, *(cell([figures[name]]) for name in BY_FORM)] for form, figures in forms.items()],
    )


def run(bench: Bench) -> None:
    sizes, ways = bench.sizes, {"pruned": True, "never pruned": False}
    with bench.box() as box:
        pattern = Pattern(box)
        small = Aged(bench, pattern, **SMALL)
        year = Aged(bench, pattern, sizes.year_nights, sizes.year_tasks, sizes.year_log_mb)
    loops = {"small": everything(small, is_pruned=False, is_last_use=True, is_small=True)}
    others = [form for form in FORMS if form != "YAML"]
    forms = {f"{form}, {way}": in_form(year, form, is_pruned) for form in others for way, is_pruned in ways.items()}
    loops |= {f"a year, {way}": everything(year, is_pruned, not is_pruned) for way, is_pruned in ways.items()}
    show(loops, forms)
    print(
        f"The year has {year.nights} runs, {len(year.earlier) + len(year.landed):,} landed tasks, "
        f"{year.failed_branches:,} failed-attempt branches and {year.events:,} events.\n"
    )
