//! What is asked of a candidate besides its gates: that it kept to its paths, and left its judges alone.

use strum::VariantArray;

use super::trial::{Judge, Trial};
use super::{Catch, Driver, Miss};

use crate::config::Gate;
use crate::error::Result;
use crate::loops::Prompt;
use crate::model::attempt::{Cause, Failure};
use crate::model::change::{Change, FOLDER, GITLINK, SYMLINK, Version};
use crate::model::event::Subject;
use crate::model::ids::{CommitId, TreeId};
use crate::model::inline_tests::Census;
use crate::model::manifest;
use crate::model::paths::PathSet;
use crate::model::record::Record;
use crate::model::scope::{link_destination, trespass};
use crate::model::stage::Duty;
use crate::model::task::Task;
use crate::model::test_files::{Judges, single_test};
use crate::model::text::listing;
use crate::runner::Place;

impl Driver<'_> {
    pub(super) fn may_change_tests(&self, task: &Task, record: &Record) -> bool {
        self.lp.settings.changes_tests || task.changes_tests || record.tests_allowed
    }

    /// Files that still hold a conflict which nightloop laid out.
    pub(super) fn check_resolved(&self, changes: &[Change]) -> Result<(), Miss> {
        let repo = &self.lp.repo;
        let mut unresolved = Vec::new();
        for change in changes {
            let after = repo.text_of(change.after.as_ref())?;
            if Change::leaves_conflict("", &after)
                && Change::leaves_conflict(&repo.text_of(change.before.as_ref())?, &after)
            {
                unresolved.push(change.path.clone());
            }
        }
        let Some(first) = unresolved.first() else { return Ok(()) };
        Err(Cause::Conflict
            .failure(format!("conflict markers remain in {first}"))
            .with_output(listing(&unresolved))
            .into())
    }

    /// The loop's `protect`, and where the links among those paths lead.
    fn protected(&self, tree: &TreeId) -> Result<Vec<String>> {
        let (repo, settings) = (&self.lp.repo, &self.lp.settings);
        let mut patterns = settings.protect.clone();
        let prompts: Vec<String> = Prompt::VARIANTS.iter().map(|which| which.under(&settings.prompts)).collect();
        for path in settings.protect.iter().chain(&prompts) {
            let path = path.trim_start_matches("./").trim_matches('/');
            if let Some(link) = repo.entry(tree, path)?.filter(|entry| entry.mode == SYMLINK) {
                let destination = link_destination(path, &repo.text_of(Some(&link))?);
                patterns.extend(destination.filter(|path| PathSet::new([path]).is_ok()));
            }
        }
        Ok(patterns)
    }

    /// `changes` are the attempt's own, made on the tree `before`.
    pub(super) async fn check_paths(&self, task: &Task, before: &TreeId, changes: &[Change]) -> Result<(), Miss> {
        let repo = &self.lp.repo;
        if let Some(failure) = trespass(changes, task, &self.protected(before)?) {
            return Err(failure.into());
        }
        for change in changes {
            let (path, text) = (&change.path, repo.text_of(change.after.as_ref())?);
            let refused = |summary: String, advice: &str| {
                Err(Cause::Scope.failure(self.mask.text(&summary)).with_output(advice).into())
            };
            match change.after.as_ref().map(|version| version.mode) {
                Some(SYMLINK) if link_destination(path, &text).is_none() => {
                    return refused(
                        format!("the link {path} leads out of the repository"),
                        "Make it a relative link to a tracked file, with `..` only at its start, or remove it.",
                    );
                }
                Some(GITLINK) => {
                    return refused(
                        format!("{path} is a repository of its own, and only an empty pointer to it would land"),
                        "Remove its .git, so that its files land.",
                    );
                }
                _ => {}
            }
            if repo.leaks_into(before, &text, &self.mask).await? {
                return refused(
                    format!("{path} holds the value of a secret from the environment or a copied file"),
                    "Read it at run time, and keep it out of tracked files.",
                );
            }
        }
        Ok(())
    }

    /// For a candidate that has passed: would it have, had it left the tests as they were?
    pub(super) async fn check_tests(
        &self,
        place: &mut Place<'_>,
        trial: &Trial<'_>,
        parent: &CommitId,
        task: &Task,
        before: &TreeId,
        changes: &[Change],
    ) -> Result<(), Miss> {
        let repo = &self.lp.repo;
        // A milestone's gates come later, so a change to a script that one of them names is tried now.
        let is_touched =
            |gate: &&Gate| changes.iter().any(|change| change.before.is_some() && gate.run.contains(&change.path));
        let later = || {
            self.lp
                .settings
                .milestone_gates
                .iter()
                .filter(|gate| is_touched(gate) && !matches!(task.duty, Duty::Milestone { .. }))
        };
        let gates = || -> Result<Vec<Judge>> {
            Ok(self.gates_for(task).chain(later().map(Judge::from)).chain(self.hook(before)?).collect())
        };
        let commands = gates()?;
        let judges = Judges {
            configured: self.lp.settings.tests.as_ref(),
            gate_commands: commands.iter().map(|gate| gate.command.as_str()).collect(),
            check: self.check_of_old_tests(task, before)?,
        };

        let mut census = Census::default();
        let mut manifests = Vec::new();
        for change in changes {
            let is_manifest =
                manifest::is_manifest(change.file_name()) && change.before.is_some() && judges.configured.is_none();
            if !is_manifest && !Census::reads(&change.path) {
                continue;
            }
            let (old, new) = (repo.text_of(change.before.as_ref())?, repo.text_of(change.after.as_ref())?);
            census.count(&change.path, judges.is_test(&change.path), &old, &new);
            if let (Some(restored), Some(version)) =
                (manifest::with_base_tests(change.file_name(), &old, &new).filter(|_| is_manifest), &change.after)
            {
                manifests.push((change, Some(Version { mode: version.mode, blob: repo.make_blob(&restored).await? })));
            }
        }
        let missing = census.missing();
        if let Some(first) = missing.first() {
            return Err(Cause::TestsChanged
                .failure(format!("an inline test was removed or marked to skip ({first})"))
                .with_output(listing(&missing))
                .into());
        }

        // A repair may be what gives an empty project its first test runner.
        let undo = judges.undo(changes, task.repair, |path| repo.entry(before, path).map(|entry| entry.is_some()))?;
        let check = || Ok(self.check(task.check.as_deref()).into_iter().collect());
        let rounds: [(_, &[&Change], &Panel); 2] =
            [(undo.for_check, &[], &check), (Some(undo.for_gates), &undo.new_tests, &gates)];
        for (undone, new_tests, judges) in rounds {
            let Some(undone) = undone else { continue };
            let edits: Vec<Edit> = manifests.iter().cloned().chain(undone.iter().copied().map(undoing)).collect();
            if edits.is_empty() || judges()?.is_empty() {
                continue;
            }
            // The base's tests pass either alone or beside the new ones, which the rest of the work may refer to.
            let alone: Vec<Edit> = edits.iter().cloned().chain(new_tests.iter().copied().map(undoing)).collect();
            let Some(Failure { summary, output, .. }) =
                self.retry_with(place, trial, parent, &alone, judges()?).await?
            else {
                continue;
            };
            if !new_tests.is_empty() && self.retry_with(place, trial, parent, &edits, judges()?).await?.is_none() {
                continue;
            }
            let paths: Vec<String> = edits.iter().map(|(change, _)| change.path.clone()).collect();
            return Err(Cause::TestsChanged
                .failure(format!("it passes only with its changes to {}", paths[..paths.len().min(3)].join(", ")))
                .with_output(format!("With the base's version of\n{}\n{summary}:\n{output}", listing(&paths)))
                .into());
        }
        Ok(())
    }

    /// The task's check, unless it asks for a test to be added to a file: the old file could never pass that.
    fn check_of_old_tests<'t>(&self, task: &'t Task, before: &TreeId) -> Result<Option<&'t str>> {
        let (repo, check) = (&self.lp.repo, task.check.as_deref());
        let Some((path, name)) = check.and_then(single_test) else { return Ok(check) };
        let Some(file) = repo.entry(before, path)?.filter(|entry| entry.mode != FOLDER) else { return Ok(check) };
        let old = repo.text_of(Some(&file))?;
        Ok(check.filter(|_| old.contains(name)))
    }

    /// How the trial fails with `edits` made to its tree, if it does.
    async fn retry_with(
        &self,
        place: &mut Place<'_>,
        trial: &Trial<'_>,
        parent: &CommitId,
        edits: &[Edit<'_>],
        judges: Vec<Judge>,
    ) -> Result<Option<Failure>, Miss> {
        let repo = &self.lp.repo;
        let edits: Vec<_> = edits.iter().map(|(change, version)| (&change.raw_path[..], version.clone())).collect();
        let tree = repo.edit_tree(&trial.tree, &edits).await?;
        let pin = self.lp.refs.pin(&place.name);
        let commit = repo.commit_to(&pin, &tree, &trial.commit, "Put the base's tests back\n").await?;
        let trial = Trial { subject: Subject::BaseTests, commit, tree, ..trial.clone() };
        self.put_on_trial(place, &trial, parent, judges).await.verdict()
    }
}

/// Gives the commands to judge by, anew for each trial.
type Panel<'p> = dyn Fn() -> Result<Vec<Judge>> + 'p;

/// A changed path, and what to set it to.
type Edit<'c> = (&'c Change, Option<Version>);

fn undoing(change: &Change) -> Edit<'_> {
    (change, change.before.clone())
}
