//! The library's options, by name and as text.

use std::str::FromStr;

use omplower_ir::{Code, Diagnostic};
use omplower_pipeline::{Emit, OptLevel};

use crate::Request;

const NAMES: &str = "target, cpu, opt_level, debug_info, dwarf_version, plain_runtime, \
    sanitize_thread, no_vectorise, no_cpu_versions, vector_maths, libmvec_functions, emit, passes \
    and threads";

impl Request {
    /// Sets the field `name` of the library's `Options`, or with `threads`, limits those it uses.
    ///
    /// A switch is `true` or `false`, and a list has commas between its items.
    ///
    /// # Errors
    ///
    /// If there is no such option, or the value does not suit it.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Diagnostic> {
        let (options, setting) = (&mut self.options, Setting { name, value });
        match name {
            "target" => options.target = Some(value.parse()?),
            "cpu" => options.cpu = Some(value.to_owned()),
            "opt_level" => options.opt_level = setting.level()?,
            "debug_info" => options.debug_info = setting.switch()?,
            "dwarf_version" => options.dwarf_version = Some(setting.parse("a number from 2 to 6")?),
            "plain_runtime" => options.plain_runtime = setting.switch()?,
            "sanitize_thread" => options.sanitize_thread = setting.switch()?,
            "no_vectorise" => options.no_vectorise = setting.switch()?,
            "no_cpu_versions" => options.no_cpu_versions = setting.switch()?,
            "vector_maths" => options.vector_maths = setting.switch()?,
            "libmvec_functions" => options.libmvec_functions = Some(setting.list("names")?),
            "emit" => options.emit = setting.form()?,
            "passes" => options.passes = Some(setting.list("the names of passes")?),
            "threads" => self.threads = Some(setting.parse("a positive number")?),
            _ => {
                let error =
                    Diagnostic::error(Code::Unsupported, format!("unknown option `{name}`"));
                return Err(error.hint(format!("the options are {NAMES}")));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Setting<'a> {
    name: &'a str,
    value: &'a str,
}

impl Setting<'_> {
    fn parse<T: FromStr>(self, wanted: &str) -> Result<T, Diagnostic> {
        self.value.parse().map_err(|_| self.takes(wanted))
    }

    fn switch(self) -> Result<bool, Diagnostic> {
        self.parse("true or false")
    }

    fn list<T: FromStr>(self, wanted: &str) -> Result<Vec<T>, Diagnostic> {
        self.value.split_terminator(',').map(|value| Self { value, ..self }.parse(wanted)).collect()
    }

    fn level(self) -> Result<OptLevel, Diagnostic> {
        match self.value {
            "0" => Ok(OptLevel::O0),
            "1" | "2" | "3" => Ok(OptLevel::O2),
            _ => Err(self.takes("a number from 0 to 3")),
        }
    }

    fn form(self) -> Result<Emit, Diagnostic> {
        match self.value {
            "ll" => Ok(Emit::Ll),
            "ir" => Ok(Emit::Ir),
            "optimised" => Ok(Emit::Optimised),
            "lowered" => Ok(Emit::Lowered),
            "dot" => Ok(Emit::Dot),
            _ => Err(self.takes("ll, ir, optimised, lowered or dot")),
        }
    }

    fn takes(self, wanted: &str) -> Diagnostic {
        let Self { name, value } = self;
        Diagnostic::error(Code::Unsupported, format!("`{name}` takes {wanted}, not `{value}`"))
    }
}
