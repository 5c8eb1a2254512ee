//! The progress bar: on a terminal, for reading that takes more than a moment.

use std::{
    io::{self, IsTerminal},
    sync::{LazyLock, Mutex, PoisonError},
    thread,
    time::Duration,
};

use gfxbin::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const TEMPLATE: &str = "{spinner} Reading {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {elapsed}";

enum State {
    Waiting,
    Shown(ProgressBar),
    Over,
}

/// What every question of this run reports to.
pub static PROGRESS: LazyLock<Progress> = LazyLock::new(Progress::default);
static STATE: Mutex<State> = Mutex::new(State::Waiting);

/// Shows the bar after a delay, unless [`finish`] comes first.
pub fn start() {
    if !io::stderr().is_terminal() {
        return;
    }
    thread::spawn(|| {
        thread::sleep(DELAY);
        while draw() {
            thread::sleep(TICK);
        }
    });
}

/// False once the bar is over.
fn draw() -> bool {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    let (done, total) = (PROGRESS.done(), PROGRESS.total());
    match &*state {
        State::Waiting if total == 0 => {}
        State::Waiting => {
            let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
            *state = State::Shown(ProgressBar::new(total).with_style(style).with_elapsed(DELAY));
        }
        State::Shown(bar) => {
            bar.set_length(total);
            bar.set_position(done);
            bar.tick();
        }
        State::Over => return false,
    }
    true
}

/// Takes the bar off the screen for good. Whatever prints calls this first.
pub fn finish() {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    if let State::Shown(bar) = std::mem::replace(&mut *state, State::Over) {
        bar.finish_and_clear();
    }
}
