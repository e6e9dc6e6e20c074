//! One build: the tools that it uses, its temporary files, and who hears of its progress.

use std::process::{Command, Output, Stdio};

use omplower_ir::Module;
use omplower_pipeline::{self as pipeline, Options};

use crate::workspace::Workspace;
use crate::{Error, Result, Source, Toolchain};

/// Hears what a build has to say, as it goes. `()` ignores it all.
#[allow(unused_variables)]
pub trait Observer {
    /// clang, flang or the linker has written `text` to its standard error.
    fn tool_said(&mut self, text: &[u8]) {}

    /// Text has been made that diagnostics may point into, and that no file holds.
    fn generated(&mut self, source: &Source) {}

    /// A module has been compiled. `output` has its warnings and remarks.
    fn compiled(&mut self, output: &pipeline::Output) {}

    /// Whether the tools should colour their messages.
    fn wants_colour(&self) -> bool {
        false
    }
}

impl Observer for () {}

pub(crate) struct Session<'a> {
    pub toolchain: &'a Toolchain,
    pub workspace: Workspace,
    pub observer: &'a mut dyn Observer,
}

impl<'a> Session<'a> {
    pub fn new(toolchain: &'a Toolchain, observer: &'a mut dyn Observer) -> Result<Self> {
        Ok(Self { toolchain, workspace: Workspace::new()?, observer })
    }

    pub fn compile(&mut self, module: Module, options: &Options) -> Result<pipeline::Output> {
        let output = pipeline::compile(module, options)?;
        self.observer.compiled(&output);
        Ok(output)
    }

    /// Runs a tool that must succeed, and passes on its messages.
    pub fn run(&mut self, command: &mut Command) -> Result {
        let output = self.capture(command)?;
        self.conclude(command, &output)
    }

    /// Runs a tool, and keeps its messages.
    pub fn capture(&self, command: &mut Command) -> Result<Output> {
        self.workspace.run(command.env("TMPDIR", self.workspace.folder()).stderr(Stdio::piped()))
    }

    /// Passes on the messages of a tool that has run, and fails if it did.
    pub fn conclude(&mut self, command: &Command, output: &Output) -> Result {
        self.relay(&output.stderr);
        if !output.status.success() {
            return Err(Error::failed(command.get_program(), output.status));
        }
        Ok(())
    }

    pub fn relay(&mut self, messages: &[u8]) {
        if !messages.is_empty() {
            self.observer.tool_said(messages);
        }
    }

    /// For clang and flang, which cannot see where their messages go.
    pub fn colour_flag(&self) -> Option<&'static str> {
        self.observer.wants_colour().then_some("-fcolor-diagnostics")
    }
}
