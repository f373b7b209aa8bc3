//! Whatever an agent does with git, the files as they lie are its result, and the next task sees none of the rest.

mod common;
#[path = "saving/left_out.rs"]
mod left_out;

use std::fs;
use std::path::PathBuf;

use common::{BASE, Project, assert_has};

/// One task, `a`, on a project with a few tracked files.
fn project_where(agent: &str) -> Project {
    let project = Project::with_tasks("[a]");
    for (path, text) in [("one", "1\n"), ("two", "2\n"), ("src/lib", "lib\n"), (".gitignore", "*.log\nbuild/\n")] {
        project.write(path, text);
    }
    project.commit("Add files");
    project.agent(&format!("set -e\n{agent}"));
    project
}

/// Runs to the end, and gives `git diff --name-status` of what landed, on one line.
fn landed_changes(project: &Project) -> String {
    project.run("all_done");
    assert_eq!(project.failed_branches(), [""; 0]);
    let changes = project.git(&["diff", "--no-renames", "--name-status", "main", BASE]);
    changes.replace('\t', " ").replace('\n', ", ")
}

/// The files called `name` that were put aside.
fn kept(project: &Project, name: &str) -> Vec<PathBuf> {
    let paths = walkdir::WalkDir::new(&project.home).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.ends_with(name) && path.iter().any(|part| part == "kept")).collect()
}

#[test]
fn committed_staged_unstaged_and_untracked_work_lands_as_one_commit() {
    let project = project_where(
        "echo x >one; git commit -qam One; echo x >staged; git add staged; echo x >two; echo x >new; rm src/lib",
    );
    assert_eq!(landed_changes(&project), "A new, M one, D src/lib, A staged, M two");
    assert_eq!(project.git(&["rev-list", "--count", &format!("main..{BASE}")]), "1");
}

#[test]
fn work_on_another_branch_lands_and_what_was_stashed_does_not() {
    let project = project_where(
        "echo x >two; git stash -q; git switch -qc other; echo x >one; git commit -qam One; git switch -qd",
    );
    assert_eq!(landed_changes(&project), "M one");
}

#[test]
fn work_in_the_middle_of_a_rebase_lands() {
    let project = project_where(
        "git switch -qc side; echo side >one; git commit -qam Side
         git switch -q -; echo mine >one; git commit -qam Mine
         if git rebase side; then exit 1; fi; echo settled >one",
    );
    assert_eq!(landed_changes(&project), "M one");
    assert_eq!(project.file_at(BASE, "one").unwrap(), "settled");
}

#[test]
fn a_wrecked_git_directory_loses_nothing_and_the_next_task_has_a_sound_one() {
    let project = project_where(
        r#"[[ -z $(git status --porcelain) ]]; git commit -q --allow-empty -m Works
        echo x >"$NIGHTLOOP_TASK"; echo x >noise.log
        case $NIGHTLOOP_TASK in
          deleted) rm -rf .git ;;
          garbled) for file in HEAD index config; do echo junk >.git/$file; done ;;
          locked) touch .git/index.lock .git/HEAD.lock ;;
          piped) rm .git/index; mkfifo .git/index ;;
          linked) rm -rf .git; ln -s src .git ;;
        esac"#,
    );
    project.tasks("[deleted, garbled, locked, piped, linked, last]");
    assert_eq!(landed_changes(&project), "A deleted, A garbled, A last, A linked, A locked, A piped");
}

#[test]
fn edits_hidden_from_the_agents_own_git_land() {
    let project = project_where(
        "git update-index --assume-unchanged one; git update-index --skip-worktree two
         mkdir -p .git/info; echo new >>.git/info/exclude; echo x | tee one two new",
    );
    assert_eq!(landed_changes(&project), "A new, M one, M two");
}

#[test]
fn the_files_of_a_repository_made_in_a_subfolder_land() {
    let project = project_where(
        "rm one; mkdir -p one new/deep; for folder in one src new/deep new; do
           (cd $folder; git init -q; echo x >file; git add file; git commit -qm Inner)
         done",
    );
    assert_eq!(landed_changes(&project), "A new/deep/file, A new/file, D one, A one/file, A src/file");
}

