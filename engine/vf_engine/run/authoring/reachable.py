"""Reading the code that a run would reach, for anything that only verifiers has.

It starts at the methods that the engine calls, and follows their calls and the classes that they
name. What it can't follow, it lets pass: that fails when it is used.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from vf_engine.run.authoring.verifiers_only import (
    AUTHORED,
    MISSING,
    authored_members,
    base_name,
    check_class,
    is_marked,
    refusal,
)

_API = sys.modules["vf_engine"]
"""What an env calls `vf`. It is looked up, since importing it here would be circular."""

Kinds = dict[str, str]
"""For each variable that holds one of our objects, or a list of them, the name of its class."""

_PARAMETERS = {name.lower(): name for name in ("Runtime", "Trace", "Episode", "Agents")}
_LEADS_TO = {
    ("Agent", "run"): "Trace",
    ("Agent", "interaction"): "Interaction",
    ("Interaction", "trace"): "Trace",
    ("Interaction", "close"): "Trace",
    ("Episode", "traces"): "Trace",
    ("Episode", "by_agent"): "Trace",
    ("Trace", "nodes"): "MessageNode",
    ("Trace", "branches"): "Branch",
    ("Trace", "calls"): "ModelCall",
    ("Branch", "nodes"): "MessageNode",
}
_UNKNOWN = object()


class ReachableCode:
    def __init__(self) -> None:
        self._classes: set[type] = set()
        self._functions: set[tuple[Any, ...]] = set()
        self.assigned: set[str] = set()
        """The attributes that the env's own code sets."""
        self.called: set[str] = set()
        """The names of the methods that it calls."""
        self.names_a_judge = False
        self.judging: str | None = None
        """A function that passes `trace=` as verifiers' judges take it, to record their calls."""
        self.wanted: dict[tuple[str, str], str] = {}
        """Each class and member that only verifiers has, with the function that uses it."""

    def read_class(self, cls: type, config: object = _UNKNOWN) -> None:
        """Raises InputError. `config` is what `self.config` holds, where that is known."""
        if cls in self._classes:
            return
        self._classes.add(cls)
        check_class(cls)
        if not (kind := base_name(cls, "vf_engine", AUTHORED)):
            return
        ours = next(base for base in cls.__mro__ if base.__module__.startswith("vf_engine."))
        for name, member in authored_members(cls).items():
            if inspect.isfunction(member) and (is_marked(member) or hasattr(ours, name)):
                kinds = offered_to(member)
                kinds["self"] = kind
                if kind == "Env" and name in ("run", "finalize"):
                    kinds["task"] = "Task"
                self.read_function(member, kinds, cls, config)

    def read_function(
        self, function: Any, kinds: Kinds, owner: type | None = None, config: object = _UNKNOWN
    ) -> None:
        function = inspect.unwrap(function)
        visit = function, owner, *sorted(kinds.items())
        if not inspect.isfunction(function) or visit in self._functions:
            return
        self._functions.add(visit)
        if str(function.__module__).startswith("vf_engine."):
            return
        try:
            definition = _definition(function)
        except (OSError, SyntaxError):
            return
        if isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
            reader = _FunctionReader(self, function, kinds, owner, config)
            with suppress(RecursionError):
                reader.visit_block(definition.body)

    def check_members(self) -> None:
        """Once all is read, since an env may use verifiers' names for things of its own: a reward
        that is named `score`, a helper that it calls, or an attribute that it sets."""
        if self.names_a_judge and self.judging:
            raise refusal(f"{self.judging} gives the trace to one of verifiers' judges")
        defined = set()
        for cls in self._classes:
            kind = base_name(cls, "vf_engine", AUTHORED) or ""
            for name, member in authored_members(cls).items():
                is_own = is_marked(member) or name in self.called or (kind, name) in self.wanted
                if name in MISSING.get(kind, ()) and member and not is_own:
                    raise refusal(f"{cls.__name__} overrides {kind}.{name}")
                defined.add((kind, name))
        for (kind, name), user in self.wanted.items():
            if (kind, name) not in defined and name not in self.assigned:
                raise refusal(f"{user} uses {kind}.{name}")


