//! The stages of compilation, in order.

use omplower_codegen as codegen;
use omplower_ir::{Code, Diagnostic, DiagnosticLevel, Diagnostics, Module};
use omplower_passes as passes;

use crate::{Emit, OptLevel, Options};

/// The result of [`compile`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The module in the form that [`Options::emit`] asks for.
    pub text: String,
    /// What is very likely wrong with the program.
    pub warnings: Vec<Diagnostic>,
    /// What the optimiser did, or could not do.
    pub remarks: Vec<Diagnostic>,
    /// The module as it was printed. Once it is compiled for a target, it names that target.
    pub module: Module,
}

/// Verifies, optimises and lowers `module`, and prints it.
pub fn compile(module: Module, options: &Options) -> Result<Output, Diagnostics> {
    let target = options.target_for(&module)?;
    let calls = options.runtime_calls();
    let mut findings = Findings::default();

    let verified = module.verify()?;
    findings.warnings = verified.warnings().to_vec();
    let mut module = verified.into_module();
    match options.emit {
        Emit::Ir => return Ok(findings.with(module.to_string(), module)),
        Emit::Dot => return Ok(findings.with(module.to_dot(), module)),
        Emit::Optimised | Emit::Lowered | Emit::Ll => module.target = Some(target.clone()),
    }

    findings.warnings.extend(passes::normalise(&mut module)?);
    debug_check(&module, "normalising")?;

    match options.opt_level {
        OptLevel::O0 => findings.warnings.extend(simplify_and_warn(&mut module.clone())),
        OptLevel::O2 => {
            findings.warnings.extend(simplify_and_warn(&mut module));
            debug_check(&module, "simplifying")?;
            findings.remarks = passes::optimise(&mut module, calls);
            debug_check(&module, "optimising")?;
        }
    }
    if options.emit == Emit::Optimised {
        return Ok(findings.with(module.to_string(), module));
    }

    passes::lower(&mut module, calls)?;
    debug_check(&module, "lowering")?;
    findings.warnings.extend(passes::apply_c_abi(&mut module, &target)?);
    debug_check(&module, "C ABI pass")?;
    let lowered = module.verify_lowered(&target).map_err(blame_passes)?;

    let Options { debug_info, sanitize_thread, .. } = *options;
    let text = match options.emit {
        Emit::Lowered => lowered.to_string(),
        _ => codegen::emit(&lowered, &codegen::Options { target, debug_info, sanitize_thread })?,
    };
    Ok(findings.with(text, lowered.into_module()))
}

/// Verifies `module`, and gives the warnings about it.
pub fn check(module: Module) -> Result<Vec<Diagnostic>, Diagnostics> {
    let verified = module.verify()?;
    let mut warnings = verified.warnings().to_vec();
    let mut module = verified.into_module();
    warnings.extend(passes::normalise(&mut module)?);
    warnings.extend(simplify_and_warn(&mut module));
    Ok(warnings)
}

fn simplify_and_warn(module: &mut Module) -> Vec<Diagnostic> {
    passes::simplify(module);
    passes::warnings(module)
}

#[derive(Default)]
struct Findings {
    warnings: Vec<Diagnostic>,
    remarks: Vec<Diagnostic>,
}

impl Findings {
    fn with(self, text: String, module: Module) -> Output {
        Output { text, warnings: self.warnings, remarks: self.remarks, module }
    }
}

/// In a debug build, blames the stage that has just run for any rule that `module` breaks.
fn debug_check(module: &Module, stage: &str) -> Result<(), Diagnostics> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    // A variable may have become a constant, such as a step of zero in code that never runs.
    let is_fault =
        |error: &Diagnostic| ![Code::ClauseValue, Code::LoopBounds].contains(&error.code);
    let errors = module.check().err().into_iter().flat_map(|errors| errors.0);
    let faults: Vec<Diagnostic> = errors.filter(is_fault).map(|it| blame(it, stage)).collect();
    if faults.iter().any(|it| it.level == DiagnosticLevel::Error) {
        Err(Diagnostics(faults))
    } else {
        Ok(())
    }
}

/// The input was valid, so a lowered module is ours to answer for, unless it only fails to suit
/// its target or has outgrown a limit. This holds in every build.
fn blame_passes(errors: Diagnostics) -> Diagnostics {
    let refusals = [Code::UnsupportedTarget, Code::Attribute, Code::Linkage, Code::Limit];
    let judge = |error: Diagnostic| {
        let is_fault = error.level == DiagnosticLevel::Error && !refusals.contains(&error.code);
        if is_fault { blame(error, "passes") } else { error }
    };
    Diagnostics(errors.0.into_iter().map(judge).collect())
}

fn blame(error: Diagnostic, stage: &str) -> Diagnostic {
    error.hint(format!("this is a fault of omplower's {stage}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blamed(text: &str) -> bool {
        let target = "aarch64-unknown-linux-gnu".parse().unwrap();
        let errors = crate::parse(text, "lowered.omp").unwrap().verify_lowered(&target);
        blame_passes(errors.unwrap_err()).0[0].hint.as_ref().is_some_and(|it| it.contains("fault"))
    }

    #[test]
    fn invalid_output_is_told_from_a_refusal() {
        assert!(is_blamed("func @f() { omp.barrier return }"));
        assert!(!is_blamed("global @extended: f80"));
    }
}
