//! The functions of `include/omplower.h`, which says what each asks of its caller.

#![allow(clippy::missing_safety_doc, reason = "the header has that")]

mod result;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::slice;

use omplower_embed::Request;

use crate::result::Result;

#[cfg(panic = "abort")]
compile_error!("a panic must not end the host, so this needs `panic = \"unwind\"`");

#[unsafe(no_mangle)]
pub unsafe extern "C" fn omplower_compile(
    name: *const c_char,
    text: *const c_char,
    length: usize,
    options: *const *const c_char,
) -> *mut Result {
    // SAFETY: The header asks for these.
    let (mut request, options) = unsafe { (request(name, text, length), strings(options)) };
    let accepted = options.iter().try_for_each(|option| {
        let (name, value) = option.split_once('=').unwrap_or((option, "true"));
        request.set(name, value)
    });
    Result::new(accepted.map_or_else(Into::into, |()| request.compile()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn omplower_check(
    name: *const c_char,
    text: *const c_char,
    length: usize,
) -> *mut Result {
    // SAFETY: The header asks for these.
    Result::new(unsafe { request(name, text, length) }.check())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn omplower_result_free(result: *mut Result) {
    if !result.is_null() {
        // SAFETY: `Result::new` boxed it.
        drop(unsafe { Box::from_raw(result) });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn omplower_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

unsafe fn request(name: *const c_char, text: *const c_char, length: usize) -> Request {
    let mut bytes: &[u8] = &[];
    if !text.is_null() {
        // SAFETY: The header asks for so many bytes.
        bytes = unsafe { slice::from_raw_parts(text.cast(), length) };
    }
    // SAFETY: Unless it is null, `name` is a string.
    Request::new(unsafe { string(name) }.as_deref().unwrap_or("<input>"), bytes)
}

unsafe fn strings<'a>(list: *const *const c_char) -> Vec<Cow<'a, str>> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: The list holds strings up to a null.
    (0..).map_while(|index| unsafe { string(*list.add(index)) }).collect()
}

unsafe fn string<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: Unless it is null, `text` is a string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}
