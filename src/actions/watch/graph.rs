//! The part of the task graph that the night is at.

use indexmap::IndexSet;
use serde::Serialize;

use super::{Look, Page};
use crate::actions::tasks::StateName::{self, Done, Held, Ready, Running, Waiting};
use crate::actions::tasks::TaskRow;
use crate::error::Result;

/// Each gets an equal share of the room, and what one leaves goes to the first that can use it.
const DRAWN: [StateName; 5] = [Running, Held, Ready, Waiting, Done];

#[derive(Debug, Serialize)]
pub struct Graph {
    /// In the task file's order.
    pub tasks: Vec<Node>,
    pub total: usize,
}

#[derive(Debug, Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub row: TaskRow,
    /// The drawn tasks that it needs, by their ids or through a milestone.
    pub after: Vec<String>,
}

impl Look {
    pub fn graph(&self, page: Page) -> Result<Graph> {
        let (picture, room) = (&self.picture, page.limit()? as usize);
        let needs = |at: usize| picture.task(at).needs.iter().filter_map(|need| picture.position(need.as_str()));
        let shares = DRAWN.iter().flat_map(|&state| picture.group(state).iter().take(room / DRAWN.len()).copied());
        let wanted = (picture.group(Running).iter().copied())
            .chain(shares.flat_map(|at| [at].into_iter().chain(needs(at))))
            .chain(DRAWN.iter().flat_map(|&state| picture.group(state)).copied());
        let mut drawn = IndexSet::new();
        for at in wanted {
            if drawn.insert(at) && drawn.len() == room {
                break;
            }
        }
        drawn.sort();
        let node = |&at: &usize| {
            let is_needed = |&&other: &&usize| {
                picture.task(at).needs.iter().any(|need| match picture.position(need.as_str()) {
                    Some(needed) => needed == other,
                    None => picture.task(other).milestone.as_deref() == Some(need.as_str()),
                })
            };
            let after = drawn.iter().filter(is_needed).map(|&other| picture.task(other).id.to_string());
            Ok(Node { row: self.row(at)?, after: after.collect() })
        };
        Ok(Graph { tasks: drawn.iter().map(node).collect::<Result<_>>()?, total: picture.total() })
    }
}
