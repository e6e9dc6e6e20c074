//! Inline assembly: its constraints must account for its operands and its result.

use super::Check;
use super::operands::Operands;
use crate::{Asm, Type, TypeData};

/// What a constraint is about, in the order in which they must come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Role {
    Output,
    Input,
    Clobber,
}

impl Operands<'_> {
    pub(super) fn assembly(self, asm: &Asm) -> Check {
        let module = self.0;
        let results = match asm.result.map(|ty| &module[ty]) {
            Some(TypeData::Struct { fields, packed: false }) if fields.len() > 1 => &fields[..],
            _ => asm.result.as_slice(),
        };
        let mut types = asm.args.iter().map(|&arg| module.ty(arg)).chain(results.iter().copied());
        let fit_registers = types.all(|ty| module.lane_type(ty).is_scalar() && ty != Type::I128);
        require!(fit_registers, Assembly, "assembly takes and gives only what fits a register");

        let (mut args, mut results) = (asm.args.iter().copied(), results.iter().copied());
        // For each output, its type until an input has been tied to it.
        let (mut outputs, mut previous) = (Vec::new(), Role::Output);
        for constraint in asm.constraints.split(',').filter(|_| !asm.constraints.is_empty()) {
            let Some((role, is_indirect, code)) = parse(constraint) else {
                return Err(error!(Assembly, "{constraint:?} is no constraint"));
            };
            require!(role >= previous, Assembly, "outputs come first, then inputs, then clobbers");
            previous = role;
            if role == Role::Output && !is_indirect {
                let result = results.next();
                require!(result.is_some(), Assembly, "there is no result for {constraint:?}");
                outputs.push(result);
            } else if role != Role::Clobber {
                let Some(arg) = args.next() else {
                    return Err(error!(Assembly, "there is no operand for {constraint:?}"));
                };
                if is_indirect {
                    self.pointer(arg)?;
                }
                if role == Role::Output {
                    outputs.push(None);
                } else if let Ok(tied) = code.parse::<usize>() {
                    let output = outputs.get_mut(tied).and_then(Option::take);
                    let fits = output == Some(module.ty(arg));
                    require!(
                        fits,
                        Assembly,
                        "{constraint:?} names no free output of its operand's type"
                    );
                }
            }
        }
        let is_complete = args.next().is_none() && results.next().is_none();
        require!(is_complete, Assembly, "each operand and result needs a constraint");
        Ok(())
    }
}

/// The role of `constraint`, whether its operand is an address, and the code that follows.
fn parse(constraint: &str) -> Option<(Role, bool, &str)> {
    let is_register = |code: &str| {
        let name = code.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        name.is_some_and(|name| !name.is_empty() && !name.contains(['{', '}']))
    };
    if let Some(register) = constraint.strip_prefix('~') {
        return is_register(register).then_some((Role::Clobber, false, register));
    }
    let (role, rest) = match constraint.strip_prefix('=') {
        Some(rest) => (Role::Output, rest),
        None => (Role::Input, constraint),
    };
    let (is_indirect, rest) = rest.strip_prefix('*').map_or((false, rest), |rest| (true, rest));
    let code = rest.strip_prefix('&').filter(|_| role == Role::Output).unwrap_or(rest);
    let is_tie = role == Role::Input && code.bytes().all(|byte| byte.is_ascii_digit());
    let is_letters = code.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_valid =
        !code.is_empty() && (is_tie && code.len() < 4 || is_letters || is_register(code));
    is_valid.then_some((role, is_indirect, code))
}
