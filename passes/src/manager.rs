//! Runs passes: keeps their analyses, and prints, times and verifies what they do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use omplower_ir::{
    Clash, Code, Diagnostic, DiagnosticLevel, Diagnostics, Linker, Module, Op, Placement, Region,
    Walk, parallel,
};

use crate::analysis::{Analyses, Changed};
use crate::back_end::BackEnd;
use crate::context::{Context, Settings};
use crate::findings::Findings;
use crate::pipeline::{FunctionPass, Pass, Run, Stage};
use crate::units::{Division, UNIT_SIZE};
use crate::vectorise::shapes::GlobalShapes;

/// What some passes had to say.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Report {
    pub warnings: Vec<Diagnostic>,
    pub remarks: Vec<Diagnostic>,
    /// The module's text after each pass for which that was asked.
    pub printed: Vec<(Pass, String)>,
    /// How long each pass took, with the analyses that it was the first to need, on all threads.
    pub times: Vec<(Pass, Duration)>,
}

/// Which passes to run, and how.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Plan<'a> {
    pub passes: &'a [Pass],
    pub settings: &'a Settings,
    /// The passes after which to print the module.
    pub print_after: &'a [Pass],
    /// How many instructions make a unit.
    pub unit_size: usize,
    /// Whether the caller needs more of the module than its headers, after the back end.
    pub keeps_bodies: bool,
}

impl<'a> Plan<'a> {
    /// The plan that runs `passes`, and prints nothing.
    pub fn new(passes: &'a [Pass], settings: &'a Settings) -> Self {
        Self { passes, settings, print_after: &[], unit_size: UNIT_SIZE, keeps_bodies: true }
    }

    /// Runs the passes on `module`, which must verify.
    ///
    /// # Errors
    ///
    /// If a pass refuses the module. A debug build also verifies it after each pass that changes it.
    pub fn run(&self, module: &mut Module) -> Result<Report, Diagnostics> {
        Ok(self.run_into(module, &())?.0)
    }

    /// Like [`Self::run`], and gives what `back_end` makes of the result.
    pub fn run_into<B: BackEnd>(
        &self,
        module: &mut Module,
        back_end: &B,
    ) -> Result<(Report, B::Joined), Diagnostics> {
        let (mut manager, mut printed) = (Manager::new(Context::new(self.settings)), Vec::new());
        let is_printed = |pass: &&Pass| self.print_after.contains(pass);
        let mut print = |module: &Module, group: &[Pass]| {
            printed.extend(group.last().filter(is_printed).map(|&pass| (pass, module.to_string())));
        };
        let go_together =
            |a: &Pass, b: &Pass| a.suits_units() && b.suits_units() && !is_printed(&a);
        let mut groups = self.passes.chunk_by(go_together);
        let last = groups.next_back().unwrap_or_default();
        for passes in groups {
            manager.group(module, Plan { passes, keeps_bodies: true, ..*self }, &())?;
            print(module, passes);
        }
        let keeps_bodies = self.keeps_bodies || !self.print_after.is_empty();
        let joined =
            manager.group(module, Plan { passes: last, keeps_bodies, ..*self }, back_end)?;
        print(module, last);

        let Manager { cx: Context { mut findings, .. }, times } = manager;
        let remarks = findings.take_remarks(module);
        Ok((Report { warnings: findings.diagnostics, remarks, printed, times }, joined))
    }
}

/// Marks `error` as one that the input is not to blame for.
pub fn blame(error: Diagnostic, part: &str) -> Diagnostic {
    error.hint(format!("this is a fault of omplower's {part}"))
}

struct Manager<'a> {
    cx: Context<'a>,
    times: Vec<(Pass, Duration)>,
}

impl<'a> Manager<'a> {
    fn new(cx: Context<'a>) -> Self {
        Self { cx, times: Vec::new() }
    }

    /// Runs one pass, or several that suit units, for which a large module is divided.
    fn group<B: BackEnd>(
        &mut self,
        module: &mut Module,
        plan: Plan,
        back_end: &B,
    ) -> Result<B::Joined, Diagnostics> {
        // Anything less takes about as long as copying the module would.
        if plan.passes.iter().skip(1).any(|pass| pass.stage >= Stage::Simplify) {
            if plan.settings.optimise && plan.settings.vectorise {
                self.cx.shapes = Arc::new(GlobalShapes::of(module));
            }
            let calls = self.cx.calls(module);
            if let Some(division) = Division::new(module, &calls, plan.unit_size)
                && let Some((linked, joined)) = self.on_units(module, &division, plan, back_end)?
            {
                *module = linked;
                self.cx.forget_calls();
                return Ok(joined);
            }
        }
        self.run(module, plan.passes)?;
        let (piece, mut joined) = (back_end.piece(module)?, back_end.start(module, 1));
        back_end.join(&mut joined, piece, module, &Placement::default());
        Ok(joined)
    }

