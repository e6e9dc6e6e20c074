// What LLVM optimises by survives. Block 1 uses a value of block 2, which comes later.
#root = #llvm.tbaa_root<id = "root">
#data = #llvm.tbaa_type_desc<id = "data/a, b", members = {<#root, 0>}>
#tag = #llvm.tbaa_tag<base_type = #data, access_type = #data, offset = 0>
#group = #llvm.access_group<id = distinct[0]<>>
#unroll = #llvm.loop_unroll<disable = false, count = 4 : i64>
#hints = #llvm.loop_annotation<vectorize = #llvm.loop_vectorize<disable = false>, unroll = #unroll, parallelAccesses = #group>
"builtin.module"() ({
  "llvm.func"() <{CConv = #llvm.cconv<ccc>, arg_attrs = [{fir.bindc_name = "a", llvm.noalias, llvm.nocapture}, {}], frame_pointer = #llvm.framePointerKind<"non-leaf">, function_type = !llvm.func<f64 (ptr, i32)>, no_inline, no_nans_fp_math = true, sym_name = "f", target_cpu = "znver3", target_features = #llvm.target_features<["+avx", "-sse4a"]>}> ({
  ^bb0(%a: !llvm.ptr, %n: i32):
    "llvm.br"()[^bb2] : () -> ()
  ^bb1:
    %power = "llvm.intr.powi"(%sum, %next) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, i32) -> f64
    %class = "llvm.intr.is.fpclass"(%power) <{bit = 3 : i32}> : (f64) -> i1
    %pair = "llvm.call"(%a) <{callee = @g, fastmathFlags = #llvm.fastmath<contract>, memory_effects = #llvm.memory_effects<other = none, argMem = read, inaccessibleMem = read, errnoMem = write, targetMem0 = write, targetMem1 = none>, op_bundle_sizes = array<i32>, operandSegmentSizes = array<i32: 1, 0>}> {llvm.nosync, in_type = !fir.array<?x!fir.type<t{a:i32}>>} : (!llvm.ptr) -> !llvm.struct<(f64, f64)>
    "llvm.call"(%a, %a) <{arg_attrs = [{llvm.align = 8 : i32, llvm.byval = !llvm.array<4 x f64>}]}> : (!llvm.ptr, !llvm.ptr) -> ()
    "llvm.switch"(%n, %sum, %power)[^bb3, ^bb3, ^bb2] <{case_operand_segments = array<i32: 1, 0>, case_values = dense<[-1, 7]> : vector<2xi32>, operandSegmentSizes = array<i32: 1, 1, 1>}> : (i32, f64, f64) -> ()
  ^bb2:
    %one = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i32
    %same = "llvm.mul"(%n, %one) : (i32, i32) -> i32
    %next = "llvm.add"(%same, %one) <{overflowFlags = 1 : i32}> : (i32, i32) -> i32
    %x = "llvm.load"(%a) <{access_groups = [#group], alignment = 16 : i64, ordering = 0 : i64, tbaa = [#tag], volatile_}> : (!llvm.ptr) -> f64
    "llvm.intr.dbg.value"(%x) <{varInfo = #anything}> : (f64) -> ()
    %sum = "llvm.fadd"(%x, %x) <{fastmathFlags = #llvm.fastmath<nnan, reassoc>}> : (f64, f64) -> f64
    %more = "llvm.fcmp"(%sum, %x) <{predicate = 4 : i64}> : (f64, f64) -> i1
    "llvm.cond_br"(%more)[^bb2, ^bb1] <{loop_annotation = #hints, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
  ^bb3(%result: f64):
    "llvm.return"(%result) : (f64) -> ()
  }) : () -> ()
  "llvm.func"() <{arg_attrs = [{llvm.nest}], function_type = !llvm.func<struct<(f64, f64)> (ptr)>, sym_name = "g"}> ({}) : () -> ()
}) {fir.kindmap = ""} : () -> ()
