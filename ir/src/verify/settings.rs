//! The string attributes whose values LLVM checks. Others pass as they are.

use super::Check;
use crate::Setting;

/// What a setting may hold.
enum Values {
    OneOf(&'static [&'static str]),
    Number,
    /// One denormal mode, or those for results and for operands with a comma between.
    Denormal,
    NotEmpty,
}

const BOOLEAN: Values = Values::OneOf(&["true", "false", ""]);
const DENORMAL: [&str; 5] = ["ieee", "preserve-sign", "positive-zero", "dynamic", ""];

/// The hooks that LLVM knows how to call on entering and leaving a function.
const HOOKS: Values = Values::OneOf(&[
    "__cyg_profile_func_enter",
    "__cyg_profile_func_exit",
    "__cyg_profile_func_enter_bare",
    "mcount",
    ".mcount",
    "_mcount",
    "__mcount",
    "\u{1}mcount",
    "\u{1}_mcount",
    "",
]);

const KNOWN: &[(&str, Values)] = &[
    (
        "frame-pointer",
        Values::OneOf(&["all", "non-leaf", "none", "reserved", "non-leaf-no-reserve"]),
    ),
    ("less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math", BOOLEAN),
    ("no-jump-tables no-inline-line-tables profile-sample-accurate use-sample-profile", BOOLEAN),
    ("branch-target-enforcement branch-protection-pauth-lr guarded-control-stack", BOOLEAN),
    ("marked_for_windows_hot_patching allow_direct_access_in_hot_patch_function", BOOLEAN),
    ("loader-replaceable", BOOLEAN),
    ("sign-return-address", Values::OneOf(&["none", "all", "non-leaf"])),
    ("sign-return-address-key", Values::OneOf(&["a_key", "b_key"])),
    ("patchable-function-entry patchable-function-prefix warn-stack-size", Values::Number),
    ("denormal-fp-math denormal-fp-math-f32", Values::Denormal),
    ("patchable-function-entry-section alloc-variant-zeroed", Values::NotEmpty),
    ("instrument-function-entry instrument-function-entry-inlined", HOOKS),
    ("instrument-function-exit instrument-function-exit-inlined", HOOKS),
];

/// Checks the settings of one function, of which the last with each key counts.
pub(super) fn settings(settings: &[Setting]) -> Check {
    let last = |key: &str| settings.iter().rfind(|setting| setting.key == key);
    if settings.is_empty() {
        return Ok(());
    }
    for (keys, values) in KNOWN {
        keys.split(' ').filter_map(last).try_for_each(|setting| value(setting, values))?;
    }
    if last("sign-return-address-key").is_some() && last("sign-return-address").is_none() {
        return Err(error!(Attribute, "`sign-return-address-key` needs `sign-return-address`")
            .hint(r#"add `"sign-return-address" = "non-leaf"`"#));
    }
    Ok(())
}

fn value(Setting { key, value }: &Setting, values: &Values) -> Check {
    let listed = |words: &[&str]| {
        let quoted: Vec<_> =
            words.iter().filter(|it| !it.is_empty()).map(|it| format!("{it:?}")).collect();
        format!("one of {}", quoted.join(", "))
    };
    let wanted = match *values {
        Values::OneOf(words) if !words.contains(&value.as_str()) => listed(words),
        Values::Number if value.starts_with('+') || value.parse::<u32>().is_err() => {
            "a whole number in quotes".to_owned()
        }
        Values::Denormal if !value.splitn(2, ',').all(|mode| DENORMAL.contains(&mode)) => {
            listed(&DENORMAL) + ", or two with a comma between"
        }
        Values::NotEmpty if value.is_empty() => "a name".to_owned(),
        _ => return Ok(()),
    };
    Err(error!(Attribute, "`{key}` cannot be {value:?}").hint(format!("write {wanted}")))
}
