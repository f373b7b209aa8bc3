//! The merge queue's order, driven through random schedules of building, gating, holds and outside
//! moves of the base. A commit is modelled as the list of what it holds.

use nightloop::model::ids::CommitId;
use nightloop::model::line::{Line, Parent, Ticket};
use proptest::prelude::*;

use crate::seeded;

#[derive(Clone, Debug)]
enum Stage {
    Waiting,
    Building { parent: String },
    Gating { parent: String },
    Judged { parent: String, passed: bool },
}

struct Night {
    line: Line,
    base: String,
    in_line: Vec<(Ticket, char, Stage)>,
    charged: Vec<(char, String)>,
    /// The gates fail on a commit that holds both of any of these pairs; a task may be its own pair.
    clashes: Vec<(char, char)>,
}

impl Night {
    fn is_green(&self, commit: &str) -> bool {
        !self.clashes.iter().any(|&(one, other)| commit.contains(one) && commit.contains(other))
    }

    fn void(&mut self, tickets: &[Ticket]) {
        self.in_line
            .iter_mut()
            .filter(|(ticket, ..)| tickets.contains(ticket))
            .for_each(|(.., stage)| *stage = Stage::Waiting);
    }

    /// Takes one step for the offer at `at`, and says whether there was one to take.
    fn step(&mut self, at: usize) -> bool {
        let (ticket, task, stage) = self.in_line[at].clone();
        let mut voided = Vec::new();
        self.in_line[at].2 = match stage {
            Stage::Waiting => match self.line.admit(ticket) {
                None => return false,
                Some(Parent::Base) => Stage::Building { parent: self.base.clone() },
                Some(Parent::Candidate(commit)) => Stage::Building { parent: commit.to_string() },
            },
            Stage::Building { parent } => {
                self.line.stack(ticket, CommitId::new(format!("{parent}{task}")));
                Stage::Gating { parent }
            }
            Stage::Gating { parent } => {
                let passed = self.is_green(&format!("{parent}{task}"));
                if !passed {
                    voided = self.line.fail(ticket);
                }
                Stage::Judged { parent, passed }
            }
            Stage::Judged { .. } if !self.line.is_head(ticket) => return false,
            Stage::Judged { parent, .. } if parent != self.base => {
                assert_ne!(
                    self.base.matches('+').count(),
                    parent.matches('+').count(),
                    "only an outside move may leave the head on a stale parent"
                );
                voided = self.line.rebuild(ticket);
                Stage::Waiting
            }
            Stage::Judged { passed, .. } => {
                self.in_line.remove(at);
                if passed {
                    self.base.push(task);
                    self.line.leave_landed(ticket);
                } else {
                    self.charged.push((task, self.base.clone()));
                    self.line.narrow();
                    assert!(self.line.leave(ticket).is_empty(), "nothing is built on a failure");
                }
                return true;
            }
        };
        self.void(&voided);
        true
    }
}

proptest! {
    #![proptest_config(seeded(5))]

    #[test]
    fn only_what_passed_lands_and_only_a_failure_on_the_base_is_charged(
        widest in 1_usize..6,
        clashes in prop::collection::vec((prop::char::range('a', 'l'), prop::char::range('a', 'l')), 0..8),
        moves in prop::collection::vec((0..40_u8, any::<prop::sample::Index>()), 0..200),
    ) {
        let mut night = Night { line: Line::new(widest), base: String::new(), in_line: Vec::new(), charged: Vec::new(), clashes };
        let (mut tasks, mut joined, mut held) = ('a'..='l', 0, 0);
        for (kind, which) in moves {
            match kind {
                0..=5 => night.in_line.extend(tasks.next().inspect(|_| joined += 1).map(|task| (night.line.join(), task, Stage::Waiting))),
                6 => night.base.push('+'),
                _ if night.in_line.is_empty() => {}
                7 => {
                    let (ticket, ..) = night.in_line.remove(which.index(night.in_line.len()));
                    let voided = night.line.leave(ticket);
                    night.void(&voided);
                    held += 1;
                }
                _ => _ = night.step(which.index(night.in_line.len())),
            }
            let stacked = night.in_line.iter().filter(|(.., stage)| !matches!(stage, Stage::Waiting | Stage::Judged { passed: false, .. })).count();
            prop_assert!(stacked <= widest && (1..=widest).contains(&night.line.window()));
            prop_assert!(night.is_green(&night.base));
        }
        while !night.in_line.is_empty() {
            prop_assert!(night.step(0), "the head of the line can always go on");
        }

        prop_assert!(night.is_green(&night.base));
        for (task, base) in &night.charged {
            let commit = format!("{base}{task}");
            prop_assert!(night.base.starts_with(base) && !night.is_green(&commit));
        }
        prop_assert_eq!(night.base.replace('+', "").len() + night.charged.len() + held, joined);
    }
}

#[test]
fn the_window_narrows_after_failures_and_widens_after_passes() {
    let mut line = Line::new(8);
    let mut windows = Vec::new();
    for lands in [false, false, false, false, true, true] {
        let ticket = line.join();
        if lands {
            line.leave_landed(ticket);
        } else {
            line.narrow();
            line.leave(ticket);
        }
        windows.push(line.window());
    }
    assert_eq!(windows, [4, 2, 1, 1, 2, 3]);
}

#[test]
fn each_is_built_on_the_one_ahead_and_is_void_once_that_is() {
    let mut line = Line::new(4);
    let [first, second, third] = [(); 3].map(|()| line.join());
    assert_eq!((line.admit(first), line.admit(second)), (Some(Parent::Base), None));
    line.stack(first, CommitId::new("one"));
    assert_eq!(line.admit(second), Some(Parent::Candidate(CommitId::new("one"))));

    assert_eq!(line.rebuild(first), [second]);

    line.stack(second, CommitId::new("late"));
    assert_eq!(line.fail(second), []);
    assert!(line.is_void(second), "neither its commit nor its failure counts");
    assert_eq!(line.admit(third), None);
}
