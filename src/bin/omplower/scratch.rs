//! A folder for intermediate files, which no outcome leaves behind.

use std::{env, fs, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

use crate::report::Context;
use crate::{Result, tools};

/// A new folder that is removed when it is dropped, or when a signal ends the process.
pub fn folder() -> Result<TempDir> {
    let create = || {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let folder = TempDir::with_prefix("omplower-")?;
        let path = folder.path().to_owned();
        thread::spawn(move || {
            for signal in signals.forever() {
                let _held = tools::pass_on(signal);
                let _ = fs::remove_dir_all(&path);
                let _ = emulate_default_handler(signal);
            }
        });
        std::io::Result::Ok(folder)
    };
    create().cannot("make a folder in", env::temp_dir())
}
