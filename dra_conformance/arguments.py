"""Holds calls of the public API to their annotations. A check's author need not run a type checker.

Python lets any name through `**options: Unpack[...]`, and a check whose keyword was ignored passes without testing
what it says. A value of the wrong type fails far from the call, where it looks like the harness's fault.
"""

import functools
import inspect
import re
import reprlib
from collections.abc import Callable, Collection, Mapping
from types import SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, Union, Unpack, get_args, get_origin, get_type_hints

C = TypeVar("C", bound=type)

_STANDARD_MODULE = re.compile(r"\b(typing|collections\.abc|decimal)\.")


def checks_arguments(cls: C) -> C:
    """Each public method that the class defines raises TypeError for an unknown keyword or a wrong type."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, _checked(member))
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    # On first use, since an annotation may name the class that is being defined.
    expected = functools.cache(lambda: _Expected(inspect.unwrap(method)))

    @functools.wraps(method)
    def checked(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if (len(args) > 1 or keywords) and (mistake := expected().mistake_in(args, keywords)):
            raise TypeError(f"{method.__qualname__}() {mistake}")
        return method(*args, **keywords)

    return checked


class _Expected:
    def __init__(self, method: Callable[..., Any]) -> None:
        # Without the result's type, which may be imported only for the type checker.
        written = {name: hint for name, hint in method.__annotations__.items() if name != "return"}
        self._hints = get_type_hints(SimpleNamespace(__annotations__=written), method.__globals__)
        spec = inspect.getfullargspec(method)
        self._positional, self._rest = spec.args, spec.varargs
        self._keywords = [*spec.args[1:], *spec.kwonlyargs]
        self._takes_any_keyword = False
        if spec.varkw and get_origin(more := self._hints.pop(spec.varkw)) is Unpack:
            options = get_type_hints(get_args(more)[0])
            self._keywords += options
            self._hints |= options
        elif spec.varkw:
            self._takes_any_keyword = True

    def mistake_in(self, args: tuple[object, ...], keywords: Mapping[str, object]) -> str | None:
        """Python itself reports too few arguments, or too many."""
        unknown = [name for name in keywords if name not in self._keywords]
        if unknown and not self._takes_any_keyword:
            known = ", ".join(self._keywords) or "none"
            return f"got an unexpected keyword argument {unknown[0]!r}. It takes: {known}."
        rest = [(self._rest, value) for value in args[len(self._positional) :]] if self._rest else []
        for name, value in [*zip(self._positional, args, strict=False), *rest, *keywords.items()]:
            if not _fits(value, hint := self._hints.get(name, Any)):
                return f"needs {name} to be {_in_words(hint)}, and got {reprlib.repr(value)} ({type(value).__name__})."
        return None


def _fits(value: object, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    kind = origin or hint
    if hint is Any or not isinstance(kind, type):
        return True
    if not isinstance(value, (int, float) if kind is float else kind):
        return False
    if parts and isinstance(value, Mapping) and issubclass(kind, Mapping):
        return all(_fits(key, parts[0]) and _fits(item, parts[1]) for key, item in value.items())
    if len(parts) == 1 and isinstance(value, Collection):
        # A string is a sequence of strings, but never the one that was meant.
        return not isinstance(value, str) and all(_fits(item, parts[0]) for item in value)
    return True


def _in_words(hint: Any) -> str:
    return _STANDARD_MODULE.sub("", inspect.formatannotation(hint))
