//! Writes kernels as `.omp` text. Variable `n` is at the address `%vn`.

/// Appends a line to the function that is being written.
macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.lines.push(line)
    }};
}

/// The same for an instruction with a result, whose name it gives.
macro_rules! value {
    ($writer:expr, $($format:tt)*) => {{
        let (operation, name) = (format!($($format)*), $writer.fresh("%t"));
        line!($writer, "{name} = {operation}");
        name
    }};
}

mod body;
mod construct;

use std::collections::BTreeSet;
use std::fmt;

use omplower_ir::Type;

use super::model::{Kernel, Run, Window};

const TYPES: &str = "type !window = {i64, i64, i64, i1}
type !run = {ptr, [5 x i64], i64, i1, i64, i64, [4 x !window]}";

/// A program that prints a line for each input of each kernel, on Linux.
///
/// A line's first number is the one that [`Kernel::expected`] gives. Its second is a digest of
/// sums that are rounded, which must not depend on the processor that runs the program.
/// With any argument, it may read beyond its arrays.
pub fn text(kernels: &[Kernel]) -> String {
    let (mut items, mut runs) = (vec![TYPES.to_owned()], Vec::new());
    for (number, kernel) in kernels.iter().enumerate() {
        let name = format!("@kernel{number}");
        items.push(Writer::items(kernel, &name));
        runs.extend(kernel.runs.iter().map(|run| table_row(kernel, &name, run)));
    }
    let count = runs.len();
    items.push(format!("constant internal @runs = [{count} x !run] [\n{}\n]", runs.join(",\n")));
    items.push(format!("constant internal @run_count = i64 {count}"));
    items.push(include_str!("support.omp").to_owned());
    items.join("\n\n")
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", Writer::items(self, "@kernel"))?;
        self.runs.iter().try_for_each(|run| writeln!(f, "// {}", table_row(self, "@kernel", run)))
    }
}

fn table_row(kernel: &Kernel, name: &str, run: &Run) -> String {
    let window = |(number, Window { elements, faults_above }): (usize, &Window)| {
        let kind = kind_of(kernel.variables[number].ty);
        format!("{{{kind}, {}, {}, {faults_above}}}", elements.start, elements.end)
    };
    let windows: Vec<String> = run.windows.iter().enumerate().map(window).collect();
    format!(
        "{{{name}, {:?}, {}, {}, {}, {}, [{}]}}",
        run.inputs,
        run.seed,
        run.overlap.is_some(),
        run.overlap.unwrap_or(0),
        u8::from(run.is_alone),
        windows.join(", ")
    )
}

/// How `support.omp` is told the type of an element.
fn kind_of(ty: Type) -> i64 {
    match ty {
        Type::F32 => -4,
        Type::F64 => -8,
        _ => ty.int_bits().map_or(8, |bits| i64::from(bits / 8)),
    }
}

fn name_of(ty: Type) -> &'static str {
    match ty {
        Type::I1 => "i1",
        Type::I8 => "i8",
        Type::I16 => "i16",
        Type::I32 => "i32",
        Type::I64 => "i64",
        Type::F32 => "f32",
        Type::F64 => "f64",
        _ => "ptr",
    }
}

fn constant(ty: Type, number: i64) -> String {
    match ty {
        Type::I1 => (number & 1 == 1).to_string(),
        _ => format!("{} {number}", name_of(ty)),
    }
}

struct Writer<'a> {
    kernel: &'a Kernel,
    name: &'a str,
    /// The globals and callees that are finished.
    items: Vec<String>,
    lines: Vec<String>,
    names: usize,
    /// The variables and inputs that have been used, with their types.
    used: BTreeSet<(String, &'static str)>,
    /// For each loop around the statement, the blocks that `Cycle` and `Exit` go to.
    targets: Vec<[String; 2]>,
}

impl<'a> Writer<'a> {
    fn items(kernel: &'a Kernel, name: &'a str) -> String {
        let (items, lines, used, targets) = Default::default();
        let mut writer = Self { kernel, name, items, lines, names: 0, used, targets };
        writer.function();
        writer.items.push(writer.lines.join("\n"));
        writer.items.join("\n\n")
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
