//! Remembers searches, since many Services have the same layout and the same demand.

use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;

use super::layout::{Class, Layout};
use super::optimum::Optimum;
use super::problem::Problem;

/// All are forgotten when there are this many, which take about a megabyte.
const CAPACITY: usize = 2048;

type Key = (Vec<u64>, Vec<(Class, isize)>);

/// Clones share what they have found. That changes no result, so all are equal. The default remembers nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Searches(Option<Arc<Mutex<HashMap<Key, Optimum>>>>);

impl Searches {
    pub(crate) fn shared() -> Self {
        Self(Some(Arc::default()))
    }

    /// `homes` has no hints.
    pub(crate) fn optimum(&self, problem: &Problem, homes: &Layout) -> Optimum {
        // A large Service's layout is found at the first try, and seldom comes again.
        let Some(found) = self.0.as_ref().filter(|_| problem.may_need_search(homes)) else {
            return Optimum::new(problem, homes);
        };
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        if found.len() >= CAPACITY {
            found.clear();
        }
        let key = (problem.numbers(), homes.iter().collect());
        found.entry(key).or_insert_with(|| Optimum::new(problem, homes)).clone()
    }
}

impl PartialEq for Searches {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Searches {}