    /// Compiles the units of `whole` side by side, and links them. Gives nothing if their names clash.
    fn on_units<B: BackEnd>(
        &mut self,
        whole: &Module,
        division: &Division,
        plan: Plan,
        back_end: &B,
    ) -> Result<Option<(Module, B::Joined)>, Diagnostics> {
        let shapes = &self.cx.shapes.clone();
        let compile = |number| {
            let (mut unit, calls) = division.unit(number);
            let mut manager = Manager::new(Context::of_unit(plan.settings, calls, shapes.clone()));
            manager.run(&mut unit.module, plan.passes)?;
            let piece = back_end.piece(&unit.module)?;
            if !plan.keeps_bodies {
                unit.drop_bodies();
            }
            Ok((unit, piece, manager.cx.findings, manager.times))
        };
        let (mut linker, mut joined) =
            (Linker::new(whole), back_end.start(whole, division.units()));
        let (mut found, mut has_clash) = (Findings::default(), false);
        let mut totals: Vec<_> = plan.passes.iter().map(|&pass| (pass, Duration::ZERO)).collect();
        parallel::in_order(0..division.units(), compile, |compiled| match compiled {
            Ok((unit, piece, findings, times)) => {
                match linker.add(unit) {
                    Ok(places) => back_end.join(&mut joined, piece, linker.linked(), &places),
                    Err(Clash) => has_clash = true,
                }
                found.append(findings);
                totals.iter_mut().zip(times).for_each(|(total, (_, time))| total.1 += time);
            }
            Err(Diagnostics(errors)) => found.diagnostics.extend(errors),
        });
        if has_clash {
            return Ok(None);
        }
        self.cx.findings.append(found);
        self.stop_on_errors()?;
        self.times.extend(totals);
        if cfg!(debug_assertions) && plan.keeps_bodies {
            verify_after(linker.linked(), "linker")?;
        }
        Ok(Some((linker.finish(), joined)))
    }

    fn stop_on_errors(&mut self) -> Result<(), Diagnostics> {
        if self.cx.findings.has_errors() {
            return Err(Diagnostics(std::mem::take(&mut self.cx.findings.diagnostics)));
        }
        Ok(())
    }

    fn run(&mut self, module: &mut Module, passes: &[Pass]) -> Result<(), Diagnostics> {
        // The analyses of each function, which last from one pass over functions to the next.
        let mut functions = None;
        for &pass in passes {
            let start = Instant::now();
            let changed = if let Run::Function(run) = pass.run {
                let functions = functions.get_or_insert_with(|| self.functions(module, |_| true));
                self.on_functions(module, functions, run)
            } else {
                let kept = functions.take().filter(|_| pass.stage == Stage::Optimise);
                let changed = self.on_module(module, pass);
                functions = kept.filter(|_| changed == Changed::Nothing);
                changed
            };
            self.times.push((pass, start.elapsed()));
            self.stop_on_errors()?;
            if cfg!(debug_assertions) && changed != Changed::Nothing {
                verify_after(module, &format!("pass `{pass}`"))?;
            }
        }
        Ok(())
    }

    fn on_module(&mut self, module: &mut Module, pass: Pass) -> Changed {
        let changed = match pass.run {
            Run::Function(_) => unreachable!("the pass is one for modules"),
            Run::Unit(run) | Run::Module(run) => run(module, &mut self.cx),
            Run::WithCopy { wanted, run } => {
                let mut changed = Changed::Nothing;
                if let Some((copy, functions)) = self.simplified_copy(module, wanted) {
                    for analyses in functions {
                        let find = |module: &mut _, findings: &mut _| {
                            run(module, &copy, &analyses, findings)
                        };
                        changed = changed.max(self.cx.findings.in_function(
                            module,
                            analyses.function,
                            find,
                        ));
                    }
                }
                changed
            }
        };
        module.settle();
        if changed == Changed::Everything {
            self.cx.forget_calls();
        }
        changed
    }

    fn on_functions(
        &mut self,
        module: &mut Module,
        functions: &mut [Analyses],
        run: FunctionPass,
    ) -> Changed {
        let mut most = Changed::Nothing;
        for analyses in functions {
            let changed =
                self.cx.findings.in_function(module, analyses.function, |module, findings| {
                    run(module, analyses, findings)
                });
            module.settle_region(analyses.body);
            analyses.invalidate(changed);
            most = most.max(changed);
        }
        most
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
        for pass in Pass::ALL.iter().filter(|pass| pass.stage == Stage::Simplify) {
            if let Run::Function(run) = pass.run {
                self.on_functions(&mut copy, &mut functions, run);
            }
        }
        Some((copy, functions))
    }
}

fn holds(module: &Module, region: Region, wanted: fn(&Op) -> bool) -> bool {
    let mut constructs =
        module.insts(region).map(|inst| &module[inst].op).filter(|op| op.is_construct());
    constructs
        .any(|op| wanted(op) || op.regions().into_iter().any(|inner| holds(module, inner, wanted)))
}

/// Blames `culprit` for any rule that `module` breaks.
fn verify_after(module: &Module, culprit: &str) -> Result<(), Diagnostics> {
    let mut faults = module.check().err().map(|errors| errors.0).unwrap_or_default();
    // A variable may have become a constant, such as a step of zero in code that never runs. And
    // two spellings of one address may have become the same.
    faults.retain(|it| {
        it.level == DiagnosticLevel::Error
            && ![Code::ClauseValue, Code::LoopBounds, Code::RepeatedVariable].contains(&it.code)
    });
    if faults.is_empty() {
        return Ok(());
    }
    Err(Diagnostics(faults.into_iter().map(|it| blame(it, culprit)).collect()))
}
