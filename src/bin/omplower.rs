//! The `omplower` command.

use std::env;
use std::process::ExitCode;

/// It takes memory in huge pages where it can. With the C library's allocator, a large input spends
/// a quarter of its time on page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Giving memory back takes longer than exiting does, and breaks up the huge pages.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    omplower::command::main(env::args_os().collect()).into()
}
