//! What the names of values mean.

use omplower_ir::{Code, Value};

use crate::error::{Error, Result};
use crate::syntax::{File, Name, Region};

/// It is empty between functions, so one scope can serve many in turn.
pub struct Scope<'a> {
    file: &'a File<'a>,
    values: Vec<Option<Value>>,
}

impl<'a> Scope<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self { file, values: vec![None; file.names.len()] }
    }

    pub fn bind(&mut self, name: Name, value: Value) -> Result<()> {
        match self.values[name.index()].replace(value) {
            None => Ok(()),
            Some(_) => Err(self.misused(Code::DuplicateName, name, "is defined twice")),
        }
    }

    /// Ends the scope of the names that `region` defines.
    pub fn unbind(&mut self, region: &Region<'a>) {
        for block in region.blocks {
            let arguments = block.arguments.iter().map(|argument| argument.name);
            for name in arguments.chain(block.operations.iter().filter_map(|op| op.result)) {
                self.values[name.index()] = None;
            }
        }
    }

    pub fn lookup(&self, name: Name) -> Result<Value> {
        self.values[name.index()]
            .ok_or_else(|| self.misused(Code::UndefinedName, name, "is not defined here"))
    }

    pub fn misused(&self, code: Code, name: Name, complaint: &str) -> Error {
        self.file.names.misused(code, name, complaint)
    }
}
