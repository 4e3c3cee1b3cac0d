"""Telling whether a user's rule has changed, and sending it to where its file is missing."""

import hashlib
import inspect
import pickle
import sys
import sysconfig
import types
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = tuple({Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")})
_NOT_BEHAVIOUR = {
    "__doc__",
    "__dict__",
    "__weakref__",
    "_abc_impl",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__slotnames__",
    "__annotations__",
    "__firstlineno__",
}


@cache
def package_hash() -> str:
    """A hash of this package's own code."""
    sources = [
        path.read_text(encoding="utf-8")
        for path in sorted(_PACKAGE.rglob("*.py"), key=lambda p: p.parts)
    ]
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:16]


class Packed:
    """An object with all of the user's own code that it reaches.

    Attributes:
        digest: A hash of that code and of the values it reads, the same in every process.
        payload: A pickle that holds that code by value.
    """

    def __init__(self, value: Any) -> None:
        self._hash, self._modules = hashlib.sha256(), set[types.ModuleType]()
        self._visited: dict[int, Any] = {}
        self._own = {
            base.__module__
            for base in type(value).__mro__
            if base.__module__.partition(".")[0] not in {*sys.stdlib_module_names, "wardrop_env"}
        }
        self._visit(value)
        self.digest = self._hash.hexdigest()
        fresh = [
            m
            for m in self._modules
            if m.__name__ not in cloudpickle.list_registry_pickle_by_value()
        ]
        for module in fresh:
            cloudpickle.register_pickle_by_value(module)
        try:
            self.payload = cloudpickle.dumps(value)
        except (pickle.PicklingError, TypeError) as error:
            raise ValueError(
                f"{type(value).__name__} cannot be sent to a worker: {error}"
            ) from error
        finally:
            for module in fresh:
                cloudpickle.unregister_pickle_by_value(module)

    def _is_users(self, name: str | None) -> bool:
        module = sys.modules.get(name or "")
        file = getattr(module, "__file__", None)
        if module is None or name == "__main__":
            return name is not None
        installed = not file or any(
            Path(file).is_relative_to(root) for root in (*_INSTALLED, _PACKAGE)
        )
        if name in self._own or not (installed or "site-packages" in str(file)):
            self._modules.add(module)
            return True
        return False

    def _note(self, *parts: Any) -> None:
        self._hash.update(repr(parts).encode())

    def _visit(self, value: Any) -> None:
        if isinstance(value, str | bytes | int | float | complex | None):
            return self._note(value)
        if id(value) in self._visited:
            return self._note("again")
        self._visited[id(value)] = value  # held, so that its id is not used again
        self._note(type(value).__name__)
        for part in self._parts(value):
            self._visit(part)
        return self._note("end")

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, dict):
            return [part for item in value.items() for part in item]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_names, *value.co_consts]
        if isinstance(value, types.ModuleType):
            own = self._is_users(value.__name__)
            return [
                value.__name__,
                *(v for k, v in vars(value).items() if own and not k.startswith("__")),
            ]
        if isinstance(value, staticmethod | classmethod | types.MethodType):
            return [value.__func__, getattr(value, "__self__", None)]
        if isinstance(value, property):
            return [value.fget]
        if inspect.isclass(value) or inspect.isfunction(value):
            if not self._is_users(value.__module__):
                return [value.__module__, value.__qualname__]
            if inspect.isclass(value):
                return [
                    value.__bases__,
                    {
                        k: v
                        for k, v in vars(value).items()
                        if k not in _NOT_BEHAVIOUR and k != "__repr__"
                    },
                ]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            names = [n for n in _names(value.__code__) if n in value.__globals__]
            return [
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                *closure,
                *(value.__globals__[n] for n in names),
            ]
        if hasattr(value, "py_func"):  # compiled by numba
            return [value.py_func]
        try:  # anything else: the parts that a pickle would be made of
            reduced = value.__reduce_ex__(4)
        except TypeError:
            return [repr(value)]
        return (
            [reduced]
            if isinstance(reduced, str)
            else [list(p) if hasattr(p, "__next__") else p for p in reduced]
        )


def _names(code: types.CodeType) -> list[str]:
    inner = [c for c in code.co_consts if isinstance(c, types.CodeType)]
    return [*code.co_names, *(name for c in inner for name in _names(c))]
