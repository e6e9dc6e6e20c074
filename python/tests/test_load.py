"""Calling what `load` gives."""

import array
import ctypes
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import omplower
from support import RACE, REPOSITORY, SUM, command, output, python, run

ARRAYS = """
func internal @put(%to: ptr, %x: f32) { store %x, %to return }
func @fill(%a: ptr, %i: i64) { %p = gep f32, %a, %i call @put(%p, 1.5) return }
func @copy(%to: ptr noalias, %from: ptr) { %x = load i64, %from store %x, %to return }
func @bytes(%to: ptr, %from: ptr, %n: i64) { memcpy %to, %from, %n return }
func @area(%m: ptr, %rows: i64, %columns: i64) -> i64 { %a = mul %rows, %columns return %a }
func @corner(%m: ptr, %data: ptr, %offset: i64, %1: i64, %2: i64, %down: i64, %right: i64) -> i32 {
  %k = add %down, %right
  %at = add %offset, %k
  %p = gep i32, %data, %at
  %x = load i32, %p
  return %x
}
"""


@pytest.fixture(scope="module")
def arrays() -> omplower.Module:
    signatures = {"bytes": "void*, void*, i64", "area": "f64[:, :]", "corner": "memref<?x3xi32>"}
    return omplower.load(SUM + ARRAYS, signatures=signatures)


def identity(ty: str, signature: str | None = None) -> omplower.Function:
    text = f"func @f(%x: {ty}) -> {ty} {{ return %x }}"
    return omplower.load(text, signatures={"f": signature} if signature else None).f


@pytest.mark.parametrize(
    ("ty", "given", "wanted"),
    [
        ("i1", True, True),
        ("i8", 255, -1),
        ("i8 zeroext", 255, 255),
        ("i16 signext", -32768, -32768),
        ("i32", np.int64(-7), -7),
        ("i64", 2**64 - 1, -1),
        ("f32", 0.1, float(np.float32(0.1))),
        ("f64", 3, 3.0),
    ],
)
def test_numbers_come_back(ty: str, given: object, wanted: object) -> None:
    result = identity(ty)(given)
    assert (result, type(result)) == (wanted, type(wanted))


@pytest.mark.parametrize(
    ("ty", "given", "error"),
    [
        ("i8", 256, OverflowError),
        ("i8", -129, OverflowError),
        ("i64", 2**200, OverflowError),
        ("i64", 1.5, TypeError),
        ("f64", "1", TypeError),
        ("ptr", 4096, TypeError),
        ("ptr", None, TypeError),
    ],
)
def test_a_bad_number_is_refused(ty: str, given: object, error: type[Exception]) -> None:
    with pytest.raises(error, match=r"f\(\), argument x: "):
        identity(ty)(given)


def test_a_signature_can_ask_for_an_address() -> None:
    assert identity("ptr", "ptr")(2**63) == 2**63


def test_any_contiguous_buffer_will_do(arrays: omplower.Module) -> None:
    frozen = np.arange(6.0).reshape(2, 3)
    frozen.flags.writeable = False
    assert arrays.sum(frozen, 6) == 15
    assert arrays.sum(np.array([1 + 2j]), 2) == 3
    assert arrays.sum(array.array("d", [4, 5]), 2) == 9
    assert arrays.sum(np.zeros(0), 0) == 0
    cell, text = ctypes.c_float(), bytearray(2)
    arrays.fill(cell, 0)
    arrays.bytes(text, b"ok", 2)
    assert (cell.value, bytes(text)) == (1.5, b"ok")


