"""A decorator that compiles a subset of Python, with parallel loops and reductions.

Parameters are annotated as `int`, `float` or one of the arrays below, and only the last statement
may return. A variable keeps the type of its first value, and needs a value on every path to a use.
Iterations of a `prange` run in any order, each with the variables that it makes. Any other that it
changes must be a reduction: `x += ..`, `x *= ..`, `x = min(x, ..)` or `x = max(x, ..)`. As in C,
an int has 64 bits and becomes a float where it meets one, arithmetic raises nothing, and nothing
checks an index, which may be negative only as a literal. `min` and `max` pass over a NaN, and a
reduction of NaNs alone gives an infinity."""

import ast
import inspect
import itertools
import json
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, NoReturn, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

import omplower

Function = TypeVar("Function", bound=Callable[..., object])
Floats = Annotated[NDArray[np.float64], "f64", 1]
Matrix = Annotated[NDArray[np.float64], "f64", 2]
Ints = Annotated[NDArray[np.int64], "i64", 1]
prange = range

SCALARS: dict[object, str] = {int: "i64", float: "f64"}
ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
ON_INTS = {"Lt": "slt", "LtE": "sle", "Gt": "sgt", "GtE": "sge", "Eq": "eq", "NotEq": "ne"}
ON_FLOATS = {"Lt": "olt", "LtE": "ole", "Gt": "ogt", "GtE": "oge", "Eq": "oeq", "NotEq": "une"}
MATHS = {"sqrt", "exp", "log", "sin", "cos"}
KNOWN = {it.__name__: it for it in (range, len, min, max, abs, math)} | {"prange": prange}


class Value(NamedTuple):
    """An operand, or the address of a variable or array of that type."""

    text: str
    type: str
    extents: tuple[str, ...] = ()


def parallel(function: Function) -> Function:
    """Compiles `function` at once. The result takes its arguments by position."""
    name = f"py.{function.__name__}"  # A plain `exp` would replace the C library's.
    lines, items = Translator(function).translate(name)
    return cast(Function, omplower.load("\n".join(lines), signatures={name: ",".join(items)})[name])


def parallel_indices(nodes: list[ast.stmt]) -> set[str]:
    """The indices of the parallel loops in `nodes`, and of the loops in those."""
    loops = [it for node in nodes for it in ast.walk(node) if isinstance(it, ast.For)]
    inner = [it for loop in loops if "prange(" in ast.unparse(loop.iter) for it in ast.walk(loop)]
    return {ast.unparse(it.target) for it in inner if isinstance(it, ast.For)}


