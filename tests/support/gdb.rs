//! Runs a program under gdb, as the comments of its source say.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `gdb: COMMAND` | A command. `<NAME>` in it stands for the first line that has the same |
//! | `shows: TEXT` | Part of what the command before prints |

use std::fs;
use std::path::Path;

use crate::support::{Outcome, Tool, run};

pub const GDB: Tool = Tool::Program("gdb");

const DIVIDER: &str = "--next command--";

/// gdb runs in another folder than the compiler did, on two threads.
pub fn follow_comments(source: &Path, executable: &Path) -> Outcome {
    let (text, name) =
        (fs::read_to_string(source)?, source.file_name().expect("it is a file").display());
    let mut steps: Vec<(String, Vec<&str>)> = Vec::new();
    for line in text.lines() {
        if let Some((_, command)) = line.split_once(" gdb: ") {
            let word = |word: &str| match text.lines().position(|line| line.contains(word)) {
                Some(place) if word.starts_with('<') && word.ends_with('>') => {
                    format!("{name}:{}", place + 1)
                }
                _ => word.to_owned(),
            };
            steps.push((command.split(' ').map(word).collect::<Vec<_>>().join(" "), Vec::new()));
        } else if let Some(((_, wanted), (_, shown))) =
            line.split_once(" shows: ").zip(steps.last_mut())
        {
            shown.push(wanted);
        }
    }
    assert!(steps.iter().any(|(_, shown)| !shown.is_empty()), "{name} expects nothing");

    let mut gdb = GDB.command();
    gdb.current_dir("/").args(["-batch", "-nx"]).arg(executable);
    gdb.env("OMP_NUM_THREADS", "2").env("OMP_WAIT_POLICY", "passive").env_remove("DEBUGINFOD_URLS");
    for (command, _) in &steps {
        gdb.args(["-ex", command, "-ex", &format!("echo {DIVIDER}\\n")]);
    }
    let ran = run(&mut gdb)?;
    let mut faults = Vec::new();
    for ((command, wanted), answer) in
        steps.iter().zip(ran.stdout.split(DIVIDER).chain(std::iter::repeat("")))
    {
        let missing = wanted.iter().filter(|&&text| !answer.contains(text));
        faults.extend(
            missing.map(|text| format!("`{command}` gives no {text:?}, but {:?}", answer.trim())),
        );
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(format!("{}\n{}", faults.join("\n"), ran.stderr).into())
    }
}
