//! Runs passes: keeps their analyses, and prints, times and verifies what they do.

use std::time::{Duration, Instant};

use omplower_ir::{
    Code, Diagnostic, DiagnosticLevel, Diagnostics, Linker, Module, Op, Placement, Region, Walk,
    parallel,
};

use crate::analysis::{Analyses, Changed};
use crate::context::{Context, Settings};
use crate::pipeline::{FunctionPass, Pass, Run, Stage};
use crate::units::{Division, UNIT_SIZE};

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
    /// Whether the caller needs more of the module than its headers, once it has been finished.
    pub keeps_bodies: bool,
}

/// What was made of each unit, or of a module that was not divided.
type Finished<T> = Vec<(T, Placement)>;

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
        Ok(self.run_and_finish(module, |_| Ok(()))?.0)
    }

    /// Like [`Self::run`], and has `finish` make something of each unit while it is in the cache.
    pub fn run_and_finish<T: Send>(
        &self,
        module: &mut Module,
        finish: impl Fn(&Module) -> Result<T, Diagnostics> + Sync,
    ) -> Result<(Report, Finished<T>), Diagnostics> {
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
            manager.group(module, Plan { passes, keeps_bodies: true, ..*self }, |_| Ok(()))?;
            print(module, passes);
        }
        let keeps_bodies = self.keeps_bodies || !self.print_after.is_empty();
        let finished =
            manager.group(module, Plan { passes: last, keeps_bodies, ..*self }, finish)?;
        print(module, last);

        let Manager { cx: Context { mut findings, .. }, times } = manager;
        let remarks = findings.take_remarks(module);
        Ok((Report { warnings: findings.diagnostics, remarks, printed, times }, finished))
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

    /// Runs one pass, or several that suit units. For those a large module is divided, and its
    /// units are compiled side by side and linked.
    fn group<T: Send>(
        &mut self,
        module: &mut Module,
        plan: Plan,
        finish: impl Fn(&Module) -> Result<T, Diagnostics> + Sync,
    ) -> Result<Finished<T>, Diagnostics> {
        let calls = (plan.passes.len() > 1).then(|| self.cx.calls(module));
        let divide = |calls| Division::new(module, calls, plan.unit_size);
        let Some(division) = calls.as_deref().and_then(divide) else {
            self.run(module, plan.passes)?;
            return Ok(vec![(finish(module)?, Placement::default())]);
        };
        let compile = |number| {
            let (mut unit, calls) = division.unit(number);
            let mut manager = Manager::new(Context::of_unit(plan.settings, calls));
            manager.run(&mut unit.module, plan.passes)?;
            let product = finish(&unit.module)?;
            if !plan.keeps_bodies {
                unit.drop_bodies();
            }
            Ok((unit, product, manager.cx.findings, manager.times))
        };

        let (mut linker, mut finished) = (Linker::new(module), Vec::new());
        let mut totals: Vec<_> = plan.passes.iter().map(|&pass| (pass, Duration::ZERO)).collect();
        parallel::in_order(0..division.units(), compile, |compiled| match compiled {
            Ok((unit, product, findings, times)) => {
                finished.push((product, linker.add(unit)));
                self.cx.findings.append(findings);
                totals.iter_mut().zip(times).for_each(|(total, (_, time))| total.1 += time);
            }
            Err(Diagnostics(errors)) => self.cx.findings.diagnostics.extend(errors),
        });
        self.stop_on_errors()?;
        *module = linker.finish();
        self.cx.forget_calls();
        self.times.extend(totals);
        if cfg!(debug_assertions) && plan.keeps_bodies {
            verify_after(module, "linker")?;
        }
        Ok(finished)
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
                functions = None;
                self.on_module(module, pass)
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
                        changed = changed.max(run(module, &copy, &analyses, &mut self.cx.findings));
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
            let changed = run(module, analyses, &mut self.cx.findings);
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
