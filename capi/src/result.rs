//! The structs of `include/omplower.h`.

use std::ffi::{c_char, c_int};
use std::ptr;

use omplower_embed::{DiagnosticLevel, Message, Outcome};

/// C sees all the fields but the last, into which they point.
#[repr(C)]
pub struct Result {
    text: *const c_char,
    text_length: usize,
    diagnostics: *const *const Diagnostic,
    libraries: *const *const c_char,
    memory: Memory,
}

#[repr(C)]
struct Diagnostic {
    level: c_int,
    code: *const c_char,
    message: *const c_char,
    hint: *const c_char,
    file: *const c_char,
    line: u32,
    column: u32,
    rendered: *const c_char,
    json: *const c_char,
}

/// Moving a vector or a string does not move its contents.
#[derive(Default)]
struct Memory {
    strings: Vec<String>,
    diagnostics: Vec<Diagnostic>,
    diagnostic_list: Vec<*const Diagnostic>,
    library_list: Vec<*const c_char>,
}

impl Result {
    pub(crate) fn new(Outcome { text, messages, libraries, .. }: Outcome) -> *mut Self {
        let mut memory = Memory::default();
        memory.diagnostics = messages.into_iter().map(|it| memory.diagnostic(it)).collect();
        memory.diagnostic_list = memory.diagnostics.iter().map(ptr::from_ref).collect();
        memory.diagnostic_list.push(ptr::null());
        memory.library_list = libraries.into_iter().map(|name| memory.string(name)).collect();
        memory.library_list.push(ptr::null());
        Box::into_raw(Box::new(Self {
            text_length: text.as_ref().map_or(0, String::len),
            text: text.map_or(ptr::null(), |text| memory.string(text)),
            diagnostics: memory.diagnostic_list.as_ptr(),
            libraries: memory.library_list.as_ptr(),
            memory,
        }))
    }
}

impl Memory {
    fn string(&mut self, text: impl Into<String>) -> *const c_char {
        self.strings.push_mut(text.into() + "\0").as_ptr().cast()
    }

    fn diagnostic(&mut self, Message { diagnostic, rendered }: Message) -> Diagnostic {
        let location = diagnostic.location.as_ref();
        Diagnostic {
            level: match diagnostic.level {
                DiagnosticLevel::Remark => 0,
                DiagnosticLevel::Warning => 1,
                DiagnosticLevel::Error => 2,
            },
            json: self.string(diagnostic.to_json()),
            code: self.string(diagnostic.code.name()),
            file: location.map_or(ptr::null(), |it| self.string(&it.file)),
            line: location.map_or(0, |it| it.line),
            column: location.map_or(0, |it| it.column),
            message: self.string(diagnostic.message),
            hint: diagnostic.hint.map_or(ptr::null(), |hint| self.string(hint)),
            rendered: self.string(rendered),
        }
    }
}
