//! Following a scan for the page, while it is written.
//!
//! A thread of its own reads the frames. The page asks how far they have come, and then for pictures of the scan as far as that.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, Weak};

use kalpha::internal::locked;
use kalpha::{Arrival, Follower};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

/// The fewest views that a picture is made of.
const FEWEST_VIEWS: usize = 4;

#[derive(Default)]
struct Shared {
    newest: Option<Arrival>,
    /// What the page was last told of.
    told: Option<Arrival>,
    /// How the waiting has ended: with the number of the whole scan's views, or with the reason why there will be none.
    end: Option<kalpha::Result<usize>>,
    has_told_end: bool,
}

/// The thread ends when this is dropped.
pub struct Live(Arc<Mutex<Shared>>);

impl Live {
    pub fn start(follower: Follower) -> Result<Self> {
        let shared = Arc::<Mutex<Shared>>::default();
        let for_thread = Arc::downgrade(&shared);
        let spawned = std::thread::Builder::new().spawn(move || follow(follower, &for_thread));
        spawned.map(|_| Self(shared)).map_err(|cause| Failure::new(format!("cannot start a thread: {cause}")))
    }

    /// Tells the page how far the scan has come. Later pictures show it as far as that.
    pub fn advance(&self) -> Value {
        let mut shared = locked(&self.0);
        shared.told = shared.newest.clone();
        shared.has_told_end = shared.end.is_some();
        let of_whole = shared.end.as_ref().and_then(|end| end.as_ref().ok().copied());
        let views = of_whole.or(shared.told.as_ref().map(|arrival| arrival.views)).unwrap_or(0);
        let planned = shared.told.as_ref().and_then(|arrival| arrival.planned);
        let is_whole = of_whole.is_some();
        if is_whole {
            // This frees the frames that were kept.
            shared.newest = None;
            shared.told = None;
        }
        json!({
            "views": views,
            "planned": planned,
            "has_pictures": views >= FEWEST_VIEWS || is_whole,
            "has_ended": shared.has_told_end,
            "failure": shared.end.as_ref().and_then(|end| end.as_ref().err()).map(ToString::to_string),
        })
    }

    /// What had arrived when the page was last told. It is nothing once the scan is whole, and opens as any other does.
    pub fn growing(&self) -> Result<Option<Arrival>> {
        let shared = locked(&self.0);
        if shared.has_told_end && !matches!(shared.end, Some(Err(_))) {
            return Ok(None);
        }
        shared.told.clone().map(Some).ok_or_else(|| Failure::new("no view has arrived yet"))
    }
}

fn follow(mut follower: Follower, shared: &Weak<Mutex<Shared>>) {
    let end = follower.wait(|arrival| {
        let Some(shared) = shared.upgrade() else { return ControlFlow::Break(()) };
        let newest = &mut locked(&shared).newest;
        if newest
            .as_ref()
            .is_none_or(|newest| newest.views != arrival.views || newest.planned != arrival.planned)
        {
            *newest = Some(arrival.clone());
        }
        ControlFlow::Continue(())
    });
    if let Some(shared) = shared.upgrade() {
        locked(&shared).end = Some(end.map(|scan| scan.shape()[0]));
    }
}
