//! The threads that the library's parallel work runs on.

use std::{thread, time::Duration};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// A run that is over by then would spend longer on starting and waking threads than they save.
const DELAY: Duration = Duration::from_millis(1);

/// Makes this thread the first of the pool, and starts the others once the run has lasted a moment.
///
/// Where that fails, the library starts its own pool, or this thread does all the work.
pub fn start() {
    let mut others: Vec<ThreadBuilder> = Vec::new();
    let pool = ThreadPoolBuilder::new().use_current_thread().spawn_handler(|other| {
        others.push(other);
        Ok(())
    });
    // Dropping the pool would end its threads.
    std::mem::forget(pool.build());
    let Some(starter) = others.pop() else { return };
    _ = thread::Builder::new().spawn(move || {
        thread::sleep(DELAY);
        for other in others {
            _ = thread::Builder::new().spawn(move || other.run());
        }
        starter.run();
    });
}
