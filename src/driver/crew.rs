//! The workers, each with its worktree. A worker is hired for a task, and is free again as soon as
//! that task no longer needs the tree.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Driver, holds_unsaved_work};
use crate::error::Result;
use crate::git::Pool;
use crate::model::runners::Purpose;
use crate::model::staffing::break_even;
use crate::runner::Place;

pub struct Crew<'a> {
    /// The most recently used last, so that no more worktrees are made than are needed at once.
    idle: RefCell<Vec<(usize, Option<Place<'a>>)>>,
    /// When each session under way began, by worker.
    sessions: RefCell<HashMap<usize, Instant>>,
    /// The shortest that has ended, which owes least to a busy machine.
    shortest: Cell<Option<Duration>>,
    /// A worker is free, or a session has begun.
    pub changed: Notify,
}

pub struct Hand<'c, 'a> {
    pub number: usize,
    /// `None` once released.
    crew: Option<&'c Crew<'a>>,
    /// Made when it is first needed.
    place: Option<Place<'a>>,
}

pub fn worktree_of(worker: usize) -> String {
    format!("work-{worker}")
}

impl<'a> Crew<'a> {
    pub fn new(workers: usize) -> Self {
        Self {
            idle: RefCell::new((0..workers).rev().map(|number| (number, None)).collect()),
            sessions: RefCell::default(),
            shortest: Cell::default(),
            changed: Notify::new(),
        }
    }

    /// How many workers may be hired for `ready` tasks, and when a session under way will have shown another to be worth its worktree.
    pub fn available(&self, driver: &Driver, ready: usize) -> (usize, Option<Instant>) {
        let (idle, settings) = (self.idle.borrow(), &driver.lp.settings);
        // What comes before a session with a `setup`, or on a runner, is long and not timed here.
        if settings.setup.is_some() || driver.runners.is_some() {
            return (idle.len(), None);
        }
        let oldest = self.sessions.borrow().values().min().copied();
        // One under way counts for half, as it may only be waiting for the cores.
        let length = self.shortest.get().max(oldest.map(|begun| begun.elapsed() / 2)).unwrap_or_default();
        for (hired, (number, place)) in idle.iter().rev().enumerate() {
            let needed = break_even(settings.workers - idle.len() + hired, ready, driver.pool.time_to_fill());
            if length < needed
                && place.is_none()
                && !Pool::meta(&driver.lp.places.worktrees, &worktree_of(*number)).exists()
            {
                return (hired, oldest.map(|begun| begun + 2 * needed));
            }
        }
        (idle.len(), None)
    }

    pub fn hire(&self) -> Hand<'_, 'a> {
        let (number, place) = self.idle.borrow_mut().pop().expect("no more are hired than are idle");
        Hand { number, crew: Some(self), place }
    }
}

impl<'a> Hand<'_, 'a> {
    pub fn place(&mut self, driver: &'a Driver) -> Result<&mut Place<'a>> {
        let place = self.place.take().map_or_else(|| driver.place(&worktree_of(self.number), Purpose::Sessions), Ok)?;
        Ok(self.place.insert(place))
    }

    /// Runs the worker's session, and notes how long it takes.
    pub async fn timing<T>(
        &mut self,
        driver: &'a Driver<'_>,
        session: impl AsyncFnOnce(&mut Place<'a>) -> T,
    ) -> Result<T> {
        let (crew, number, begun) = (self.crew.expect("a session has a worker"), self.number, Instant::now());
        let place = self.place(driver)?;
        crew.sessions.borrow_mut().insert(number, begun);
        crew.changed.notify_one();
        let ended = session(place).await;
        crew.sessions.borrow_mut().remove(&number);
        crew.shortest.set(crew.shortest.get().into_iter().chain([begun.elapsed()]).min());
        Ok(ended)
    }

    pub fn holds_unsaved_work(&self, worktrees: &Path) -> bool {
        self.place.as_ref().is_some_and(|place| holds_unsaved_work(worktrees, &place.name))
    }

    /// False if it had been released already.
    pub fn release(&mut self) -> bool {
        let Some(crew) = self.crew.take() else { return false };
        self.place.iter_mut().for_each(Place::leave);
        crew.idle.borrow_mut().push((self.number, self.place.take()));
        crew.changed.notify_one();
        true
    }
}
