//! From the keys as written to each loop's settings.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::file::{BudgetEntry, GateEntry, Key, LockEntry, OnRed, Promote, SandboxEntry, Section, When};
use super::values::{self, count, duration, patterns, size};
use super::{
    Agent, Cli, Extends, FILE_NAME, Gate, LOCK_NAME, Limits, Mechanism, Pack, Program, Runner, Sandbox, Settings,
};
use crate::error::Mistake;
use crate::model::budget::Budget;
use crate::model::calendar::spoken;
use crate::model::ids::{name_problem, slug};
use crate::model::lease::LeaseLimits;
use crate::model::paths::PathSet;
use crate::model::runners::Purpose;
use crate::yaml::{self, Either, Spanned, line_of};

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}

/// Every loop in a file, leaving aside any pack.
pub fn parse(text: &str) -> Result<Vec<Settings>, Mistake> {
    Written::parse(text)?.loops(&Pack::default())
}

/// The file, parsed as far as it can be without the pack that it extends.
pub struct Written(Section);

impl Written {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        Ok(Self(yaml::parse::<Option<Section>>(text)?.unwrap_or_default()))
    }

    pub fn extends(&self) -> Option<&Extends> {
        self.0.extends.as_ref().map(|extends| &extends.value)
    }

    /// Every loop in the file, in its order. There is always at least one.
    pub fn loops(mut self, pack: &Pack) -> Result<Vec<Settings>, Mistake> {
        let entries = self.0.loops.take().map(|loops| loops.value).unwrap_or_default();
        let top = self.0.over(&pack.defaults);
        let mut loops =
            if entries.is_empty() { vec![settings("default".into(), top, 1, 0)?] } else { named(entries, &top)? };
        loops.iter_mut().for_each(|each| pack.add_to(each));
        Ok(loops)
    }
}

fn named(entries: IndexMap<String, Spanned<Option<Section>>>, top: &Section) -> Result<Vec<Settings>, Mistake> {
    let mut loops = Vec::new();
    let mut names = HashSet::new();
    let mut first_slot = 0;
    for (name, entry) in entries {
        let line = line_of(&entry);
        if let Some(problem) = name_problem(&name) {
            return Err(Mistake::new(
                line,
                format!("the loop name `{name}` cannot be part of a branch name: {problem}"),
                format!("use `{}`", slug(&name)),
            ));
        }
        if !names.insert(name.to_lowercase()) {
            return Err(Mistake::new(
                line,
                format!("the loop name `{name}` differs from another only in letter case"),
                "rename one of them",
            ));
        }
        let section = entry.value.unwrap_or_default();
        if let Some(nested) = &section.loops {
            return Err(Mistake::new(line_of(nested), "a loop cannot hold `loops`", "move them to the top level"));
        }
        if let Some(extends) = &section.extends {
            return Err(Mistake::new(line_of(extends), "`extends` is for all loops", "move it to the top level"));
        }
        let resolved = settings(name, section.over(top), line, first_slot)?;
        // A slot for each worker and each gate worktree, and one for what a person asks meanwhile.
        first_slot += resolved.workers + resolved.gate_workers + 1;
        loops.push(resolved);
    }
    Ok(loops)
}