def test_a_vector_needs_the_alignment_that_it_states() -> None:
    text = """func @f(%a: ptr) -> f64 {
      %p = gep f64, %a, 4  %x = load <4 x f64>, %p ALIGN  %y = extractlane %x, 3  return %y }"""
    numbers = np.ones(16)
    aligned = numbers[-numbers.ctypes.data % 32 // 8 :]
    natural, loose = (omplower.load(text.replace("ALIGN", it)).f for it in ["", "align 8"])
    assert natural(aligned) == loose(aligned[1:]) == 1
    with pytest.raises(ValueError, match="not aligned to 32 bytes"):
        natural(aligned[1:])


@pytest.mark.parametrize(
    "text",
    [
        """func @f(%a: ptr) { omp.simd %i: i64 = 0 to 8 aligned(%a, 64) {
          %p = gep f64, %a, %i  store f64 2.0, %p  yield } return }""",
        """func internal @g(%b: ptr align 64) { store [8 x f64] splat 2.0, %b  return }
        func @f(%a: ptr) { call @g(%a) return }""",
        """constant @twos align 64 = [8 x f64] splat 2.0
        func @f(%a: ptr) { store f64 0.0, %a  memcpy %a, @twos, 64 align 64  return }""",
        """func @f(%a: ptr) { omp.parallel num_threads(2) reduction(max <8 x f64> %a -> %p) {
          store <8 x f64> splat 2.0, %p  terminator } return }""",
    ],
)
def test_an_array_has_the_alignment_that_is_promised(text: str) -> None:
    numbers, function = np.ones(17), omplower.load(text).f
    aligned = numbers[-numbers.ctypes.data % 64 // 8 :]
    function(aligned)
    assert aligned[:9].tolist() == [2] * 8 + [1]
    with pytest.raises(ValueError, match="not aligned to 64 bytes"):
        function(aligned[1:])


DOUBLES = "%x = load <4 x f64>, %b  %y = fadd %x, %x  store %y, %b"
DOUBLER = f"""
global @kept = ptr null
func internal @at(%a: ptr, %i: i64) -> ptr {{ %p = gep f64, %a, %i  return %p }}
func internal @double(%b: ptr) {{ {DOUBLES} return }}
"""
LOOSELY = "%x = load <4 x f64>, %b align 8  %y = fadd %x, %x  store %y, %b align 8"
HIDDEN = "store %a, @kept  %b = load ptr, @kept"


@pytest.mark.parametrize("signature", ["f64*", "void*"])
@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("", f"%b = gep i8, %a, 0  {DOUBLES}"),
        (DOUBLER, "call @double(%a)"),
        (DOUBLER, f"%b = call @at(%a, 0)  {DOUBLES}"),
        (
            "func internal @data(%p: ptr) -> ptr align 32 noinline { return %p }",
            f"%b = call @data(%a)  {LOOSELY}",
        ),
        (DOUBLER, f"%b = call @at(%a, 0): (ptr, i64) -> ptr align 32  {LOOSELY}"),
        (
            "func @memchr(ptr, i32, i64) -> ptr align 32",
            f"%b = call @memchr(%a, 0, 1)  {LOOSELY}",
        ),
        (
            """constant @twos align 32 = [4 x f64] splat 2.0
            func @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i32, i1)""",
            "call @llvm.memcpy.p0.p0.i64(%a, @twos, 32, 32, false)",
        ),
        (DOUBLER, f"{HIDDEN}  call @double(%b)"),
        (DOUBLER, "store @double, @kept  %g = load ptr, @kept  call %g(%a): (ptr)"),
        ("", f"%s = insert {{ptr, i64}} undef, %a, 0  %b = extract %s, 0  {DOUBLES}"),
        ("", f"%n = ptrtoint %a to i64  %b = inttoptr %n to ptr  {DOUBLES}"),
        (
            "",
            f"""%s = alloca ptr  store %a, %s
            omp.parallel num_threads(1) firstprivate(ptr %s -> %p) {{
              %b = load ptr, %p  {DOUBLES}  terminator }}""",
        ),
        (
            f"recipe @r: f64 {{ init(%copy: ptr, %b: ptr) {{ {DOUBLES} yield }} }}",
            "omp.parallel num_threads(1) private(@r %a -> %p) { terminator }",
        ),
        (
            "global @kept = ptr null",
            f"""{HIDDEN}  omp.parallel num_threads(2) reduction(max <4 x f64> %b -> %p) {{
              store <4 x f64> splat 2.0, %p  terminator }}""",
        ),
        (
            "func @llvm.masked.store.v4f64.p0(<4 x f64>, ptr, i32, <4 x i1>)",
            "call @llvm.masked.store.v4f64.p0(<4 x f64> splat 2.0, %a, 32, <4 x i1> splat true)",
        ),
    ],
)
def test_an_array_is_checked_wherever_it_goes(declarations: str, body: str, signature: str) -> None:
    text = f"{declarations} func @f(%a: ptr) {{ {body} return }}"
    numbers, function = np.ones(16), omplower.load(text, signatures={"f": signature}).f
    aligned = numbers[-numbers.ctypes.data % 32 // 8 :]
    function(aligned)
    assert aligned[:5].tolist() == [2, 2, 2, 2, 1]
    with pytest.raises(ValueError, match="not aligned to 32 bytes"):
        function(aligned[2:])
    aligned.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        function(aligned)


def test_other_memory_asks_nothing_of_a_lost_array() -> None:
    text = f"""global @kept = ptr null  global @wide = <4 x f64> splat 1.0
      func @count(%n: ptr) -> i64 {{ %x = load i64, %n  return %x }}
      func @f(%a: ptr) -> f32 {{
        %s = alloca <4 x f64>  %w = load <4 x f64>, @wide  store %w, %s
        {HIDDEN}  %x = load f32, %b  return %x }}"""
    function, numbers = omplower.load(text, signatures={"f": "f32*"}).f, np.arange(2, dtype="f4")
    assert [function(numbers), function(numbers[1:])] == [0, 1]


@pytest.mark.parametrize("signatures", [{}, {"f": "f64[:]"}, {"f": "void*, i64"}])
def test_an_array_has_the_bytes_that_are_promised(signatures: dict[str, str]) -> None:
    text = """func @f(%a: ptr dereferenceable 64, %n: i64) -> f64 {
      %p = gep f64, %a, 7  %x = load f64, %p  return %x }"""
    function = omplower.load(text, signatures=signatures).f
    count = [] if signatures.get("f") == "f64[:]" else [0]
    assert function(np.arange(8.0), *count) == function(np.arange(9.0), *count) == 7
    for length in [0, 7]:
        with pytest.raises(ValueError, match=f"has {8 * length} bytes, .*`dereferenceable 64`"):
            function(np.ones(length), *count)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the intrinsic is x86's")
def test_a_wrong_intrinsic_leaves_the_process_alive() -> None:
    text = "func @llvm.x86.rdtsc(i64) -> f64  func @f() { call @llvm.x86.rdtsc(1) return }"
    with pytest.raises(omplower.LoadError, match="llvm.x86.rdtsc"):
        omplower.load(text)


def test_a_pointer_is_followed_through_a_variable() -> None:
    text = """func @f(%a: ptr) -> f64 {
      %s = alloca ptr  store %a, %s  %p = load ptr, %s  %x = load f64, %p  return %x }"""
    f, frozen = omplower.load(text).f, np.frombuffer(np.float64(2.5).tobytes())
    assert f(frozen) == 2.5
    with pytest.raises(TypeError, match="an array of f64, not of f32"):
        f(np.ones(2, np.float32))


@pytest.mark.parametrize(
    "reads",
    [
        "store %a, @kept  %p = load ptr, @kept  %x = load f64, %p",
        "%s = alloca ptr  store %a, %s  %x = call @through(%s)",
        "%s = insert {ptr, i64} undef, %a, 0  %p = extract %s, 0  %x = load f64, %p",
        "%n = ptrtoint %a to i64  %p = inttoptr %n to ptr  %x = load f64, %p",
        "%s = alloca f64  memcpy %s, %a, 8  %x = load f64, %s",
        "%n = load i32, %a  %x = load f64, %a",
    ],
)
def test_a_pointer_of_no_clear_type_needs_a_signature(reads: str) -> None:
    text = f"""global @kept = ptr null
      func @through(%s: ptr) -> f64 {{ %p = load ptr, %s  %x = load f64, %p  return %x }}
      func @f(%a: ptr) -> f64 {{ {reads} return %x }}"""
    with pytest.raises(TypeError, match="argument a: .* `signatures`"):
        omplower.load(text).f(np.ones(2, np.float32))
    assert omplower.load(text, signatures={"f": "f64*"}).f(np.array([2.5])) == 2.5


def test_a_signature_passes_the_shape(arrays: omplower.Module) -> None:
    assert arrays.area(np.zeros((4, 5))) == 20
    assert arrays.corner(np.arange(6, dtype=np.int32).reshape(2, 3)) == 4
    assert repr(arrays.corner) == "<omplower.Function corner(m: memref<?x3xi32>) -> i32>"


@pytest.mark.parametrize(
    ("name", "args", "error", "message"),
    [
        ("sum", (np.ones(2, np.float32), 2), TypeError, "an array of f64, not of f32"),
        ("sum", (np.ones(2, np.int64), 2), TypeError, "not of i64"),
        ("sum", (np.ones(2, ">f8"), 2), TypeError, "'>d'"),
        ("sum", (np.zeros(1, "M8[s]"), 1), ValueError, "dtype 'M'"),
        ("sum", ([1.0], 1), TypeError, "expected an array"),
        ("sum", (np.ones(4)[::2], 2), ValueError, "not contiguous"),
        ("sum", (np.ones((2, 2)).T, 4), ValueError, "not contiguous"),
        ("sum", (np.zeros(17, np.uint8)[1:].view(float), 2), ValueError, "not aligned"),
        ("sum", (np.ones(2),), TypeError, r"sum\(numbers: f64\*, count: i64\) -> f64 takes 2"),
        ("fill", (np.ones(2), 0), TypeError, "an array of f32"),
        ("fill", (np.frombuffer(bytes(8), np.float32), 0), ValueError, "read-only"),
        ("bytes", (b"no", b"ok", 2), ValueError, "read-only"),
        ("bytes", (np.array([None]), b"12345678", 8), TypeError, "objects"),
        ("copy", (np.ones(1, np.int64),) * 2, ValueError, "overlaps"),
        ("area", (np.ones(4),), TypeError, r"f64\[:, :\], not the shape \[4\]"),
        ("area", (np.ones((2, 2), complex),), TypeError, "an array of f64"),
        ("corner", (np.ones((2, 2), np.int32),), TypeError, "not the shape"),
    ],
)
def test_a_bad_array_is_refused(
    arrays: omplower.Module, name: str, args: tuple[Any, ...], error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        arrays[name](*args)


@pytest.mark.parametrize(
    ("signatures", "message"),
    [
        ({"sum": "f64[:], i64"}, r"means \(ptr, i64, i64\), but this takes \(ptr, i64\)"),
        ({"sum": "double[:]"}, "no type of an argument"),
        ({"product": "f64[:]"}, "`@product` has a signature"),
    ],
)
def test_a_bad_signature_is_refused(signatures: dict[str, str], message: str) -> None:
    with pytest.raises(omplower.CompileError, match=message):
        omplower.load(SUM, signatures=signatures)


def test_the_rest_is_reached_by_address() -> None:
    module = omplower.load("""
        global @answer: i32 = 42
        func @"first of"(%pair: {i32, i32}) -> i32 { %x = extract %pair, 0 return %x }
        func internal @secret() { return }""")
    with pytest.raises(TypeError, match="cannot be called from Python"):
        module["first of"]((1, 2))
    assert list(module) == ["first of"] and not hasattr(module, "secret")
    assert ctypes.c_int.from_address(module.addresses["answer"]).value == 42
    first = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)(module.addresses["first of"])
    assert first(7 << 32 | 5) == 5


def test_a_call_releases_the_gil() -> None:
    wait = omplower.load("""
        func @wait(%flags: ptr) {
          omp.atomic i64, %flags write 1
          jump ^again
        ^again:
          %flag = omp.atomic i64, %flags read
          %is_answered = icmp eq %flag, 2
          branch %is_answered, ^done, ^again
        ^done:
          return
        }""").wait
    flags = np.zeros(1, np.int64)
    waiter = threading.Thread(target=wait, args=[flags])
    waiter.start()
    while flags[0] != 1:
        waiter.join(0.001)
    flags[0] = 2
    waiter.join()


def test_threads_load_and_call_at_once() -> None:
    sums = []
    threads = [
        threading.Thread(target=lambda: sums.append(omplower.load(SUM).sum(np.ones(99), 99)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == [99] * 4


def test_vector_mathematics_is_found() -> None:
    text = SUM.replace("%new = fadd %old, %number", "%e = exp %number %new = fadd %old, %e")
    module = omplower.load(text, vector_maths=True)
    assert "mvec" in module.output.libraries
    assert module.sum(np.ones(999), 999) == pytest.approx(999 * np.e)


def test_a_race_is_a_warning() -> None:
    with pytest.warns(omplower.CompileWarning, match="store %new"):
        omplower.load(RACE)


def test_mlir_takes_memrefs() -> None:
    manual = (REPOSITORY / "docs/mlir.md").read_text(encoding="utf-8")
    flags = [word for word in manual.split("```")[1].split() if word.startswith("--")]
    lowered = output(run("mlir-opt-22", REPOSITORY / "tests/mlir/saxpy.mlir", *flags))
    module = omplower.load(lowered, signatures={"saxpy": "f32, memref<?xf32>, memref<?xf32>"})
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    module.saxpy(2, x, y)
    assert (y == 2 * x + 1).all()


def test_a_library_is_linked(tmp_path: Path) -> None:
    text = "func @seven() -> i32 func @f() -> i32 { %x = call @seven() return %x }"
    with pytest.raises(omplower.LoadError, match="`@seven` is not defined"):
        omplower.load(text)
    source, library = tmp_path / "seven.c", tmp_path / "libseven.so"
    with pytest.raises(omplower.LoadError, match="libseven.so"):
        omplower.load(text, link=[library])
    source.write_text("int seven(void) { return 7; }")
    output(run("clang-22", "-shared", source, "-o", library))
    assert omplower.load(text, link=[library]).f() == 7


def test_modules_and_libraries_share_critical_sections(tmp_path: Path) -> None:
    def adder(name: str, section: str) -> str:
        return f"""func @sched_yield() -> i32
          func @{name}(%sum: ptr) {{
            omp.critical name("{section}") {{
              %old = load i64, %sum  call @sched_yield()  %new = add %old, 1  store %new, %sum
              terminator
            }}
            return
          }}"""

    def total(*adders: Any) -> int:
        count = np.zeros(1, np.int64)

        def repeat(add: Any) -> None:
            for _ in range(2000):
                add(count)

        threads = [threading.Thread(target=repeat, args=[add]) for add in adders]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return int(count[0])

    one, other = (omplower.load(adder("add", "modules")) for _ in range(2))
    assert total(one.add, other.add) == 4000

    source, library = tmp_path / "leaf.omp", tmp_path / "libleaf.so"
    source.write_text(adder("leaf", "library"))
    output(run(command(), "build", "--shared", source, "-o", library))
    caller = "func @leaf(ptr) func @far(%sum: ptr) { call @leaf(%sum) return }"
    part = built(tmp_path / "part.omp", adder("part", "library"))
    caller += "func @part(ptr) func @beside(%sum: ptr) { call @part(%sum) return }"
    signatures = {"far": "i64*", "beside": "i64*"}
    module = omplower.load(
        adder("near", "library") + caller, signatures=signatures, link=[library, part]
    )
    later = omplower.load(adder("add", "library"))
    assert total(module.near, module.far, module.beside, later.add) == 8000


def gang_library(folder: Path, name: str, more: str = "", *flags: str | Path) -> Path:
    """A library whose function `name` has its caller's gangs add up the numbers below 100."""
    source, library = folder / f"{name}.omp", folder / f"lib{name}.so"
    source.write_text(f"""func @{name}(%sum: ptr) {{
      acc.loop %i: i64 = 0 to 100 gang {{ rmw add %sum, %i relaxed  yield }}
      return
    }} {more}""")
    output(run(command(), "build", "--shared", source, *flags, "-o", library))
    return library


GANGS_CALL_LEAF = """func @leaf(ptr)
  func @f() -> i64 {
    %sum = alloca i64
    store i64 0, %sum
    acc.parallel num_gangs(5) { call @leaf(%sum)  terminator }
    %total = load i64, %sum
    return %total
  }"""


def test_a_library_knows_the_gangs_of_the_module_that_calls_it(tmp_path: Path) -> None:
    leaf = gang_library(tmp_path, "leaf")
    assert omplower.load(GANGS_CALL_LEAF, link=[leaf]).f() == 4950
    with pytest.raises(omplower.LoadError, match="link one to the other"):
        omplower.load(GANGS_CALL_LEAF, link=[gang_library(tmp_path, "twin"), leaf])


def test_a_library_is_followed_to_the_one_that_it_is_bound_to(tmp_path: Path) -> None:
    leaf = gang_library(tmp_path, "leaf")
    uses_leaf = "func @leaf(ptr) func @pass(%sum: ptr) { call @leaf(%sum) return }"
    outer = gang_library(tmp_path, "outer", uses_leaf, "-X", leaf)
    for link in [outer, leaf], [leaf]:
        assert omplower.load(GANGS_CALL_LEAF, link=link).f() == 4950


def test_a_threadprivate_global_of_a_library_serves_many_threads(tmp_path: Path) -> None:
    source, library = tmp_path / "data.omp", tmp_path / "libdata.so"
    source.write_text(getter("far"))
    output(run(command(), "build", "--shared", source, "-o", library))
    caller = """global @far.data: i64
      func @far() -> i64
      func @f(%threads: i32) -> i64 {
        %sum = alloca i64
        store i64 0, %sum
        omp.parallel num_threads(%threads) {
          %theirs = call @far()
          %own = omp.threadprivate @far.data
          %ours = load i64, %own
          %both = add %theirs, %ours
          rmw add %sum, %both relaxed
          terminator
        }
        %total = load i64, %sum
        return %total
      }"""
    function = omplower.load(caller, link=[library]).f
    assert [function(2), function(300)] == [28, 4200]

    # A namesake in another library, and a global that only looks like a cache, are their own.
    source.write_text(getter("far").replace("7", "9"))
    other = tmp_path / "libother.so"
    output(run(command(), "build", "--shared", source, "-o", other))
    assert omplower.load(caller, link=[other]).f(2) == 36
    counter = """global common @f.cache = i64 0
      func @count() -> i64 { %old = rmw add @f.cache, i64 1 relaxed  return %old }"""
    assert [omplower.load(counter).count() for _ in range(2)] == [0, 0]


def built(source: Path, text: str) -> Path:
    """The object file of `text`."""
    source.write_text(text)
    output(run(command(), "build", "-c", source, "-o", source.with_suffix(".o")))
    return source.with_suffix(".o")


def getter(name: str) -> str:
    """A function that gives 7 from a threadprivate global, which its file must be pinned for."""
    return f"""global @{name}.data = i64 7
      func @{name}() -> i64 {{ %p = omp.threadprivate @{name}.data  %x = load i64, %p  return %x }}
    """


@pytest.mark.parametrize("rest", ["", getter("own")])
@pytest.mark.parametrize("when", ["constructor", "constructor priority 99", "destructor"])
def test_no_constructor_is_skipped(tmp_path: Path, when: str, rest: str) -> None:
    text = f"""{rest} global @n = i32 0
      func internal {when} @set() {{ store i32 1, @n volatile  return }}"""
    with pytest.raises(omplower.LoadError, match="has constructors"):
        omplower.load("", link=[built(tmp_path / "early.omp", text)])


@pytest.mark.parametrize("rest", ["", getter("own")])
def test_objects_may_have_threadprivate_data(tmp_path: Path, rest: str) -> None:
    text = """func @a() -> i64  func @b() -> i64
      func @f() -> i64 { %a = call @a()  %b = call @b()  %sum = add %a, %b  return %sum }"""
    images = [built(tmp_path / f"{name}.omp", getter(name)) for name in "ab"]
    assert omplower.load(rest + text, link=images).f() == 14


def test_short_threads_may_make_tasks() -> None:
    code = """if True:
        import sys, threading, omplower
        function, sums = omplower.load(sys.argv[1]).sum, set()
        for _ in range(100):
            thread = threading.Thread(target=lambda: sums.add(function()))
            thread.start()
            thread.join()
        print(sums)"""
    text = """func @sum() -> i64 {
      %sum = alloca i64
      store i64 0, %sum
      omp.parallel { omp.single {
        omp.taskloop %i: i64 = 0 to 100 { rmw add %sum, %i relaxed  yield }
      terminator } terminator }
      %result = load i64, %sum
      return %result }"""
    for threads in "125":
        assert output(python(code, text, OMP_NUM_THREADS=threads)) == "{4950}"


def test_code_for_another_system_is_refused() -> None:
    with pytest.raises(omplower.CompileError, match="follows the ABI of"):
        omplower.load('target "x86_64-apple-darwin"', cpu=None)


def test_a_thread_local_is_refused() -> None:
    with pytest.raises(omplower.LoadError, match="`@mine` is thread-local"):
        omplower.load("global thread_local @mine: i32 = 1")


def test_a_hidden_common_variable_loads() -> None:
    text = "global common hidden @x: i32 = 0 func @f() -> i32 { %x = load i32, @x return %x }"
    assert omplower.load(text).f() == 0


def test_an_object_may_have_a_hidden_common_variable(tmp_path: Path) -> None:
    source, image = tmp_path / "count.c", tmp_path / "count.o"
    source.write_text("int count; int next(void) { return ++count; }")
    output(run("clang-22", "-c", "-fcommon", "-fvisibility=hidden", source, "-o", image))
    text = "func @next() -> i32  func @f() -> i32 { %n = call @next() return %n }"
    module = omplower.load(text, link=[image])
    assert [module.f(), module.f()] == [1, 2]
    assert "count" not in module.addresses


def test_an_object_of_another_architecture_is_refused(tmp_path: Path) -> None:
    source, image = tmp_path / "other.c", tmp_path / "other.o"
    source.write_text("int one(void) { return 1; }")
    other = "aarch64" if os.uname().machine == "x86_64" else "x86_64"
    output(run("clang-22", "-c", f"--target={other}-linux-gnu", source, "-o", image))
    with pytest.raises(omplower.LoadError, match="another architecture"):
        omplower.load("", link=[image])


def test_a_pointer_is_followed_through_blocks_and_selects() -> None:
    last = omplower.load("""
        func @last(%first: i1, %a: ptr, %b: ptr, %n: i64) -> f64 {
          %start = select %first, %a, %b
          jump ^top(%start, %n)
        ^top(%p: ptr, %left: i64):
          %x = load f64, %p
          %next = gep i8, %p, 8
          %fewer = sub %left, 1
          %more = icmp sgt %fewer, 0
          branch %more, ^top(%next, %fewer), ^done
        ^done:
          return %x
        }""").last
    constant, narrow = np.frombuffer(np.arange(4.0).tobytes()), np.ones(8, np.float32)
    assert last(False, np.ones(4), constant, 4) == 3
    for a, b in (narrow, constant), (constant, narrow):
        with pytest.raises(TypeError, match="expected an array of f64"):
            last(True, a, b, 4)


def test_records_may_hold_no_objects(arrays: omplower.Module) -> None:
    numbers = np.zeros(2, [("O", "i8")])
    arrays.bytes(numbers, np.array([3, 4]), 16)
    assert list(numbers["O"]) == [3, 4]
    with pytest.raises(TypeError, match="objects"):
        arrays.bytes(np.zeros(2, [("n", "i8"), ("x", "O")]), numbers, 0)


@pytest.mark.parametrize(("size", "message"), [(0, "cannot read"), (20, "no 64"), (99, "short")])
def test_a_missing_or_cut_object_is_refused(tmp_path: Path, size: int, message: str) -> None:
    if size:
        (tmp_path / "cut.o").write_bytes(b"\x7fELF\x02\x01".ljust(size, b"\x01"))
    with pytest.raises(omplower.LoadError, match=message):
        omplower.load("", link=[tmp_path / "cut.o"])
