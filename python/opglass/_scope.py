"""The parts of opglass.scope() that are off its fast path. opglass._core calls them."""

from __future__ import annotations

import dis
import functools
import inspect
import json
import numbers
from collections.abc import AsyncIterator, Callable, Generator
from types import CodeType, FrameType
from typing import Any

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# These enter a scope for their caller.
_GO_BETWEENS = ("__enter__", "enter_context")


def can_suspend(frame: FrameType) -> bool | None:
    """Whether the block that `frame` is entering can await or yield; None if none in it can."""
    code, caller = frame.f_code, frame.f_back
    if code.co_name in _GO_BETWEENS:
        return bool(caller and can_suspend(caller))
    if not code.co_flags & _RESUMABLE:
        return None
    if code.co_flags & inspect.CO_GENERATOR and caller and caller.f_code.co_name == "__enter__":
        return can_suspend(caller)  # under @contextmanager, the yield is the caller's block
    return _block_yields(code, frame.f_lasti)


@functools.lru_cache(maxsize=1024)
def _block_yields(code: CodeType, entry: int) -> bool:
    """Whether a yield or await lies under the handler of the `with` that starts at `entry`."""
    bytecode = dis.Bytecode(code)
    table = getattr(bytecode, "exception_entries", ())  # since Python 3.11
    operations = {instruction.offset: instruction.opname for instruction in bytecode}

    def handlers_over(offset: int) -> list[int]:
        found: list[int] = []
        while row := next((row for row in table if row.start <= offset < row.end), None):
            if row.target in found:
                break
            found.append(offset := row.target)
        return found

    inside = handlers_over(min(offset for offset in operations if offset > entry))
    if not inside or inside[0] in handlers_over(entry):
        return True  # not a `with`, so nothing is known
    yields = (offset for offset, name in operations.items() if name == "YIELD_VALUE")
    return any(inside[0] in handlers_over(offset) for offset in yields)


def decorate(
    function: Callable[..., Any], name: str, args: dict[str, object] | None
) -> Callable[..., Any]:
    """Wraps a function so that the scope lasts until its work is done, not until it is set up."""
    from ._core import scope

    new_scope = functools.partial(scope, name, **args or {})

    def plain(*values: Any, **keywords: Any) -> Any:
        with new_scope():
            return function(*values, **keywords)

    async def coroutine(*values: Any, **keywords: Any) -> Any:
        with new_scope():
            return await function(*values, **keywords)

    def generator(*values: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with new_scope():
            return (yield from function(*values, **keywords))

    async def async_generator(*values: Any, **keywords: Any) -> AsyncIterator[Any]:
        inner = function(*values, **keywords)
        resume, sent = inner.asend, None
        with new_scope():
            while True:
                try:
                    item = await resume(sent)
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = inner.asend, (yield item)
                except BaseException as thrown:
                    resume, sent = inner.athrow, thrown

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return functools.wraps(function)(wrapper)


def to_json(value: object) -> str:
    """An argument as JSON. Never raises: the program would have run well without a recording."""
    try:
        return json.dumps(value, default=_simplify, allow_nan=False)
    except Exception:
        return json.dumps(f"<{type(value).__name__}>")


def _simplify(value: object) -> object:
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else str(value)
