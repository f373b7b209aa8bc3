//! Where the work ends: at ignored files, installed dependencies and the limit on size.

use std::fs;

use crate::common::{BASE, assert_has};
use crate::{kept, landed_changes, project_where};

#[test]
fn files_over_the_size_limit_are_put_aside_and_the_retry_is_told() {
    let project = project_where("[[ -e small ]] || { echo x >small; head -c 50000 /dev/zero >large; }");
    project.config("limits: {added: 10KB, free_space: 1MB}");

    project.run("all_done");

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "small");
    assert_has(project.prompt("a", 2), "limits.added");
    assert_eq!(fs::metadata(&kept(&project, "large")[0]).unwrap().len(), 50000);
}

#[test]
fn files_with_names_that_git_will_not_store_are_put_aside_and_the_retry_is_told() {
    let project = project_where("[[ -e new ]] || { mkdir src/.GIT git~1; echo x | tee new src/.GIT/odd git~1/odd; }");

    project.run("all_done");

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "new");
    assert_has(project.prompt("a", 2), "src/.GIT/odd");
    assert_eq!(kept(&project, "odd").len(), 2);
}

#[test]
fn files_that_a_sparse_checkout_hides_are_not_deleted_and_the_retry_is_told() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let project = project_where(&format!(
            "if [[ -e new ]]; then [[ -e src/lib ]]; git sparse-checkout set other; git sparse-checkout disable; exit; fi
             echo x >src/lib; git commit -qam Lib; git sparse-checkout set {index} other; echo x >new; rm two"
        ));

        project.run("all_done");

        assert_eq!(project.git(&["diff", "--name-status", "main", BASE]), "A\tnew\nD\ttwo");
        assert_has(project.prompt("a", 2), "sparse-checkout disable`:\nsrc/lib");
    }
}

#[test]
fn a_git_worktree_made_inside_is_put_aside_and_the_retry_is_told() {
    let project = project_where(
        "[[ -e new ]] && exit; echo x >new; git worktree add -q .claude/worktrees/helper
         echo x >.claude/worktrees/helper/draft",
    );

    project.run("all_done");

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "new");
    assert_has(project.prompt("a", 2), "cannot be part of a commit:\n.claude/worktrees/helper\n");
    assert_eq!(kept(&project, "helper/draft").len(), 1);
}

#[test]
fn a_submodule_that_the_agent_adds_does_not_land_as_plain_files() {
    let project = project_where(
        r#"if [[ -e new ]]; then rm .gitmodules; exit; fi; git clone -q . "$TMPDIR/library"; echo x | tee new src/lib
        git -c protocol.file.allow=always submodule add -q "$TMPDIR/library" vendor/lib
        for path in src '' ../out; do git config -f .gitmodules "submodule.stale$path.path" "$path"; done"#,
    );

    project.run("all_done");

    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "new\nsrc/lib");
    assert_has(project.prompt("a", 2), "or ask:\nvendor/lib\nThey are kept");
    assert_eq!(kept(&project, "vendor/lib/one").len(), 1);
}

#[test]
fn a_git_worktree_that_is_ignored_removed_or_elsewhere_is_in_nobodys_way() {
    let project = project_where(
        r#"for folder in build/copy "$TMPDIR/copy" gone; do git worktree add -qd "$folder"; done; rm -r gone; echo x >new"#,
    );
    assert_eq!(landed_changes(&project), "A new");
}

#[test]
fn work_of_exactly_the_size_limit_lands() {
    let project = project_where("head -c 10000 /dev/zero >full");
    project.config("limits: {added: 10KB, free_space: 1MB}");
    assert_eq!(landed_changes(&project), "A full");
}

#[test]
fn an_ignored_file_lands_only_if_it_was_added_by_force() {
    let project =
        project_where("mkdir build; echo x | tee {,build/}{wanted,noise}.log; git add -f {,build/}wanted.log");
    assert_eq!(landed_changes(&project), "A build/wanted.log, A wanted.log");
}

