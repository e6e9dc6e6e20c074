//! Writes a kernel's function: its variables, and the directives around its body.

use std::ops::Range;

use omplower_ir::Type;

use super::{Writer, constant, kind_of, name_of};
use crate::lanes::model::{ARGUMENTS, Construct, Directive, Home, Input, Shape, Variable};

const INPUTS: [Input; 5] =
    [Input::Trips, Input::InnerTrips, Input::Pitch, Input::Stride, Input::Shift];

impl<'a> Writer<'a> {
    pub(super) fn function(&mut self) {
        let (kernel, name) = (self.kernel, self.name);
        let never_overlaps = kernel.runs.iter().all(|run| run.overlap.is_none());
        let mark = if never_overlaps && kernel.runs[0].seed % 2 == 1 { " noalias" } else { "" };
        let arrays: Vec<String> = (0..ARGUMENTS).map(|it| format!("%v{it}: ptr{mark}")).collect();
        let arrays = arrays.join(", ");
        line!(self, "func {name}({arrays}, %inputs: ptr, %seed: i64, %threads: i64) {{");
        for (position, input) in INPUTS.iter().enumerate() {
            let address = value!(self, "gep i64, %inputs, {position}");
            line!(self, "%{input:?} = load {}, {address}", name_of(kernel.construct.index_type));
        }
        if kernel.variables.iter().any(|it| it.home == Home::RoundedSum) {
            // Its bits must hold even if only another loop had got the function its versions.
            line!(self, "%bytes = vectorbytes\nstore %bytes, @scalar");
        }
        // No seed is negative.
        line!(self, "%zero = lshr %seed, 63");
        self.variables().for_each(|(number, variable)| self.declare(number, variable));
        self.region();
        self.variables().for_each(|(number, variable)| self.absorb(number, variable));
        line!(self, "return\n}}");
    }

