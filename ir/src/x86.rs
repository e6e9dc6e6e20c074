//! The x86-64 processors that LLVM knows, and how wide their vector registers are.

use crate::{Function, Target};

/// The processors whose widest vector registers have so many bytes.
const PROCESSORS: [(u64, &str); 3] = [
    (
        16,
        "generic x86-64 x86-64-v2 nocona core2 penryn nehalem corei7 westmere bonnell atom \
         silvermont slm goldmont goldmont-plus tremont core-2-duo-ssse3 core-2-duo-sse4-1 \
         core-i7-sse4-2 core-aes-pclmulqdq atom-sse4-2 atom-sse4-2-movbe k8 k8-sse3 opteron \
         opteron-sse3 athlon64 athlon64-sse3 athlon-fx amdfam10 barcelona btver1",
    ),
    (
        32,
        "x86-64-v3 sandybridge corei7-avx ivybridge core-avx-i haswell core-avx2 broadwell skylake \
         core-2nd-gen-avx core-3rd-gen-avx core-4th-gen-avx core-4th-gen-avx-tsx core-5th-gen-avx \
         core-5th-gen-avx-tsx alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake \
         pantherlake wildcatlake gracemont sierraforest grandridge clearwaterforest btver2 bdver1 \
         bdver2 bdver3 bdver4 znver1 znver2 znver3",
    ),
    (
        64,
        "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client \
         icelake-server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids \
         graniterapids-d diamondrapids novalake knl knm mic-avx512 znver4 znver5",
    ),
];

/// The size of the widest vector registers of `processor`, if it is known.
pub(crate) fn processor_vector_bytes(processor: &str) -> Option<u64> {
    if processor.is_empty() {
        return None;
    }
    // LLVM spells some names in both ways.
    let name = processor.replace('_', "-");
    let found = PROCESSORS.iter().find(|(_, names)| names.split(' ').any(|it| it == name));
    found.map(|&(bytes, _)| bytes)
}

impl Target {
    /// The size of the widest vector registers on x86-64, in `function` or else by default.
    #[doc(hidden)]
    pub fn x86_vector_bytes(&self, function: Option<&Function>) -> u64 {
        let setting = |key| function.and_then(|it| it.setting(key)).unwrap_or_default();
        let features = self.features().split(',').chain(setting("target-features").split(','));
        features.fold(processor_vector_bytes(setting("target-cpu")).unwrap_or(16), with_feature)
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
