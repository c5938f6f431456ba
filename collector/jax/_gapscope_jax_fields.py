"""Describes a call's arguments part by part, with no `__repr__`, `__hash__` or `__eq__` of the
program's. The descriptions stay in memory; only a part that changed is ever recorded."""

import enum
import inspect
import re
import sys
import weakref
from collections.abc import Iterator, Sequence
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple

import _gapscope_host as host

JAXPR = "a jaxpr"

_MOST_DEPTH = 5
_MOST_PARTS = 64
_MOST_PLAIN_ITEMS = 16
_SCALARS = (type(None), bool, int, float, complex)
# Modules whose classes print nothing of the program's.
_PRINTABLE = re.compile(r"jax\.sharding|jax\._src\.(mesh|layout|partition_spec|\w*sharding\w*)")
_PRINTABLE_NAMES = ("Device", "NamedSharding", "SingleDeviceSharding", "PartitionSpec", "P")


class Identity:
    """Equal for the same object, which it does not keep alive."""

    def __init__(self, value: object) -> None:
        # A bound method is made anew at each access, but equals the last.
        parts = (value.__self__, value.__func__) if type(value) is MethodType else (value,)
        self._ids = [id(part) for part in parts]
        self._references = [weakref.ref(part) for part in parts if type(part).__weakrefoffset__]

    def _is_alive(self) -> bool:
        return all(reference() is not None for reference in self._references)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Identity) and self._ids == other._ids and other._is_alive()
        return is_alike and self._is_alive()


class Field(NamedTuple):
    text: str
    # Tells apart values that read alike.
    key: object = None
    is_function: bool = False
    # Its change explains a compile only if nothing else does.
    is_hint: bool = False


# What a field describes, as "argument x", and which aspect of it.
Topic = tuple[str, str]
Fields = dict[Topic, Field]


def _is_string(value: object) -> bool:
    numpy = sys.modules["numpy"]
    return type(value) in (str, bytes, numpy.str_, numpy.bytes_)


def _plain_text(value: Any) -> str | None:
    kind, numpy = type(value), sys.modules["numpy"]
    if kind in _SCALARS:
        return repr(value)
    if _is_string(value):
        return host.quoted(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value._name_}"
    if issubclass(kind, type):
        return str(value.__name__)
    if issubclass(kind, numpy.dtype) or (
        issubclass(kind, numpy.generic) and kind.__module__ == "numpy"
    ):
        return str(value)
    is_short_tuple = kind is tuple and len(value) <= _MOST_PLAIN_ITEMS
    if is_short_tuple and all(type(item) in _SCALARS for item in value):
        return repr(value)
    module = str(kind.__module__)
    is_jaxs = module.startswith(("jax.", "jaxlib."))
    if _PRINTABLE.fullmatch(module) or (is_jaxs and kind.__name__ in _PRINTABLE_NAMES):
        return str(value)
    return None


def _key_text(key: object) -> str:
    """A key is a name, as "layers/0/w" is."""
    return repr(key) if type(key) is str else _plain_text(key) or f"<{type(key).__name__}>"


def _attributes(value: object) -> dict[str, Any]:
    """Those that may decide equality."""
    declared = inspect.getattr_static(type(value), "__dataclass_fields__", None)
    if type(declared) is dict:
        names = [name for name, field in declared.items() if field.compare]
    else:
        slots = (item for base in type(value).__mro__ for item in vars(base).items())
        names = [name for name, slot in slots if type(slot) is MemberDescriptorType]
        if type(value).__dictoffset__:
            names += object.__getattribute__(value, "__dict__")
        names = [name for name in names if "hash" not in name and not name.startswith("__")]
    found = {name: inspect.getattr_static(value, name, None) for name in names}
    for name, slot in found.items():
        if type(slot) is MemberDescriptorType:
            try:
                found[name] = slot.__get__(value)
            except AttributeError:  # it was never set
                found[name] = None
    return found


def _parts(value: Any) -> dict[str, Any]:
    """By the text that selects each."""
    kind = type(value)
    if issubclass(kind, dict):
        return {f"[{_key_text(key)}]": item for key, item in dict.items(value)}
    if issubclass(kind, tuple) or kind is list:
        items = list(tuple.__iter__(value)) if issubclass(kind, tuple) else value
        names = inspect.getattr_static(kind, "_fields", ())
        return {f".{names[i]}" if i < len(names) else f"[{i}]": x for i, x in enumerate(items)}
    return {f".{name}": item for name, item in _attributes(value).items()}


