//! Runs passes: keeps their analyses, and prints, times and verifies what they do.

use std::time::{Duration, Instant};

use omplower_ir::{Code, Diagnostic, DiagnosticLevel, Diagnostics, Module, Op, Region, Walk};

use crate::analysis::{Analyses, Changed};
use crate::context::{Context, Settings};
use crate::pipeline::{Pass, Run, Stage};

/// What some passes had to say.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Report {
    pub warnings: Vec<Diagnostic>,
    pub remarks: Vec<Diagnostic>,
    /// The module's text after each pass for which that was asked.
    pub printed: Vec<(Pass, String)>,
    /// How long each pass took, with the analyses that it was the first to need.
    pub times: Vec<(Pass, Duration)>,
}

/// Runs `passes` on `module`, which must verify, and prints it after those in `print_after`.
///
/// # Errors
///
/// If a pass refuses the module. A debug build also verifies it after each pass that changes it.
pub fn run(
    module: &mut Module,
    passes: &[Pass],
    settings: &Settings,
    print_after: &[Pass],
) -> Result<Report, Diagnostics> {
    let mut manager =
        Manager { cx: Context::new(settings), print_after, report: Report::default() };
    let are_per_function =
        |a: &Pass, b: &Pass| matches!((a.run, b.run), (Run::Function(_), Run::Function(_)));
    for group in passes.chunk_by(are_per_function) {
        manager.group(module, group)?;
    }
    let Manager { mut cx, report, .. } = manager;
    Ok(Report {
        remarks: cx.findings.take_remarks(module),
        warnings: cx.findings.diagnostics,
        ..report
    })
}

/// Marks `error` as one that the input is not to blame for.
pub fn blame(error: Diagnostic, part: &str) -> Diagnostic {
    error.hint(format!("this is a fault of omplower's {part}"))
}

struct Manager<'a> {
    cx: Context<'a>,
    print_after: &'a [Pass],
    report: Report,
}

impl Manager<'_> {
    /// Runs one pass over the module, or several over each function.
    fn group(&mut self, module: &mut Module, group: &[Pass]) -> Result<(), Diagnostics> {
        let (pass, start) = (group[0], Instant::now());
        let changed = match pass.run {
            Run::Function(_) => return self.per_function(module, group),
            Run::Module(run) => run(module, &mut self.cx),
            Run::WithCopy { wanted, run } => {
                let mut changed = Changed::Nothing;
                if let Some((copy, functions)) = self.simplified_copy(module, wanted) {
                    for analyses in functions {
                        changed = changed.max(run(module, &copy, &analyses, &mut self.cx.findings));
                    }
                }
                changed
            }
        };
        if changed == Changed::Everything {
            self.cx.forget_calls();
        }
        self.report.times.push((pass, start.elapsed()));
        self.finish(module, pass, changed)
    }

    /// Takes each function through all the passes while it is in the cache, as far as the next one
    /// whose result is to be looked at.
    fn per_function(&mut self, module: &mut Module, passes: &[Pass]) -> Result<(), Diagnostics> {
        let print_after = self.print_after;
        let is_watched = |pass: &Pass| cfg!(debug_assertions) || print_after.contains(pass);
        let mut functions = self.functions(module, |_| true);
        let mut segments = passes.split_inclusive(is_watched).peekable();
        while let Some(segment) = segments.next() {
            let (mut times, mut changed) = (vec![Duration::ZERO; segment.len()], Changed::Nothing);
            for mut analyses in std::mem::take(&mut functions) {
                for (&pass, time) in segment.iter().zip(&mut times) {
                    let start = Instant::now();
                    changed = changed.max(self.on_function(module, pass, &mut analyses));
                    *time += start.elapsed();
                }
                if segments.peek().is_some() {
                    functions.push(analyses);
                }
            }
            self.report.times.extend(segment.iter().copied().zip(times));
            self.finish(module, segment[segment.len() - 1], changed)?;
        }
        Ok(())
    }

    fn on_function(&mut self, module: &mut Module, pass: Pass, analyses: &mut Analyses) -> Changed {
        let Run::Function(run) = pass.run else { unreachable!("the pass is one for functions") };
        let changed = run(module, analyses, &mut self.cx.findings);
        module.settle_region(analyses.body);
        analyses.invalidate(changed);
        changed
    }

    /// Fresh analyses of each function that holds a construct that is `wanted`.
    fn functions(&mut self, module: &Module, wanted: fn(&Op) -> bool) -> Vec<Analyses> {
        let is_wanted = |body| holds(module, body, wanted);
        let bodies = module.bodies().into_iter().filter(|&(_, body)| is_wanted(body));
        bodies
            .map(|(function, body)| Analyses::new(function, body, self.cx.calls(module)))
            .collect()
    }

    fn simplified_copy(
        &mut self,
        module: &Module,
        wanted: fn(&Op) -> bool,
    ) -> Option<(Module, Vec<Analyses>)> {
        let mut functions = self.functions(module, wanted);
        if functions.is_empty() {
            return None;
        }
        let mut copy = module.clone();
        for analyses in &mut functions {
            for &pass in Pass::ALL.iter().filter(|pass| pass.stage == Stage::Simplify) {
                self.on_function(&mut copy, pass, analyses);
            }
        }
        Some((copy, functions))
    }

    fn finish(
        &mut self,
        module: &mut Module,
        pass: Pass,
        changed: Changed,
    ) -> Result<(), Diagnostics> {
        module.settle();
        if self.cx.findings.has_errors() {
            return Err(Diagnostics(std::mem::take(&mut self.cx.findings.diagnostics)));
        }
        if self.print_after.contains(&pass) {
            self.report.printed.push((pass, module.to_string()));
        }
        if cfg!(debug_assertions) && changed != Changed::Nothing {
            verify_after(module, pass)
        } else {
            Ok(())
        }
    }
}

fn holds(module: &Module, region: Region, wanted: fn(&Op) -> bool) -> bool {
    let mut constructs =
        module.insts(region).map(|inst| &module[inst].op).filter(|op| op.is_construct());
    constructs
        .any(|op| wanted(op) || op.regions().into_iter().any(|inner| holds(module, inner, wanted)))
}

/// Blames `pass` for any rule that `module` breaks.
fn verify_after(module: &Module, pass: Pass) -> Result<(), Diagnostics> {
    let mut faults = module.check().err().map(|errors| errors.0).unwrap_or_default();
    // A variable may have become a constant, such as a step of zero in code that never runs.
    faults.retain(|it| {
        it.level == DiagnosticLevel::Error
            && ![Code::ClauseValue, Code::LoopBounds].contains(&it.code)
    });
    if faults.is_empty() {
        return Ok(());
    }
    Err(Diagnostics(faults.into_iter().map(|it| blame(it, &format!("pass `{pass}`"))).collect()))
}
