"""Calls the functions of python/native, whose call.h has the convention. They free the GIL."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

from . import _installation
from ._errors import InputError

Answer = Callable[..., Sequence[bytes]]

_Callback = ctypes.CFUNCTYPE(c_bool, c_void_p)
_ERRORS = (InputError, MemoryError, RuntimeError)


@cache
def _library() -> ctypes.CDLL:
    library = _installation.load("libanalysis.so")
    signatures: tuple[tuple[Any, ...], ...] = (
        (library.gapscope_new_value, c_void_p),
        (library.gapscope_delete_value, None, c_void_p),
        (library.gapscope_text_count, c_size_t, c_void_p),
        (library.gapscope_text_size, c_size_t, c_void_p, c_size_t),
        (library.gapscope_text, c_void_p, c_void_p, c_size_t),
        (library.gapscope_clear_texts, None, c_void_p),
        (library.gapscope_add_text, None, c_void_p, c_char_p, c_size_t),
        (library.gapscope_call, c_int, c_char_p, c_void_p, c_void_p, c_size_t, _Callback),
    )
    for function, result, *parameters in signatures:
        function.restype, function.argtypes = result, parameters
    return library


class Value:
    """A result: texts, or a trace, a report or a comparison that stays in the library."""

    def __init__(self, address: int, *, is_owned: bool = True) -> None:
        self._as_parameter_ = c_void_p(address)
        if is_owned:
            weakref.finalize(self, _library().gapscope_delete_value, address).atexit = False

    def buffers(self) -> list[ctypes.Array[ctypes.c_char]]:
        """The texts in place. Each keeps this value alive."""
        library, buffers = _library(), []
        for index in range(library.gapscope_text_count(self)):
            characters = ctypes.c_char * library.gapscope_text_size(self, index)
            buffers.append(characters.from_address(library.gapscope_text(self, index)))
            vars(buffers[-1])["owner"] = self
        return buffers

    def texts(self) -> list[bytes]:
        return [buffer.raw for buffer in self.buffers()]

    def text(self) -> str:
        return self.texts()[0].decode(errors="replace")

    def set_texts(self, texts: Sequence[bytes]) -> None:
        _library().gapscope_clear_texts(self)
        for text in texts:
            _library().gapscope_add_text(self, text, len(text))


def call(name: str, *arguments: Value | bytes | str | bool, answer: Answer | None = None) -> Value:
    """`answer` is called with the texts of each question that the function asks."""
    raised: list[BaseException] = []

    def callback(address: int) -> bool:
        try:
            question = Value(address, is_owned=False)
            question.set_texts(answer(*question.texts()) if answer else ())
        except BaseException as error:  # ctypes would only print it
            raised.append(error)
        return not raised

    objects = [each._as_parameter_ for each in arguments if isinstance(each, Value)]
    value = Value(_library().gapscope_new_value())
    value.set_texts([_as_bytes(each) for each in arguments if not isinstance(each, Value)])
    addresses = (c_void_p * len(objects))(*objects)
    outcome = _library().gapscope_call(
        name.encode(), value, addresses, len(objects), _Callback(callback)
    )
    if raised:
        raise raised.pop()
    if outcome != 0:
        raise _ERRORS[outcome - 1](value.text())
    return value


def _as_bytes(argument: bytes | str | bool) -> bytes:
    if isinstance(argument, bool):
        return b"1" * argument
    return argument.encode() if isinstance(argument, str) else argument