    /// All but the arguments.
    fn variables(&self) -> impl Iterator<Item = (usize, &'a Variable)> + use<'a> {
        self.kernel.variables.iter().enumerate().skip(ARGUMENTS)
    }

    /// Makes the original of a variable, `%on`.
    fn declare(&mut self, number: usize, variable: &Variable) {
        let (ty, Range { start, end }) = (name_of(variable.ty), elements(variable));
        line!(self, "%count{number} = add %zero, {}", end - start);
        match variable.home {
            Home::Iteration | Home::Heap => return,
            Home::Global => {
                let global = format!("{}.v{number}", self.name);
                self.items
                    .push(format!("global internal {global}: [{} x {ty}] = zero", end - start));
                line!(self, "%o{number} = gep i8, {global}, 0");
            }
            _ => line!(self, "%o{number} = alloca {}", storage(number, variable)),
        }
        match variable.shape {
            _ if variable.home.is_temporary() => {}
            Shape::Scalar { initial } => {
                line!(self, "store {}, %o{number}", constant(variable.ty, initial));
            }
            Shape::Array { .. } => {
                let array = value!(self, "gep {ty}, %o{number}, {}", -start);
                let seed = value!(self, "add %seed, {number}");
                line!(
                    self,
                    "call @fill({array}, {}, {start}, {end}, {seed})",
                    kind_of(variable.ty)
                );
            }
        }
    }

    fn absorb(&mut self, number: usize, variable: &Variable) {
        let digest = if variable.home == Home::RoundedSum { "@rounded" } else { "@exact" };
        let (kind, Range { start, end }) = (kind_of(variable.ty), elements(variable));
        match variable.shape {
            _ if variable.home.is_temporary() => {}
            // The variable's own address does not escape.
            Shape::Scalar { .. } => {
                let value = value!(self, "load {}, %o{number}", name_of(variable.ty));
                line!(self, "store {value}, @scalar");
                line!(self, "call @absorb({digest}, @scalar, {kind}, 0, 1)");
            }
            Shape::Array { .. } => {
                line!(self, "call @absorb({digest}, %o{number}, {kind}, 0, {})", end - start);
            }
        }
    }

    fn region(&mut self) {
        let construct = &self.kernel.construct;
        let reduction = |home| match home {
            Home::Reduction(operator) => Some(format!("reduction({} ", operator.name())),
            Home::RoundedSum => Some("reduction(add ".to_owned()),
            _ => None,
        };
        let (around, levels) = directives(construct, &self.nest());
        // The name of each variable's innermost copy so far.
        let mut copies: Vec<String> =
            (0..self.kernel.variables.len()).map(|number| format!("%o{number}")).collect();
        for (position, directive) in around.iter().enumerate() {
            line!(self, "{directive}");
            self.clauses(&mut copies, |home| match home {
                _ if position > 0 => None,
                Home::Thread => Some("private(".to_owned()),
                _ => reduction(home).filter(|_| construct.reduces_outside),
            });
            line!(self, "{{");
        }
        for (position, level) in levels.iter().enumerate() {
            line!(self, "{level}");
            self.clauses(&mut copies, |home| match home {
                Home::Private if position + 1 == levels.len() => Some("private(".to_owned()),
                Home::Lastprivate => Some("lastprivate(".to_owned()),
                Home::Linear(_) => Some("linear(".to_owned()),
                _ => reduction(home).filter(|_| !construct.reduces_outside || position > 0),
            });
        }
        line!(self, "{}", construct.extra);
        self.iteration(&copies);
        around.iter().for_each(|_| line!(self, "terminator\n}}"));
    }

    /// Computes the bounds, and gives the text of the dimensions.
    fn nest(&mut self) -> String {
        let construct = &self.kernel.construct;
        let ty = construct.index_type;
        let mut bound = |number, is_hidden: bool| {
            if !is_hidden {
                return constant(ty, number);
            }
            let wide = value!(self, "add %zero, {number}");
            if ty == Type::I64 { wide } else { value!(self, "trunc {wide} to {}", name_of(ty)) }
        };
        let start = bound(construct.start, construct.hides_start);
        let step = bound(construct.step, construct.hides_step);
        let length = value!(self, "mul nsw %Trips, {step}");
        let end = value!(self, "add nsw {length}, {start}");
        let row = format!("%Index: {} = {start} to {end} step {step}", name_of(ty));
        match construct.planes {
            Some(planes) => format!("%Plane: {} = 0 to {planes}, {row}", name_of(ty)),
            None => row,
        }
    }

    /// Makes a further copy of each variable for whose home there is the `opening` of a clause.
    fn clauses(&mut self, copies: &mut [String], opening: impl Fn(Home) -> Option<String>) {
        for (number, variable) in self.variables() {
            let Some(opening) = opening(variable.home) else { continue };
            let (storage, copy) = (storage(number, variable), self.fresh("%copy"));
            let step = match variable.home {
                Home::Linear(step) => format!(" step {step}"),
                _ => String::new(),
            };
            line!(self, "{opening}{storage} {} -> {copy}{step})", copies[number]);
            copies[number] = copy;
        }
    }

    fn iteration(&mut self, copies: &[String]) {
        line!(self, "{{");
        for (number, variable) in self.variables() {
            let (ty, start) = (name_of(variable.ty), elements(variable).start);
            match variable.home {
                Home::Iteration => line!(self, "%o{number} = alloca {}", storage(number, variable)),
                Home::Heap => {
                    let bytes = value!(self, "mul %count{number}, {}", size_of(variable.ty));
                    line!(self, "%o{number} = call @malloc({bytes})");
                }
                _ => {}
            }
            line!(self, "%v{number} = gep {ty}, {}, {}", copies[number], -start);
        }
        self.whole(&self.kernel.body);
        for (number, _) in self.variables().filter(|(_, variable)| variable.home == Home::Heap) {
            line!(self, "call @free(%o{number})");
        }
        line!(self, "yield\n}}");
    }
}

/// The regions around the loop, and its levels.
fn directives(construct: &Construct, nest: &str) -> (&'static [&'static str], Vec<String>) {
    const PARALLEL: &str = "omp.parallel num_threads(%threads)";
    let shared = format!("omp.for {nest} schedule({})", construct.schedule);
    let safelen = construct.safelen.map_or(String::new(), |it| format!("safelen({it})"));
    match construct.directive {
        Directive::Simd => (&[], vec![format!("omp.simd {nest} {safelen}")]),
        Directive::For => (&[PARALLEL], vec![shared]),
        Directive::ForSimd => (&[PARALLEL], vec![shared, format!("omp.simd {safelen}")]),
        Directive::Concurrent => (&[PARALLEL], vec![shared + " order(concurrent)"]),
        Directive::Gangs => (&["acc.parallel"], vec![format!("acc.loop {nest} gang vector")]),
        Directive::Taskloop => {
            (&[PARALLEL, "omp.single"], vec![format!("omp.taskloop {nest} num_tasks(2)")])
        }
        Directive::Teams => (
            &["omp.teams num_teams(2)"],
            vec![format!("omp.distribute {nest}"), "omp.simd".to_owned()],
        ),
        Directive::Serial => (&[], vec![format!("omp.canonical {nest}")]),
    }
}

fn size_of(ty: Type) -> i64 {
    kind_of(ty).abs().max(1)
}

fn elements(variable: &Variable) -> Range<i64> {
    match &variable.shape {
        Shape::Scalar { .. } => 0..1,
        Shape::Array { elements, .. } => elements.clone(),
    }
}

/// What a variable holds, as `alloca` and clauses say it.
fn storage(number: usize, variable: &Variable) -> String {
    let ty = name_of(variable.ty);
    match &variable.shape {
        Shape::Scalar { .. } => ty.to_owned(),
        Shape::Array { has_fixed_size: false, .. } => format!("{ty} count %count{number}"),
        Shape::Array { elements, .. } => format!("[{} x {ty}]", elements.end - elements.start),
    }
}