def _definition(function: Callable[..., Any]) -> ast.stmt:
    source = inspect.getsource(function)
    # A method can't be dedented if it holds a string with lines at the margin.
    statement = ast.parse(f"if True:\n{source}" if source[0].isspace() else source).body[0]
    return statement.body[0] if isinstance(statement, ast.If) else statement


def offered_to(function: Callable[..., Any]) -> Kinds:
    """What the engine passes to a hook, by each parameter's name or annotation."""
    kinds = {}
    for name, parameter in inspect.signature(function).parameters.items():
        annotation = parameter.annotation
        written = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
        annotated = written.partition("[")[0].rpartition(".")[2]
        if name in _PARAMETERS:
            kinds[name] = _PARAMETERS[name]
        elif annotated in ("Response", *_PARAMETERS.values()):
            kinds[name] = annotated
    return kinds


def _is_super(node: ast.Attribute) -> bool:
    return isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "super"


class _FunctionReader(ast.NodeVisitor):
    def __init__(
        self, code: ReachableCode, function: Any, kinds: Kinds, owner: type | None, config: object
    ) -> None:
        self._code = code
        self._function = function
        self._kinds = dict(kinds)
        self._owner = owner
        self._config = config

    def _refuse(self, what: str) -> None:
        raise refusal(f"{self._function.__qualname__} uses {what}")

    def _kind(self, node: ast.AST) -> str:
        """The class of an expression, or of its items. Empty where it isn't known."""
        match node:
            case ast.Name(id=name):
                return self._kinds.get(name, "")
            case ast.Await(value=inner) | ast.Subscript(value=inner) | ast.Call(func=inner):
                return self._kind(inner)
            case ast.Attribute(value=value, attr=name):
                kind = self._kind(value)
                return "Agent" if kind == "Agents" else _LEADS_TO.get((kind, name), "")
        return ""

    def _value(self, node: ast.AST) -> Any:
        """What a constant, a global or a setting holds. None of the env's code is run."""
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if name not in self._function.__code__.co_varnames:
                return self._function.__globals__.get(name, _UNKNOWN)
            case ast.Attribute(value=ast.Name(id="self"), attr="config"):
                return self._config
            case ast.Attribute(value=value, attr=name):
                holder = self._value(value)
                if holder is _API:
                    return getattr(holder, name, _UNKNOWN)
                return inspect.getattr_static(holder, name, _UNKNOWN)
        return _UNKNOWN

    def _holds(self, test: ast.AST) -> bool | None:
        """Whether a condition is true in this run, where that is known before it starts."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                holds = self._holds(operand)
                return None if holds is None else not holds
            case ast.Call(func=ast.Name(id="hasattr"), args=[holder, ast.Constant(value=name)]):
                if name in MISSING.get(self._kind(holder), ()):
                    return False
                if self._value(holder) is _API:
                    return hasattr(_API, str(name))
            case ast.BoolOp(op=ast.And(), values=conditions):
                return False if False in map(self._holds, conditions) else None
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[right]):
                first, second = self._value(left), self._value(right)
                if isinstance(first, str | int) and isinstance(second, str | int):
                    return (first == second) == isinstance(op, ast.Eq)
        value = self._value(test)
        return bool(value) if isinstance(value, str | int | None) else None

    def visit_block(self, statements: list[ast.stmt]) -> bool:
        """Returns whether the block is sure to leave the function."""
        for statement in statements:
            if isinstance(statement, ast.If) and (holds := self._holds(statement.test)) is not None:
                if self.visit_block(statement.body if holds else statement.orelse):
                    return True
                continue
            self.visit(statement)
            if isinstance(statement, ast.Return | ast.Raise):
                return True
        return False

    def visit_If(self, node: ast.If) -> None:
        holds = self._holds(node.test)
        if holds is not False:
            self.visit(node.test)
            self.visit_block(node.body)
        if holds is not True:
            self.visit_block(node.orelse)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        holds = self._holds(node.test)
        if holds is None:
            self.generic_visit(node)
        else:
            self.visit(node.body if holds else node.orelse)

    def visit_Try(self, node: ast.Try) -> None:
        caught = [ast.unparse(handler.type) for handler in node.handlers if handler.type]
        has_fallback = any("AttributeError" in names for names in caught)
        tried = [] if has_fallback else node.body + node.orelse
        for part in (*tried, *node.handlers, *node.finalbody):
            self.visit(part)

    def _bind(self, target: ast.AST | None, value: ast.AST) -> None:
        self.visit(value)
        kind = self._kind(value)
        for name in ast.walk(target) if target else ():
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                self._kinds[name.id] = kind
            elif isinstance(name, ast.Attribute):
                self._code.assigned.add(name.attr)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._bind(node.targets[0], node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._bind(node.target, node.value)

    def visit_withitem(self, node: ast.withitem) -> None:
        self._bind(node.optional_vars, node.context_expr)

    def visit_For(self, node: ast.For) -> None:
        self._bind(node.target, node.iter)
        for part in node.body + node.orelse:
            self.visit(part)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        outside = dict(self._kinds)
        for loop in node.generators:
            self._bind(loop.target, loop.iter)
            for condition in loop.ifs:
                self.visit(condition)
        self.visit(node.elt)
        self._kinds = outside

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> None:
        self.visit_ListComp(node)

    def visit_Name(self, node: ast.Name) -> None:
        self._follow(node, {})

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.visit(node.value)
        name, kind = node.attr, self._kind(node.value)
        if _is_super(node) and self._owner:
            self._visit_inherited(self._owner, name)
        if inspect.isfunction(self._target(node)):
            self._code.called.add(name)
        if name in MISSING.get(kind, ()):
            self._code.wanted.setdefault((kind, name), self._function.__qualname__)
        if self._value(node.value) is _API and not hasattr(_API, name):
            self._refuse(f"vf.{name}")
        self._follow(node, {})

    def _visit_inherited(self, owner: type, name: str) -> None:
        for base in owner.__mro__:
            if inspect.isfunction(inherited := vars(base).get(name)):
                self._code.read_function(inherited, offered_to(inherited), owner, self._config)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute):
            kind = self._kind(node.func.value)
            if not kind and self._value(node.func.value) is _UNKNOWN and not _is_super(node.func):
                self._code.called.add(node.func.attr)
            for keyword in node.keywords:
                if keyword.arg == "trace" and node.func.attr in ("evaluate", "complete"):
                    self._code.judging = self._function.__qualname__
                if f"{node.func.attr}({keyword.arg})" in MISSING.get(kind, ()):
                    self._refuse(f"{kind}.{node.func.attr}({keyword.arg}=...)")
        target = self._target(node.func)
        if inspect.isfunction(target):
            names = [n for n in inspect.signature(target).parameters if n not in ("self", "cls")]
            given = dict(zip(names, node.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            kinds = {name: kind for name, value in given.items() if (kind := self._kind(value))}
            self._follow(node.func, kinds)

    def _target(self, node: ast.AST) -> Any:
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name) if self._owner:
                member = authored_members(self._owner).get(name)
                return member.fget if isinstance(member, property) else member
        value = self._value(node)
        return value.__func__ if isinstance(value, classmethod | staticmethod) else value

    def _follow(self, node: ast.AST, kinds: Kinds) -> None:
        target = self._target(node)
        if base_name(
            target if isinstance(target, type) else type(target), "verifiers.v1", ("Judge",)
        ):
            self._code.names_a_judge = True
        if isinstance(target, type):
            # A toolset is only named to be served. Other classes of theirs may just supply data.
            if base_name(target, "vf_engine", AUTHORED) or base_name(
                target, "verifiers.v1", ("Toolset",)
            ):
                self._code.read_class(target)
        elif inspect.isfunction(target):
            is_method = self._value(node) is _UNKNOWN
            if is_method:
                kinds = {**kinds, "self": self._kinds.get("self", "")}
                self._code.read_function(target, kinds, self._owner, self._config)
            # Another module's function matters only if it is handed one of our objects.
            elif kinds or target.__module__ == self._function.__module__:
                self._code.read_function(target, kinds)
