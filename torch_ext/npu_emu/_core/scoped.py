"""Context managers that also decorate functions, generators and coroutines."""

import inspect
import types
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from functools import wraps
from threading import get_ident
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Context = AbstractContextManager[None]


@types.coroutine
def _stepwise(steps: Any, context: _Context) -> Generator[Any, Any, Any]:
    """Drive a generator or a coroutine, inside the context only while it runs."""
    resume, value = steps.send, None
    while True:
        try:
            with context:
                item = resume(value)
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = steps.send, (yield item)
        except BaseException as error:
            resume, value = steps.throw, error


class Scoped:
    """``start`` makes a context for each use. A context may be entered many times."""

    def __init__(self, start: Callable[[], _Context]) -> None:
        self._start = start
        self._entered: defaultdict[int, list[_Context]] = defaultdict(list)  # by thread

    def __enter__(self) -> None:
        context = self._start()
        context.__enter__()
        self._entered[get_ident()].append(context)

    def __exit__(self, *error: Any) -> None:
        self._entered[get_ident()].pop().__exit__(*error)

    def __call__(self, function: _Function) -> _Function:
        if inspect.isclass(function):
            raise TypeError(f"{function.__name__} is a class: decorate its methods")
        if isinstance(function, staticmethod | classmethod):
            return cast(_Function, type(function)(self(function.__func__)))

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._start():
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from _stepwise(function(*args, **kwargs), self._start()))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _stepwise(function(*args, **kwargs), self._start())

        async def async_generator(*args: Any, **kwargs: Any) -> Any:
            items, context = function(*args, **kwargs), self._start()
            step = items.asend(None)
            while True:
                try:
                    item = await _stepwise(step, context)
                except StopAsyncIteration:
                    return
                try:
                    step = items.asend((yield item))
                except BaseException as error:
                    step = items.athrow(error)

        kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
            (inspect.isgeneratorfunction, generator),
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isasyncgenfunction, async_generator),
        ]
        wrapper = next((wrapper for fits, wrapper in kinds if fits(function)), plain)
        return cast(_Function, wraps(function)(wrapper))
