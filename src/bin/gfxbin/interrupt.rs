//! Signals, for both programs: none may leave a temporary file behind, and none that the caller ignores may end the run.

use std::path::PathBuf;

/// Makes an interrupt remove what is staged for `outputs`, and then end the process.
pub fn clean_up(outputs: impl IntoIterator<Item = PathBuf>) {
    let outputs: Vec<PathBuf> = outputs.into_iter().collect();
    // `nohup` and a shell's `&` protect a run by ignoring signals, which the handler would undo.
    #[cfg(unix)]
    let ignored = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| ignore(signal).then_some(signal));
    // Without the handler the outputs are still whole or absent.
    let _ = ctrlc::set_handler(move || {
        for output in &outputs {
            gfxbin::output::remove_unfinished(output);
        }
        std::process::exit(130)
    });
    #[cfg(unix)]
    for signal in ignored.into_iter().flatten() {
        ignore(signal);
    }
}

/// Makes a write past the limit on file size fail as it does on a full disk, and not end the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    ignore(libc::SIGXFSZ);
}

/// Ignores `signal`, and returns whether it was ignored already.
#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe interface tells whether a signal is ignored")]
fn ignore(signal: libc::c_int) -> bool {
    // SAFETY: no handler is installed, so no code runs in a signal's context.
    unsafe { libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN }
}
