//! Names the shared library, so that a program does not record the path that it was linked from.

use std::env;

fn main() {
    let flag = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-install_name,@rpath/libomplower_c.dylib",
        _ => "-soname,libomplower_c.so",
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
    println!("cargo::rerun-if-changed=build.rs");
}
