//! The x86-64 processors that LLVM knows, and how wide their vector registers are.

use crate::{Function, Target};

/// The processors whose widest vector registers have so many bytes: those that clang's `-march`
/// takes, and those that only a function's setting can name.
const PROCESSORS: [(u64, &str, &str); 3] = [
    (
        16,
        "x86-64 x86-64-v2 nocona core2 penryn nehalem corei7 westmere bonnell atom silvermont slm \
         goldmont goldmont-plus tremont k8 k8-sse3 opteron opteron-sse3 athlon64 athlon64-sse3 \
         athlon-fx amdfam10 barcelona btver1",
        "generic core-2-duo-ssse3 core-2-duo-sse4-1 core-i7-sse4-2 core-aes-pclmulqdq atom-sse4-2 \
         atom-sse4-2-movbe",
    ),
    (
        32,
        "x86-64-v3 sandybridge corei7-avx ivybridge core-avx-i haswell core-avx2 broadwell skylake \
         alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake pantherlake wildcatlake \
         gracemont sierraforest grandridge clearwaterforest btver2 bdver1 bdver2 bdver3 bdver4 \
         znver1 znver2 znver3",
        "core-2nd-gen-avx core-3rd-gen-avx core-4th-gen-avx core-4th-gen-avx-tsx core-5th-gen-avx \
         core-5th-gen-avx-tsx",
    ),
    (
        64,
        "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client \
         icelake-server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids \
         graniterapids-d diamondrapids novalake knl knm znver4 znver5",
        "mic-avx512",
    ),
];

/// Whether clang's `-march` takes `name`.
pub(crate) fn is_processor(name: &str) -> bool {
    PROCESSORS.iter().any(|(_, names, _)| names.split(' ').any(|it| it == name))
}

/// The size of the widest vector registers of `processor`, if it is known.
pub(crate) fn processor_vector_bytes(processor: &str) -> Option<u64> {
    if processor.is_empty() {
        return None;
    }
    // LLVM spells some names in both ways.
    let name = processor.replace('_', "-");
    let is_in = |names: &str| names.split(' ').any(|it| it == name);
    PROCESSORS.iter().find(|(_, names, others)| is_in(names) || is_in(others)).map(|it| it.0)
}

/// The highest level of x86-64 that this machine reaches.
pub(crate) fn host_level() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let v2 = has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2");
        let v3 = v2 && has!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "xsave");
        let v4 = v3 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        let levels = [(v4, "x86-64-v4"), (v3, "x86-64-v3"), (v2, "x86-64-v2")];
        if let Some((_, level)) = levels.into_iter().find(|&(is_reached, _)| is_reached) {
            return level;
        }
    }
    "x86-64"
}

impl Target {
    /// The size of the widest vector registers on x86-64, in `function` or else by default.
    #[doc(hidden)]
    pub fn x86_vector_bytes(&self, function: Option<&Function>) -> u64 {
        let setting = |key| function.and_then(|it| it.setting(key)).unwrap_or_default();
        let features = self.features().split(',').chain(setting("target-features").split(','));
        let bytes = self.cpu_for(function).and_then(processor_vector_bytes);
        features.fold(bytes.unwrap_or(16), with_feature)
    }
}

/// A feature turns on those that it needs, and turning one off does so to those that need it.
fn with_feature(bytes: u64, feature: &str) -> u64 {
    match feature {
        "+fma" | "+fma4" | "+f16c" | "+xop" | "+vaes" | "+vpclmulqdq" | "+sha512" | "+sm3"
        | "+sm4" => bytes.max(32),
        "-avx2" | "-fma" | "-f16c" | "-avx512f" => bytes.min(32),
        "-avx" | "-sse" | "-sse2" | "-sse3" | "-ssse3" | "-sse4.1" | "-sse4.2" => 16,
        _ if feature.starts_with("+avx512") || feature.starts_with("+avx10") => 64,
        _ if feature.starts_with("+avx") => bytes.max(32),
        _ => bytes,
    }
}