pub(super) fn settings(name: String, keys: Section, line: u64, first_slot: usize) -> Result<Settings, Mistake> {
    let missing = |key: &str, example: &str| {
        Mistake::new(line, format!("loop `{name}` has no `{key}`"), format!("add a line such as `{key}: {example}`"))
    };
    let tasks = Some(values::files(&keys.tasks)?)
        .filter(|files| !files.is_empty())
        .ok_or_else(|| missing("tasks", "tasks.yaml"))?;
    let agent = keys.agent.ok_or_else(|| missing("agent", "claude"))?;
    let prices = keys.prices.map(|prices| prices.value);
    let reviewer = keys.reviewer.map(|reviewer| Agent::read(reviewer, prices)).transpose()?;
    let (agent, [fallback, escalate]) = Agent::read_all(agent, [keys.fallback, keys.escalate], prices)?;
    let [budget, task_budget] = budgets(
        keys.budget,
        [Some(&agent), fallback.as_ref(), escalate.as_ref(), reviewer.as_ref()].into_iter().flatten(),
    )?;
    let until = keys
        .until
        .map(|until| {
            until.value.parse().map_err(|cause| Mistake::new(line_of(&until), cause, "write it as \"07:00\" or 8h"))
        })
        .transpose()?;
    let timeout = duration(&keys.timeout)?.unwrap_or(minutes(45));
    let gates = keys.gates.ok_or_else(|| missing("gates", "{test: make test}` or, for none, `gates: {}"))?;
    let gates: Vec<Gate> = match gates.value {
        Either::Full(gates) => {
            gates.into_iter().map(|(name, entry)| gate(name, entry, timeout)).collect::<Result<_, _>>()?
        }
        Either::Word(ref command) => {
            return Err(Mistake::new(
                line_of(&gates),
                "each gate needs a name",
                format!("write `gates: {{test: {command}}}`"),
            ));
        }
    };
    let (milestone_gates, gates) = gates.into_iter().partition(|gate| gate.at_milestone);
    let stages = keys.stages.map(|stages| stages.value).unwrap_or_default();
    let prompts = match keys.prompts {
        Some(folder) => patterns(&Some(folder.map(Either::Word)))?.concat(),
        None => ".nightloop/prompts".into(),
    };
    let runners = Runner::read_all(keys.runners)?;
    let workers = count(&keys.workers, "workers", Runner::room(&runners, Purpose::Sessions).unwrap_or(1), 256)?;
    let gate_workers = Runner::room(&runners, Purpose::Gates).unwrap_or(workers);
    let limits = keys.limits.map(|limits| limits.value).unwrap_or_default();
    Ok(Settings {
        source: keys.source.map(|source| source.value),
        tasks,
        agent,
        fallback,
        escalate,
        reviewer,
        require: values::each(&keys.require, values::field)?,
        security: stages.security,
        intents: stages.plan.map(|path| path.trim_start_matches("./").to_owned()),
        until,
        budget,
        task_budget,
        failure_streak: count(&keys.failure_streak, "failure_streak", 10, 10_000)?.into(),
        notify: values::optional_command(keys.notify)?,
        auto_promote: keys.promote.is_some_and(|choice| choice.value == Promote::Auto),
        gates,
        milestone_gates,
        workers: workers.into(),
        gate_workers: count(&keys.gate_workers, "gate_workers", gate_workers, 256)?.into(),
        runners,
        first_slot,
        attempts: count(&keys.attempts, "attempts", 3, 100)?.into(),
        timeout,
        idle_timeout: duration(&keys.idle_timeout)?,
        backoff: match keys.backoff {
            Some(_) => values::each(&keys.backoff, values::parse_duration)?,
            None => vec![Duration::from_secs(5), Duration::from_secs(30), minutes(5)],
        },
        setup: values::optional_command(keys.setup)?,
        copy: patterns(&keys.copy)?,
        cache: patterns(&keys.cache)?,
        protect: [FILE_NAME.to_owned(), LOCK_NAME.to_owned(), prompts.clone()]
            .into_iter()
            .chain(patterns(&keys.protect)?)
            .collect(),
        prompts,
        tests: keys.tests.is_some().then(|| patterns(&keys.tests)).transpose()?.map(PathSet::known),
        changes_tests: keys.changes_tests.is_some_and(|flag| flag.value),
        hooks: keys.hooks.is_none_or(|flag| flag.value),
        repair_when_red: keys.on_red.is_some_and(|choice| choice.value == OnRed::Repair),
        env: values::variables(&keys.env)?,
        sandbox: sandbox(keys.sandbox)?,
        merge_lock: merge_lock(keys.merge_lock)?,
        limits: Limits {
            added: size(&limits.added, 100 << 20)?,
            free_space: size(&limits.free_space, 1 << 30)?,
            log: size(&limits.log, 8 << 20)?,
        },
        name,
    })
}