#[test]
fn files_folders_and_links_can_take_each_others_places() {
    let project = project_where(
        r#"case $NIGHTLOOP_TASK in
          a) rm -r one two src; mkdir one; echo x >one/in; ln -s README.md two; ln -s one src; chmod +x README.md ;;
          b) [[ -f one/in && -L two && -L src && -x README.md ]]
             rm -r one two src; echo x >one; mkdir two src; echo x | tee two/in src/in; chmod -x README.md ;;
        esac"#,
    );
    project.tasks("[a, b]");
    assert_eq!(landed_changes(&project), "M one, A src/in, D src/lib, D two, A two/in");
    let first = project.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", &format!("{BASE}~")]);
    assert_eq!(first, "100644 .gitignore\n100755 README.md\n100644 one/in\n120000 src\n120000 two");
}

#[test]
fn odd_names_land_and_can_be_removed_again() {
    let project = project_where(
        r#"names=('a b' '-rf' ':(top)x' '*' 'q"uote' 'back\slash' $'new\nline' $'tab\t' 'é' $'\xff\xfe')
        for name in "${names[@]}"; do
          if [[ $NIGHTLOOP_TASK == add ]]; then echo x >"./$name"; else rm "./$name"; fi
        done"#,
    );
    project.tasks("[add, remove]");
    assert_eq!(landed_changes(&project), "");
    let added = project.git(&["diff", "--name-only", "main", &format!("{BASE}~")]);
    assert_eq!(added.lines().count(), 10);
    assert_has(added, r#""\377\376""#);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let project =
        project_where(r#"touch -r one "$TMPDIR/time"; echo $NIGHTLOOP_TASK >one; touch -r "$TMPDIR/time" one"#);
    project.tasks("[a, b, c]");
    project.program("gate", r#"[[ $(cat one) == "${NIGHTLOOP_TASK:-1}" ]]"#);
    project.config("gates: {test: gate}");
    assert_eq!(landed_changes(&project), "M one");
    assert_eq!(project.file_at(BASE, "one").unwrap(), "c");
}

#[test]
fn the_next_task_sees_nothing_of_a_failed_one() {
    let project = project_where(
        r#"{ find . -path ./.git -prune -o -printf '%p %y\n' | sort; cat one; git stash list; git branch; git config alias.x || true; ls -A "$TMPDIR"
        } >"$SHARED/seen-$NIGHTLOOP_TASK"
        echo x >one; git stash -q; git branch extra; git config alias.x status; touch "$TMPDIR/x"
        mkdir -p build empty/inside; touch build/out noise.log broken; mkfifo pipe; git init -q src; echo x >one; rm two"#,
    );
    project.tasks("[a, b]");
    project.config("attempts: 1");
    project.run("needs_human");

    let [first, second] = ["seen-a", "seen-b"].map(|name| fs::read_to_string(project.shared.join(name)).unwrap());
    assert_has(&first, "./src/lib f");
    assert_eq!(first, second);
    assert_eq!(project.failed_branches(), ["a/1", "b/1"]);
}

#[test]
fn repositories_and_empty_folders_that_setup_made_outlive_a_reset() {
    let project = project_where("test -d fetched/.git; echo x >src/generated/$NIGHTLOOP_TASK; touch var/run/noise.log");
    project.tasks("[a, b]");
    project.config(
        "setup: mkdir -p var/run src/generated; git init -q fetched\n\
         gates: {test: 'test -d fetched/.git && rm -d var/run'}",
    );
    assert_eq!(landed_changes(&project), "A src/generated/a, A src/generated/b");
}

#[test]
fn work_in_a_folder_that_the_agent_closed_is_saved() {
    let project = project_where("mkdir closed; echo x >closed/file; chmod 000 closed");
    assert_eq!(landed_changes(&project), "A closed/file");
}

#[test]
fn a_tree_that_cannot_be_saved_is_kept_and_named() {
    let project = project_where("if [[ $NIGHTLOOP_TASK == a ]]; then echo precious >work.bad; else echo x >b; fi");
    project.tasks("[a, b]");
    project.config("attempts: 1");
    project.write(".gitattributes", "*.bad filter=failing\n");
    project.commit("Add a filter");
    project.git(&["config", "filter.failing.clean", "false"]);
    project.git(&["config", "filter.failing.required", "true"]);

    project.run("needs_human");
    project.json(&["gc", "--apply"]);

    let [file] = &kept(&project, "work.bad")[..] else { panic!("the work is not kept") };
    assert_eq!(fs::read_to_string(file).unwrap(), "precious\n");
    assert_has(&project.task("a")["hold"]["detail"], file.parent().unwrap().to_str().unwrap());
    assert_eq!(project.landed(), ["b"]);
}

#[test]
fn the_users_edits_stash_index_and_config_stay_byte_for_byte() {
    let project = project_where(
        "git config core.hooksPath nowhere; echo x >one; git stash -q; git stash clear; git tag mine; echo x >>two
         if [[ $NIGHTLOOP_ATTEMPT == 1 ]]; then touch broken; else rm -f broken; fi",
    );
    project.write("one", "stashed\n");
    project.git(&["stash", "--quiet"]);
    project.write("one", "staged\n");
    project.git(&["add", "one"]);
    project.write("two", "unstaged\n");
    fs::write(project.repo.join(".git/index.lock"), "").unwrap();
    let before = project.checkout_state();

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "two").unwrap(), "2\nx");
    assert_eq!(project.checkout_state(), before);
}