#[test]
fn a_forced_file_that_has_since_become_a_folder_or_gone_behind_a_link_is_left_out() {
    let project = project_where(
        "mkdir -p build/sub; touch a.log build/sub/lib new; git add -f a.log build/sub/lib
         rm -r a.log build/sub; mkdir a.log; touch a.log/in; ln -s ../src build/sub",
    );
    assert_eq!(landed_changes(&project), "A new");
}

#[test]
fn a_forced_file_is_there_for_the_next_task() {
    let project = project_where(
        "case $NIGHTLOOP_TASK in a) mkdir build; echo x >build/in; git add -f build/in ;; b) cp build/in b ;; esac",
    );
    project.tasks("[a, b]");
    assert_eq!(landed_changes(&project), "A b, A build/in");
}

#[test]
fn edits_to_the_task_file_and_installed_dependencies_are_left_out() {
    let project = project_where(
        "grep -q 'a, b' tasks.yaml; echo 'tasks: []' >tasks.yaml; echo x >$NIGHTLOOP_TASK
         for folder in node_modules/dep src/.venv/lib; do [[ ! -e $folder ]]; mkdir -p $folder; echo x >$folder/file; done
         echo x >vendor/node_modules/$NIGHTLOOP_TASK; git add -A",
    );
    project.tasks("[a, b]");
    project.write("vendor/node_modules/tracked", "on purpose\n");
    project.git(&["add", "tasks.yaml"]);
    project.commit("Track the tasks");
    assert_eq!(landed_changes(&project), "A a, A b, A vendor/node_modules/a, A vendor/node_modules/b");
}

#[test]
fn a_virtualenv_and_cargos_output_are_left_out_under_any_name_and_a_fixture_is_not() {
    let project = project_where(
        "mkdir -p env/bin tool/out/debug fixture src/bin; touch {env,src}/{pyvenv.cfg,bin/activate} tool/main.rs
         touch tool/out/{CACHEDIR.TAG,.rustc_info.json,debug/tool} fixture/{pyvenv.cfg,CACHEDIR.TAG} envoy",
    );
    assert_eq!(
        landed_changes(&project),
        "A envoy, A fixture/CACHEDIR.TAG, A fixture/pyvenv.cfg, A src/bin/activate, A src/pyvenv.cfg, A tool/main.rs"
    );
}

#[test]
fn the_line_that_opencode_adds_to_its_config_is_no_work_by_itself() {
    let project = project_where(
        r#"[[ -z $(git status --porcelain) ]]
        sed -i '1s|{|{\n  "$schema": "https://opencode.ai/config.json",|' opencode.json .opencode/opencode.jsonc
        [[ $NIGHTLOOP_TASK == idle ]] || sed -i s/true/false/ opencode.json"#,
    );
    project.tasks("[idle, edit]");
    project.write("opencode.json", "{\"autoupdate\": true}\n");
    project.write(".opencode/opencode.jsonc", "{\r\n  // None yet\r\n}\r\n");
    project.commit("Set up OpenCode");

    project.run("needs_human");

    assert_eq!(project.task("idle")["hold"]["reason"], "no_change");
    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "opencode.json");
}

#[test]
fn dependencies_installed_inside_a_submodule_are_no_change_to_it() {
    let (project, library) =
        (project_where("mkdir lib/node_modules; touch lib/node_modules/dep new"), project_where(""));
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", library.repo.to_str().unwrap(), "lib"]);
    project.commit("Add a library");
    assert_eq!(landed_changes(&project), "A new");
}

#[test]
fn what_an_agent_installed_for_a_lock_file_that_never_landed_is_not_the_next_tasks() {
    let project = project_where(
        "case $NIGHTLOOP_TASK in a) touch uv.lock broken; echo mine >installed.log ;; b) cp installed.log b ;; esac",
    );
    project.tasks("[a, b]");
    project.config("attempts: 1\nsetup: echo stock >installed.log");

    project.run("needs_human");

    assert_eq!(project.file_at(BASE, "b").unwrap(), "stock");
}