def static_fields(subject: str, value: Any, depth: int = 0) -> Iterator[tuple[Topic, Field]]:
    kind, topic = type(value), (subject, "part" if depth else "value")
    if _is_string(value):
        yield topic, Field(host.quoted(value), hash(value))
    elif (text := _plain_text(value)) is not None:
        is_known_by_identity = text == "nan" or issubclass(kind, type)
        yield topic, Field(text, Identity(value) if is_known_by_identity else kind.__name__)
    elif kind in (FunctionType, MethodType, BuiltinFunctionType):
        name = getattr(value.__func__ if kind is MethodType else value, "__name__", "a function")
        yield topic, Field(name, Identity(value), is_function=True)
    elif kind.__name__ in (
        "Jaxpr",
        "ClosedJaxpr",
    ):  # an eager scan or cond makes one for each shape
        yield topic, Field(JAXPR, Identity(value), is_function=True, is_hint=True)
    elif inspect.getattr_static(kind, "__eq__") is object.__eq__:
        yield topic, Field(f"a {kind.__name__} object", Identity(value))
    else:
        parts = _parts(value)
        is_container = issubclass(kind, (tuple, list, dict))
        yield (
            topic,
            Field(f"a {kind.__name__} " + (f"of {len(parts)}" if is_container else "object")),
        )
        if kind not in (tuple, list):
            yield (subject, "identity"), Field("", Identity(value), is_hint=True)
        for selector, part in list(parts.items())[: _MOST_PARTS if depth < _MOST_DEPTH else 0]:
            yield from static_fields(subject + selector, part, depth + 1)


def _leaf_fields(leaf: Any) -> Iterator[tuple[str, Field]]:
    jax = sys.modules["jax"]
    abstract = jax.typeof(leaf) if hasattr(jax, "typeof") else jax.core.get_aval(leaf)
    dtype = re.sub(r"^(b?f|u|i|c)(?:loat|int|nt|omplex)(?=\d)", r"\1", str(abstract.dtype))
    yield "type", Field(f"{dtype}[{','.join(map(str, abstract.shape))}]")
    yield "weakness", Field("weakly typed" if abstract.weak_type else "strongly typed")
    if isinstance(leaf, jax.core.Tracer):
        return
    committed = getattr(leaf, "_committed", False)
    yield "commitment", Field("committed to a device" if committed else "uncommitted")
    if committed:
        yield "sharding", Field(str(leaf.sharding))


def _path_text(path: Sequence[Any]) -> str:
    tree_util, text = sys.modules["jax"].tree_util, ""
    for step in path:
        if type(step) in (tree_util.DictKey, tree_util.FlattenedIndexKey):
            text += f"[{_key_text(step.key)}]"
        elif type(step) in (tree_util.GetAttrKey, tree_util.SequenceKey):
            text += str(step)
        else:
            text += f"[{_key_text(step)}]"
    return text


def argument_fields(subject: str, value: object) -> Fields:
    leaves, structure = sys.modules["jax"].tree_util.tree_flatten_with_path(value)
    fields: Fields = {}
    # What `outline` refers to lives until the next collection, so that must not be the arrays.
    paths = [path for path, _ in leaves]

    def outline(tree: Any, first_leaf: int, depth: int, fallback_name: str) -> str:
        """Printing the tree would print the static data of its nodes."""
        if (node := tree.node_data()) is None:
            return "*"
        kind, static = node
        path = paths[first_leaf] if tree.num_leaves else None
        name = fallback_name if path is None else subject + _path_text(path[:depth])
        items = []
        for position, child in enumerate(tree.children()):
            items.append(outline(child, first_leaf, depth + 1, f"{name}[{position}]"))
            first_leaf += child.num_leaves
        if kind is dict:
            pairs = (f"{_key_text(key)}: {item}" for key, item in zip(static, items, strict=False))
            return "{" + ", ".join(pairs) + "}"
        listed = ", ".join(items)
        if kind in (type(None), list, tuple):
            return f"[{listed}]" if kind is list else f"({listed})" if kind is tuple else "None"
        fields.update(static_fields(f"{name} (static data)", static, depth=1))
        return f"{kind.__name__}({listed})"

    fields[subject, "structure"] = Field(outline(structure, 0, 0, subject))
    for path, leaf in leaves:
        name = subject + _path_text(path)
        fields.update(((name, aspect), field) for aspect, field in _leaf_fields(leaf))
    return fields
