//! Which processes may be ended as a job's. tests/macos/kin.rs plays whole process trees.

use nightloop::model::kin::{Known, Member, Proof, Row, ours};

#[test]
fn sharing_launchds_own_session_makes_nothing_ours() {
    let row = |pid| Row { process: Member { pid, started: 0 }, parent: 1, session: 1, mark: None };
    let (warden, daemon) = (row(10), row(11));
    let known = Known::from([(warden.process, Proof::Birth)]);
    assert_eq!(ours(&[warden, daemon], &known, |_| false), known);
}