class Translator:
    """Prints `.omp` text. Each variable is an `alloca`, which omplower turns into values."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self.code = function, function.__code__
        source, first = inspect.getsourcelines(self.code)
        tree = ast.parse("if 1:\n" + "".join(" " + line for line in source))  # It may be indented.
        self.place: ast.stmt = cast(ast.If, ast.increment_lineno(tree, first - 2).body[0]).body[0]
        self.lines: list[str] = []
        self.slots: list[str] = []  # The `alloca`s of the current region.
        self.variables: dict[str, Value] = {}
        self.assigned = frozenset(inspect.getargs(self.code).args)  # Those set on every path here.
        self.exit, self.numbers = "", itertools.count()  # The exit is where `break` goes.

    def translate(self, symbol: str) -> tuple[list[str], list[str]]:
        """The function's lines, and the items of its signature for `load`."""
        root = self.place if isinstance(self.place, ast.FunctionDef) else self.fail("it is no def")
        nonlocals, globals_, *_ = inspect.getclosurevars(self.function)
        meanings = {**globals_, **nonlocals, **dict.fromkeys(self.code.co_varnames)}
        if changed := [name for name, it in KNOWN.items() if meanings.get(name, it) is not it]:
            self.fail(f"`{changed[0]}` must keep its usual meaning")
        hints, params, signature = get_type_hints(self.function, include_extras=True), [], []
        for name in inspect.getargs(self.code).args:
            hint, operand = hints.get(name), f'%"{name}"'
            if ty := SCALARS.get(hint):
                self.store(ast.Name(name), Value(operand, ty))
                params.append(f"{operand}: {ty}")
                signature.append(ty)
                continue
            ty, rank = getattr(hint, "__metadata__", None) or self.fail(f"`{name}` needs a type")
            extents = tuple(self.names("%", rank))
            self.variables[name] = Value(operand, ty, extents)
            params += [f"{operand}: ptr", *(f"{extent}: i64" for extent in extents)]
            signature.append(f"{ty}[{', '.join(':' * rank)}]")
        header, result = f'func @"{symbol}"({", ".join(params)})', ""
        match root.body, SCALARS.get(hints.get("return")):
            case [*body, ast.Return(ast.expr() as value) as last], str(ty):
                self.statements(body)
                self.place = last
                header, result = f"{header} -> {ty}", self.convert(self.expression(value), ty)
            case body, _:
                self.statements(body)
        return [header + " {", *self.slots, *self.lines, f"return {result} }}"], signature

    def statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self.place = statement
            match statement:
                case ast.Assign([target], value):
                    self.store(target, self.expression(value))
                case ast.AugAssign(target, op, value):
                    self.store(target, self.expression(ast.BinOp(target, op, value)))
                case ast.If(test, then, otherwise):
                    yes, no, done = self.names("^", 3)
                    self.branch(test, yes, no)
                    self.assigned = self.block(yes, then, done) & self.block(no, otherwise, done)
                    self.lines.append(f"{done}:")
                case ast.While(test, inner, []):
                    self.loop(test, inner)
                case ast.For(ast.Name(name), ast.Call(ast.Name(kind), args, []), inner, []):
                    translate = self.serial_loop if kind == "range" else self.parallel_loop
                    translate(name, self.bounds(kind, args), inner)
                case ast.Break() if self.exit:
                    self.lines += [f"jump {self.exit}", f"{self.names('^', 1)[0]}:"]
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    self.fail("this statement is not supported here")

    def bounds(self, kind: str, args: list[ast.expr]) -> list[str]:
        if kind not in ("range", "prange") or len(args) not in (1, 2):
            self.fail("a loop needs a `range` or `prange` with a stop, or a start and a stop")
        return ["i64 0", *(self.convert(self.expression(arg), "i64") for arg in args)][-2:]

    def serial_loop(self, name: str, bounds: list[str], body: list[ast.stmt]) -> None:
        counter, end = map(ast.Name, self.names("counter.", 2))
        self.store(counter, Value(bounds[0], "i64"))
        self.store(end, Value(bounds[1], "i64"))
        take = ast.copy_location(ast.Assign([ast.Name(name)], counter), self.place)
        step = ast.copy_location(ast.AugAssign(counter, ast.Add(), ast.Constant(1)), self.place)
        self.loop(ast.Compare(counter, [ast.Lt()], [end]), [take, step, *body])

    def loop(self, test: ast.expr, body: list[ast.stmt]) -> None:
        self.assigned -= parallel_indices(body)  # An earlier round may have left them stale.
        outer, (top, inner, self.exit) = self.exit, self.names("^", 3)
        self.lines += [f"jump {top}", f"{top}:"]
        self.branch(test, inner, self.exit)
        self.block(inner, body, top)
        self.lines.append(f"{self.exit}:")
        self.exit = outer

    def parallel_loop(self, name: str, bounds: list[str], body: list[ast.stmt]) -> None:
        self.assigned -= parallel_indices([self.place])
        outer = self.lines, self.slots, self.variables, self.assigned, self.exit
        (index,), nodes = self.names("%", 1), [it for node in body for it in ast.walk(node)]
        header = f"omp.parallel {{ omp.for {index}: i64 = {bounds[0]} to {bounds[1]}"
        self.variables = {key: it for key, it in self.variables.items() if key in self.assigned}
        for key, shared in self.variables.items():
            if operator := self.reduction(key, nodes):
                self.variables[key] = copy = Value(self.names("%", 1)[0], shared.type)
                header += f" reduction({operator} {copy.type} {shared.text} -> {copy.text})"
        self.lines, self.slots, self.exit = [], [], ""
        self.store(ast.Name(name), Value(index, "i64"))
        self.statements(body)
        outer[0].extend([header + " {", *self.slots, *self.lines, "yield } terminator }"])
        self.lines, self.slots, self.variables, self.assigned, self.exit = outer

    def reduction(self, name: str, nodes: list[ast.AST]) -> str | None:
        """The operator by which `nodes` change the variable `name`, if they do."""
        uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
        if not any(isinstance(use.ctx, ast.Store) for use in uses):
            return None
        operators = []  # One for each use that is part of an update.
        for node in nodes:
            match node:
                case ast.AugAssign(ast.Name(x), ast.Add() | ast.Sub() | ast.Mult()) if x == name:
                    operators.append("mul" if isinstance(node.op, ast.Mult) else "add")
                case ast.Assign(
                    [ast.Name(x)], ast.Call(ast.Name("min" | "max" as extreme), [ast.Name(y), _])
                ) if x == y == name:
                    operators += [extreme, extreme]
        if len(operators) != len(uses) or len(set(operators)) != 1:
            self.fail(f"`{name}` is shared by the iterations, so it can only be reduced")
        return operators[0]

    def block(self, label: str, body: list[ast.stmt], successor: str) -> frozenset[str]:
        """Gives the variables that are assigned at its end. It may not run, so none stays so."""
        before = self.assigned
        self.lines.append(f"{label}:")
        self.statements(body)
        self.lines.append(f"jump {successor}")
        after, self.assigned = self.assigned, before
        return after

    def branch(self, test: ast.expr, yes: str, no: str) -> None:
        match test:
            case ast.BoolOp(op, [*firsts, last]):
                for first, rest in zip(firsts, self.names("^", len(firsts)), strict=True):
                    self.branch(first, *((rest, no) if isinstance(op, ast.And) else (yes, rest)))
                    self.lines.append(f"{rest}:")
                self.branch(last, yes, no)
            case ast.Compare(left, [op], [right]) if (kind := type(op).__name__) in ON_INTS:
                x, y, ty = self.operands(left, right)
                compare = f"icmp {ON_INTS[kind]}" if ty == "i64" else f"fcmp {ON_FLOATS[kind]}"
                holds = self.emit("i1", f"{compare} {x}, {y}")
                self.lines.append(f"branch {holds.text}, {yes}, {no}")
            case _:
                self.fail(f"`{ast.unparse(test)}` is no comparison of two numbers")

    def expression(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)) if number >= 2**63:
                self.fail(f"{number} does not fit in 64 bits")
            case ast.Constant(number) if ty := SCALARS.get(type(number)):
                return Value(f"{ty} {number!r}", ty)
            case ast.Call(ast.Name("len"), [array], []):
                return Value(self.variable(array, "array").extents[0], "i64")
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(int(axis))):
                if extent := self.variable(array, "array").extents[axis : axis + 1]:
                    return Value(extent[0], "i64")
            case ast.Name() | ast.Subscript(ast.Name()):
                address = self.address(node)
                return self.emit(address.type, f"load {address.type}, {address.text}")
            case ast.UnaryOp(ast.USub(), operand):
                return self.expression(ast.BinOp(ast.Constant(-1), ast.Mult(), operand))
            case ast.BinOp(left, op, right) if name := ARITHMETIC.get(type(op)):
                x, y, ty = self.operands(left, right, "f64" if name == "div" else "")
                return self.emit(ty, f"{name} nsw {x}, {y}" if ty == "i64" else f"f{name} {x}, {y}")
            case ast.Call(ast.Name("min" | "max" as name), [left, right], []):
                x, y, ty = self.operands(left, right)
                return self.emit(ty, f"s{name} {x}, {y}" if ty == "i64" else f"f{name} {x}, {y}")
            case ast.Call(ast.Name("abs"), [arg], []):
                x, ty, _ = self.expression(arg)
                return self.emit(ty, f"abs {x}" if ty == "i64" else f"fabs {x}")
            case ast.Call(ast.Attribute(ast.Name("math"), name), [arg], []) if name in MATHS:
                return self.emit("f64", f"{name} {self.convert(self.expression(arg), 'f64')}")
        self.fail(f"`{ast.unparse(node)}` is not supported")

    def operands(self, left: ast.expr, right: ast.expr, ty: str = "") -> tuple[str, str, str]:
        x, y = self.expression(left), self.expression(right)
        ty = ty or ("f64" if "f64" in (x.type, y.type) else "i64")
        return self.convert(x, ty), self.convert(y, ty), ty

    def convert(self, value: Value, ty: str) -> str:
        if (value.type, ty) == ("f64", "i64"):
            self.fail("expected an int, not a float")
        return value.text if value.type == ty else self.emit(ty, f"sitofp {value.text} to f64").text

    def variable(self, node: ast.expr, kind: str) -> Value:
        found = self.variables[name] if (name := ast.unparse(node)) in self.assigned else None
        if not found or kind != ("array" if found.extents else "number"):
            self.fail(f"`{name}` is no {kind}" if found else f"`{name}` may have no value here")
        return found

    def address(self, node: ast.expr) -> Value:
        if not isinstance(node, ast.Subscript):
            return self.variable(node, "number")
        array, offset = self.variable(node.value, "array"), "i64 0"
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if len(indices) != len(array.extents):
            self.fail(f"`{ast.unparse(node.value)}` takes {len(array.extents)} indices")
        for index, extent in zip(indices, array.extents, strict=True):
            place = self.convert(self.expression(index), "i64")
            if (text := ast.unparse(index)).rstrip("0123456789") == "-" and text != "-0":
                place = self.emit("i64", f"add nsw {extent}, {place}").text
            row = self.emit("i64", f"mul nsw {offset}, {extent}").text
            offset = self.emit("i64", f"add nsw {row}, {place}").text
        return self.emit(array.type, f"gep inbounds {array.type}, {array.text}, {offset}")

    def store(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name) and target.id not in self.variables:
            self.variables[target.id] = slot = Value(self.names("%", 1)[0], value.type)
            self.slots.append(f"{slot.text} = alloca {slot.type}")
        self.assigned |= {ast.unparse(target)} & self.variables.keys()
        address = self.address(target)
        self.emit("", f"store {self.convert(value, address.type)}, {address.text}")

    def emit(self, ty: str, operation: str) -> Value:
        """Appends an instruction, which diagnostics will place in the Python source."""
        (name,), file = self.names("%", 1), json.dumps(self.code.co_filename, ensure_ascii=False)
        place = f"loc({file}:{self.place.lineno}:{self.place.col_offset})"
        self.lines.append(f"{name} = {operation} {place}" if ty else f"{operation} {place}")
        return Value(name, ty)

    def names(self, prefix: str, count: int) -> list[str]:
        return [f"{prefix}{next(self.numbers)}" for _ in range(count)]

    def fail(self, message: str) -> NoReturn:
        raise SyntaxError(message, (self.code.co_filename, self.place.lineno, None, None))


if __name__ == "__main__":

    @parallel
    def dot(x: Floats, y: Floats) -> float:
        total = 0.0
        for i in prange(len(x)):
            total += x[i] * y[i]
        return total

    print("dot =", dot(np.arange(1000.0), np.ones(1000)))
