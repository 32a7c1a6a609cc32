"""What each function in an env's source does with the env's globals.

Everything goes by its bare name, across all the env's files. A class's own variable is a global
too, named as `Class.variable`.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_CHANGE_IN_PLACE = {
    *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put"),
    *("put_nowait", "pop", "popleft", "popitem", "remove", "discard", "clear"),
}


@dataclass(eq=False)
class Function:
    name: str
    decorators: set[str]
    is_method: bool
    mentions: set[str] = field(default_factory=set)
    """Every name and attribute in it, and so whatever it may call."""
    reads: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    """In place, or from their old value."""
    assigns: set[str] = field(default_factory=set)
    calls: list[list[str]] = field(default_factory=list)
    """Each as its dotted names, such as `["trace", "model_dump"]`."""


def functions_in(modules: dict[str, ast.Module]) -> list[Function]:
    """`modules` are by the last part of their name."""
    names: set[str] = set()
    definitions: list[tuple[Definition, str]] = []
    for module in modules.values():
        for node, owner in _statements(module):
            if isinstance(node, Definition):
                definitions.append((node, owner))
                names.update(_declared_global(node))
            elif not owner or isinstance(node, ast.Assign) or _is_a_class_variable(node):
                stored = _stored_names(node)
                names.update(f"{owner}.{name}" if owner else name for name in stored)
    changing = _CHANGE_IN_PLACE | {node.name for node, _ in definitions if _changes_itself(node)}
    return [
        _Reader(node, owner, names, {*modules}, changing).function for node, owner in definitions
    ]


def _statements(scope: ast.AST, owner: str = "") -> Iterator[tuple[ast.stmt, str]]:
    """The definitions and assignments outside any function, each with its class."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Definition | ast.Assign | ast.AnnAssign):
            yield node, owner
        elif not isinstance(node, ast.expr):
            yield from _statements(node, node.name if isinstance(node, ast.ClassDef) else owner)


def _is_a_class_variable(node: ast.stmt) -> bool:
    """Any other annotation declares a field, which each instance has its own of."""
    return isinstance(node, ast.AnnAssign) and "ClassVar" in ast.unparse(node.annotation)


def _stored_names(scope: ast.AST) -> set[str]:
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _declared_global(function: Definition) -> set[str]:
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.Global))
    return {name for node in nodes for name in node.names}


def _dotted(node: ast.AST) -> list[str]:
    """`a.b[0].get(1).c` is a, b, get and c. Empty unless it begins with a name."""
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(value=value, attr=name):
            return (before := _dotted(value)) and [*before, name]
        case ast.Subscript(value=inner) | ast.Call(func=ast.Attribute() as inner):
            return _dotted(inner)
    return []


def _changed_by(node: ast.AST, changing: set[str]) -> ast.AST | None:
    """What it changes in place. `changing` are the names of the methods that do so."""
    match node:
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            return node
        case ast.AugAssign(target=target):
            return target
        case ast.Call(func=ast.Attribute(value=value, attr=method)) if method in changing:
            return value
    return None


def _changes_itself(method: Definition) -> bool:
    changed = (_changed_by(node, _CHANGE_IN_PLACE) for node in ast.walk(method))
    return any(_dotted(each)[:1] == ["self"] for each in changed if each)


class _Reader:
    def __init__(
        self, node: Definition, owner: str, names: set[str], modules: set[str], changing: set[str]
    ) -> None:
        self._owner, self._names, self._modules = owner, names, modules
        declared, nodes = _declared_global(node), [*ast.walk(node)]
        parameters = {each.arg for each in nodes if isinstance(each, ast.arg)}
        self._locals = (_stored_names(node) | parameters) - declared
        self._aliases: dict[str, str] = {}
        """Locals that hold part of a global."""
        decorators = (getattr(each, "func", each) for each in node.decorator_list)
        marks = {name for each in decorators for name in _dotted(each)[-1:]}
        self.function = function = Function(node.name, marks, is_method=bool(owner))
        function.assigns = _stored_names(node) & declared
        only_changed: set[ast.AST] = set()
        for each in nodes:
            if (changed := _changed_by(each, changing)) and (name := self._global(changed)):
                # `count += 1` on a local leaves alone the global that it was taken from.
                is_local = isinstance(each, ast.AugAssign) and ast.unparse(changed) in self._locals
                function.changes.update(() if is_local else [name])
            match each:
                case ast.Assign(targets=[ast.Name(id=local)], value=value) if local in self._locals:
                    if name := self._global(value):
                        self._aliases[local] = name
                case ast.Expr(value=ast.Call(func=method) as call) if _changed_by(call, changing):
                    only_changed.update(ast.walk(method))
                case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
                    only_changed.update(ast.walk(target))
                case ast.Call(func=called):
                    function.calls.append(_dotted(called))
                case ast.Name(id=word) | ast.Attribute(attr=word):
                    function.mentions.add(word)
                    if each not in only_changed and (name := self._global(each)):
                        function.reads.add(name)

    def _global(self, node: ast.AST) -> str | None:
        """The one that an expression is, or is part of."""
        first, *rest = _dotted(node) or [""]
        if first in ("self", "cls"):
            first = self._owner
        elif first in self._locals:
            return self._aliases.get(first)
        elif first in self._modules and first not in self._names and rest:
            first, *rest = rest
        candidates = first, ".".join([first, *rest[:1]])
        return next((name for name in candidates if name in self._names), None)
