"""Makes machine code with llvmlite, and links it into this process."""

import ctypes
import functools
import itertools
import threading
from typing import Any

from . import _elf, _libraries, _sharing
from ._diagnostics import LoadError

try:
    import llvmlite.binding as llvm
except ImportError as error:
    raise LoadError("loading a module needs llvmlite: pip install 'omplower[jit]'") from error

# glibc has these only in a static library, where they tell its shared one who has called.
_STATIC_NAMES = {"atexit", "at_quick_exit", "pthread_atfork"}
_STATIC_PART = """
declare i32 @__cxa_atexit(ptr, ptr, ptr)
declare i32 @__cxa_at_quick_exit(ptr, ptr)
declare i32 @__register_atfork(ptr, ptr, ptr, ptr)

define linkonce_odr i32 @atexit(ptr %handler) {
  %status = call i32 @__cxa_atexit(ptr %handler, ptr null, ptr null)
  ret i32 %status
}
define linkonce_odr i32 @at_quick_exit(ptr %handler) {
  %status = call i32 @__cxa_at_quick_exit(ptr %handler, ptr null)
  ret i32 %status
}
define linkonce_odr i32 @pthread_atfork(ptr %before, ptr %parent, ptr %child) {
  %status = call i32 @__register_atfork(ptr %before, ptr %parent, ptr %child, ptr null)
  ret i32 %status
}
"""

_library_numbers = itertools.count()

_linking = threading.Lock()


def make_object(assembly: str, level: int, for_host: bool) -> bytes:
    """Compiles LLVM assembly, with all the features of this processor if it is `for_host`."""
    machine = _machine(level, for_host)
    with llvm.create_context() as context, _parse(assembly, context) as module:
        _verify(module)
        _link_static_part(module, context)
        if level > 0:
            tuning = llvm.create_pipeline_tuning_options(speed_level=level)
            tuning.slp_vectorization = True
            with llvm.create_pass_builder(machine, tuning) as builder:
                builder.getModulePassManager().run(module, builder)
        return bytes(machine.emit_object(module))


def link(objects: list[bytes], libraries: list[ctypes.CDLL]) -> dict[str, int]:
    """Loads `objects`, and gives the address of each symbol that they export."""
    symbols = [symbol for image in objects for symbol in _elf.symbols(image)]
    for symbol in symbols:
        if symbol.is_thread_local:
            raise LoadError(
                f"`@{symbol.name}` is thread-local, which llvmlite cannot load; "
                "make it a plain global, and reach it through `omp.threadprivate`"
            )
    if len({_elf.machine(image) for image in objects}) > 1:
        raise LoadError("a `.o` file to link is for another architecture")
    with _linking:
        return _link(objects, symbols, libraries)


def _link(
    objects: list[bytes], symbols: list[_elf.Symbol], libraries: list[ctypes.CDLL]
) -> dict[str, int]:
    builder = llvm.JITLibraryBuilder()
    shared = _sharing.variables(symbols, libraries)
    imported = {it.name: found for it in shared if (found := _sharing.find(it, libraries))}
    for name, known in imported.items():
        builder.import_symbol(name, known)
    for image in objects:
        plain = _elf.with_visible_commons(_elf.without_constructors(image))
        plain = _elf.with_undefined(plain, imported)
        builder.add_object_img(_elf.with_packed_frames(plain))
    exported = [it.name for it in symbols if it.is_exported and it.name not in imported]
    for name in exported:
        builder.export_symbol(name)

    # Left to itself, the JIT would take `omp_*` from whichever runtime was loaded first.
    defined = {symbol.name for symbol in symbols if symbol.is_defined}
    for symbol in symbols:
        if symbol.name not in defined:
            address = _libraries.find(symbol.name, libraries)
            if address is not None:
                builder.import_symbol(symbol.name, address)
            elif not symbol.is_weak:
                raise _libraries.missing(symbol.name)
    try:
        loaded = builder.link(_engine(), f"omplower.{next(_library_numbers)}")
    except RuntimeError as error:
        raise LoadError(f"cannot link the module: {error}") from None
    # libomp keeps pointers into the code and its data, so that is never unloaded.
    loaded.detach()
    addresses = {name: loaded[name] for name in exported}
    for variable in shared:
        _sharing.known.setdefault(variable, imported.get(variable.name) or addresses[variable.name])
    return addresses


def _link_static_part(module: Any, context: Any) -> None:
    names = [it.name for it in module.functions if it.is_declaration and it.name in _STATIC_NAMES]
    if names:
        part = _parse(_STATIC_PART, context)
        part.data_layout = module.data_layout
        module.link_in(part)
    # The JIT has an `atexit` of its own, whose handlers it would never run.
    for name in names:
        module.get_function(name).linkage = llvm.Linkage.internal


def _parse(assembly: str, context: Any) -> Any:
    try:
        return llvm.parse_assembly(assembly, context)
    except RuntimeError as error:
        raise LoadError(f"llvmlite's LLVM cannot read the module: {error}") from None


def _verify(module: Any) -> None:
    """Only LLVM knows a processor's intrinsics, and its code generator aborts on a wrong one."""
    try:
        module.verify()
    except RuntimeError as error:
        raise LoadError(f"llvmlite's LLVM refuses the module: {error}") from None


@functools.cache
def _machine(level: int, for_host: bool) -> Any:
    """It keeps the tables that it has made for a processor, so a later module is quicker."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name() if for_host else "",
        features=llvm.get_host_cpu_features().flatten() if for_host else "",
        opt=level,
        reloc="pic",
        codemodel="small",
    )


@functools.cache
def _engine() -> Any:
    engine = llvm.create_lljit_compiler(
        _machine(0, for_host=False), use_jit_link=True, suppress_errors=True
    )
    # Threads may still be running its code while Python exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine
