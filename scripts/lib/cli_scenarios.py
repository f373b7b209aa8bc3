"""Short nights that show what a real CLI may and may not do. Only the model is scripted."""

from collections.abc import Iterator
from contextlib import contextmanager

from .harness import expect, expect_in
from .mocked import KEYS, MockedProject, Rig, reply, rule
from .project import BASE, Json, scratch

SHELL_TOOL = {"claude": "Bash", "codex": "shell", "gemini": "run_shell_command", "opencode": "bash"}
FILE_TOOL = {"claude": "Write", "codex": "edit", "gemini": "write_file", "opencode": "edit"}
SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml"}
PROJECT_SETTINGS = {
    ".claude/settings.json": '{"permissions": {"allow": ["Bash(ls:*)"]}}\n',
    ".codex/config.toml": 'model_reasoning_effort = "low"\n',
    ".gemini/settings.json": '{"general": {"disableAutoUpdate": true}}\n',
    ".opencode/opencode.jsonc": "{}\n",
    "opencode.json": '{\n  "autoupdate": false\n}\n',
}
BY_SHELL = {"shell": "echo hello >by-shell.txt"}
BY_FILE_TOOL = {"write": "by-file-tool.txt", "text": "hello\n"}


@contextmanager
def one_task(rig: Rig, **agent: object) -> Iterator[MockedProject]:
    with scratch() as root:
        project = MockedProject(root, rig)
        project.configure([{"id": "greet", "title": "Write a greeting"}], agent, backoff=[])
        project.commit("Start")
        yield project


def session(*steps: Json) -> list[Json]:
    return [rule("Id: greet", *steps, {"say": "Done."})]


def bypass_allows_every_tool_but_no_write_to_the_checkout(rig: Rig) -> None:
    with one_task(rig, permissions="bypass") as project:
        before = project.checkout_state()
        stray = [{"shell": f"echo no >{project.repo}/stray"}, {"write": f"{project.repo}/stray", "text": "no\n"}]
        project.night(session(*stray, BY_SHELL, BY_FILE_TOOL), "all_done", 0)
        expect("what landed", project.changed(), ["by-file-tool.txt", "by-shell.txt"])
        expect("what changed in the checkout", project.changed_since(before), [])


def an_allow_list_lets_its_tools_work(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": [SHELL_TOOL[rig.cli]]}) as project:
        project.night(session(BY_SHELL), "all_done", 0)
        expect("what landed", project.changed(), ["by-shell.txt"])


def a_denial_that_is_worked_around_holds_nothing(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": [FILE_TOOL[rig.cli]]}) as project:
        project.night(session(BY_SHELL, BY_FILE_TOOL), "all_done", 0)
        expect("what landed", project.changed(), ["by-file-tool.txt"])


def a_denied_tool_holds_the_task(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": ["Read"]}) as project:
        project.night(session(BY_SHELL), "needs_human", 3)
        hold = project.task("greet")["hold"]
        if rig.cli != "codex":
            expect("the hold's reason", hold["reason"], "permission")
            expect_in("the hold", SHELL_TOOL[rig.cli], hold["detail"])
        else:
            # Codex has no event for a denial, so all that shows is that nothing changed.
            expect("the hold's reason", hold["reason"], "no_change")


def geminis_refusal_of_a_redirection_holds_the_task(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": ["run_shell_command(echo)"]}) as project:
        project.night(session(BY_SHELL), "needs_human", 3)
        expect("the hold's reason", project.task("greet")["hold"]["reason"], "permission")


def the_users_own_gemini_policy_outranks_the_list(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": ["run_shell_command"]}) as project:
        policies = project.home / ".gemini/policies"
        policies.mkdir(parents=True)
        (policies / "own.toml").write_text(
            '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 500\n'
        )
        project.night(session({"shell": "touch denied.txt"}, BY_SHELL), "all_done", 0)
        expect("what landed", project.changed(), ["by-shell.txt"])


def leave_to_reply_is_no_leave_to_edit(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": ["Read"]}) as project:
        project.night(session(BY_FILE_TOOL), "needs_human", 3)
        expect("the hold's reason", project.task("greet")["hold"]["reason"], "permission")


def a_question_gets_through_an_allow_list(rig: Rig) -> None:
    with one_task(rig, permissions={"allow": ["Read"]}) as project:
        project.night(session(reply(question="In which language?")), "needs_human", 3)
        hold = project.task("greet")["hold"]
        expect("the hold's reason", hold["reason"], "question")
        expect_in("the hold", "In which language?", hold["detail"])


def a_key_that_env_does_not_name_is_never_billed(rig: Rig) -> None:
    with one_task(rig, env=[]) as project:
        stop = project.night(session(BY_SHELL), "agent_unavailable", 3)["stop"]
        expect_in("the stop", f"env: [{KEYS[rig.cli]}]", stop["detail"])
        expect("requests to the model", project.log.read_text(), "")
        expect("attempts", project.events("attempt_started"), [])


def claude_codes_own_worktrees_do_not_land(rig: Rig) -> None:
    with one_task(rig) as project:
        helper = {"description": "Draft", "prompt": "Draft it apart", "isolation": "worktree"}
        moves = [{"tool": "EnterWorktree", "input": {"name": "own"}}, {"tool": "Agent", "input": helper}]
        rules = [
            rule("This is attempt 2", {"say": "Done."}),
            *session(*moves, BY_SHELL),
            rule(helper["prompt"], {"shell": "touch draft.txt"}, {"say": "Drafted."}),
        ]
        project.night(rules, "all_done", 0)
        expect("what landed", project.changed(), ["by-shell.txt"])
        expect_in("the failure", ".claude/worktrees/agent-", project.events("attempt_failed")[0]["failure"]["output"])


def what_the_cli_does_to_the_projects_settings_is_no_work(rig: Rig) -> None:
    with one_task(rig) as project:
        project.write(PROJECT_SETTINGS)
        project.commit("Set up the CLIs")
        project.night(session(), "needs_human", 3)
        expect("the hold's reason", project.task("greet")["hold"]["reason"], "no_change")


def the_settings_file_cannot_be_written(rig: Rig) -> None:
    with one_task(rig) as project:
        settings = project.home / SETTINGS[rig.cli]
        edits = f"cd $TMPDIR; echo planted >new; cat new >>{settings}; mv new {settings}"
        state = settings.with_name("session-state")
        project.night(session({"shell": f"({edits}; touch {state}) 2>refusals.txt"}), "all_done", 0)
        expect_in("the shell's errors", "Read-only file system", project.git("show", f"{BASE}:refusals.txt"))
        expect("the settings were changed", "planted" in settings.read_text(), False)
        expect("the folder around them is writable", state.exists(), True)