fn gate(name: String, entry: Spanned<Either<GateEntry>>, default_timeout: Duration) -> Result<Gate, Mistake> {
    let line = line_of(&entry);
    let GateEntry { run, timeout, retries, exclusive, when } = match entry.value {
        Either::Word(run) => GateEntry { run, ..GateEntry::default() },
        Either::Full(entry) => entry,
    };
    if run.trim().is_empty() {
        return Err(Mistake::new(
            line,
            format!("gate `{name}` has no command, so it could never fail"),
            "give it one, or remove it",
        ));
    }
    Ok(Gate {
        name,
        run: values::command(run, line)?,
        retries: retries.into(),
        exclusive,
        at_milestone: when == Some(When::Milestone),
        timeout: duration(&timeout)?.unwrap_or(default_timeout),
    })
}

/// For a run, and for a task. A limit that an agent cannot be measured against would never bite.
fn budgets<'a>(key: Key<BudgetEntry>, agents: impl Iterator<Item = &'a Agent>) -> Result<[Budget; 2], Mistake> {
    let Some(written) = key else { return Ok(Default::default()) };
    let line = line_of(&written);
    let (run, task) = (&written.value, written.value.task.clone().unwrap_or_default());
    let both = [run, &task].map(|entry| Budget { usd: entry.usd, tokens: entry.tokens });
    if task.task.is_some()
        || both
            .iter()
            .any(|budget| budget.usd.is_some_and(|usd| !usd.is_finite() || usd <= 0.0) || budget.tokens == Some(0))
    {
        return Err(Mistake::new(
            line,
            "a budget takes amounts above zero",
            "write it as {usd: 20, tokens: 50000000, task: {usd: 5}}",
        ));
    }
    for agent in agents.filter(|_| both != <[Budget; 2]>::default()) {
        match agent.program {
            Program::Command(_) => {
                return Err(Mistake::new(
                    line,
                    "a `command` agent reports neither cost nor tokens, so this budget would never be reached",
                    "remove it, and bound the night with `until`",
                ));
            }
            Program::Cli(cli @ (Cli::Codex | Cli::Gemini))
                if agent.prices.is_none() && both.iter().any(|budget| budget.usd.is_some()) =>
            {
                return Err(Mistake::new(
                    line,
                    format!("{cli} reports no cost, so a budget in dollars would never be reached"),
                    "give the budget in `tokens`, or give the agent `prices: {input: N, output: N}` in dollars a million",
                ));
            }
            Program::Cli(_) => {}
        }
    }
    Ok(both)
}

fn sandbox(key: Key<Either<SandboxEntry>>) -> Result<Sandbox, Mistake> {
    let Some(written) = key else { return Ok(Sandbox::default()) };
    match &written.value {
        Either::Full(entry) => Ok(Sandbox {
            mechanism: entry.mechanism,
            write: values::absolute_paths(&entry.write)?,
            read: values::absolute_paths(&entry.read)?,
        }),
        Either::Word(word) => match word.to_lowercase().as_str() {
            "on" | "true" => Ok(Sandbox::default()),
            "off" | "false" => Ok(Sandbox { mechanism: Some(Mechanism::Off), ..Sandbox::default() }),
            _ => Err(Mistake::new(
                line_of(&written),
                format!("unknown sandbox `{word}`"),
                "use `off`, or {use: bubblewrap, landlock or seatbelt, write: [path], read: [path]}",
            )),
        },
    }
}

fn merge_lock(key: Key<LockEntry>) -> Result<LeaseLimits, Mistake> {
    let entry = key.map(|entry| entry.value).unwrap_or_default();
    let max_age = duration(&entry.max_age)?.unwrap_or(minutes(2));
    let wait = duration(&entry.wait)?.unwrap_or(minutes(5));
    if wait > max_age {
        return Ok(LeaseLimits { max_age, wait });
    }
    let shown = |duration: Duration| spoken(duration.as_secs_f64());
    Err(Mistake::new(
        entry.wait.as_ref().or(entry.max_age.as_ref()).map_or(1, line_of),
        format!(
            "`merge_lock.wait` ({}) does not exceed `max_age` ({}), so the driver could give up on a lock that it may take",
            shown(wait),
            shown(max_age)
        ),
        format!("set `wait` to more than `max_age`, such as {}", shown(max_age * 2)),
    ))
}