#[test]
fn work_cut_off_by_a_time_out_is_where_the_retry_starts() {
    let project = project_where("[[ -e half ]] || { echo x >half; sleep 600; }; echo x >rest");
    project.config("timeout: 3s\nattempts: 10\ngates: {}");

    project.run("all_done");

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "half\nrest");
    let cut_off = format!("nightloop/default/failed/{}", project.failed_branches()[0]);
    assert_has(project.git(&["ls-tree", "--name-only", &cut_off]), "half");
}

#[test]
fn pwd_names_the_worktree_for_a_program_that_trusts_it() {
    let mut project = project_where("");
    project.config(r#"agent: {command: [awk, 'BEGIN { print "x" >(ENVIRON["PWD"] "/here") }']}"#);
    let checkout = project.repo.display().to_string();
    project.set_env("PWD", &checkout);
    assert_eq!(landed_changes(&project), "A here");
}

#[test]
fn finished_tasks_stay_done_when_the_worktrees_and_the_store_are_deleted() {
    let project = project_where("echo x >>$NIGHTLOOP_TASK");
    project.run("all_done");
    fs::remove_dir_all(project.home.join(".local/state/nightloop")).unwrap();
    fs::remove_dir_all(project.repo.join(".git/nightloop")).unwrap();
    project.tasks("[a, b]");

    project.run("all_done");

    assert_eq!(project.landed(), ["a", "b"]);
}

#[test]
fn work_that_landed_during_a_session_is_not_erased_by_it() {
    let project = project_where(
        r#"case $NIGHTLOOP_TASK in
          slow) reached started; wait_for go; sed -i 1s/.*/slow/ list ;;
          quick) wait_for started; sed -i 9s/.*/quick/ list; echo x >new ;;
          after) grep -q quick list; echo x >after; reached go ;;
        esac"#,
    );
    project.write("list", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    project.commit("Add a list");
    project.tasks("[slow, quick, {title: after, needs: quick}]");
    project.config("workers: 2");
    assert_eq!(landed_changes(&project), "A after, M list, A new");
    assert_eq!(project.file_at(BASE, "list").unwrap(), "slow\n2\n3\n4\n5\n6\n7\n8\nquick");
}

#[test]
fn an_agent_that_changed_something_before_it_failed_has_tried_however_quick_it_was() {
    let project = project_where("touch $NIGHTLOOP_TASK; exit 1");
    project.tasks("[a, b]");
    project.config("attempts: 1");

    project.run("needs_human");

    assert_eq!(project.failed_branches(), ["a/1", "b/1"]);
}

#[test]
fn the_work_that_a_claim_starts_from_outlasts_a_git_gc() {
    let project = project_where("touch broken work");
    project.config("attempts: 1");
    project.run("needs_human");
    project.write("daytime", "mine\n");
    project.commit("Work by day");
    project.json(&["unblock", "a"]);
    let claim = project.json(&["claim", "a", "--as", "me"]);
    project.run("claimed");
    project.git(&["gc", "--quiet", "--prune=now"]);
    fs::remove_file(PathBuf::from(claim["worktree"].as_str().unwrap()).join("broken")).unwrap();

    project.json(&["submit", "--claim", claim["claim"].as_str().unwrap()]);

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "work");
}

#[test]
fn a_backdated_edit_is_given_the_present_time_so_that_the_next_one_cannot_hide_behind_it() {
    let project = project_where(
        "case $NIGHTLOOP_TASK in a) echo x >one; touch -t 200101010000 one ;; b) find one -mtime -1 >fresh ;; esac",
    );
    project.tasks("[a, b]");

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "fresh").unwrap(), "one");
}
