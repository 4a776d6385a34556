"""Loads libshellgraph.so next to petsc4py's PETSc, and calls it."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import TYPE_CHECKING, Any

import petsc4py.lib

if TYPE_CHECKING:
    from petsc4py import PETSc

_NAME = "libshellgraph.so"
_ERROR_IN_LIBRARY = 76
_FROM_CALLBACK = "_shellgraph_from_callback"


def _load_petsc4py() -> ctypes.CDLL:
    """Load petsc4py's extension without importing it, which would initialize PETSc before petsc4py.init() can."""
    if module := sys.modules.get("petsc4py.PETSc"):
        return ctypes.CDLL(module.__file__)
    folder = Path(*petsc4py.lib.getPathArchPETSc())
    for suffix in EXTENSION_SUFFIXES:
        if (path := folder / f"PETSc{suffix}").exists():
            return ctypes.CDLL(str(path))
    raise ImportError(f"There is no petsc4py extension module in {folder}")


def _address(library: ctypes.CDLL, symbol: str) -> int | None:
    return ctypes.cast(library[symbol], ctypes.c_void_p).value


def plugin_path() -> str:
    places = (Path(__file__).with_name("native") / "lib" / _NAME, Path(sys.prefix, "lib", _NAME))
    return os.environ.get("SHELLGRAPH_LIB") or next((str(place) for place in places if place.exists()), _NAME)


def _load_plugin(petsc: ctypes.CDLL) -> ctypes.PyDLL:
    path = plugin_path()
    try:
        # PyDLL keeps the interpreter lock, as petsc4py does, and passes on exceptions from Python callbacks.
        plugin = ctypes.PyDLL(path)
    except OSError as error:
        raise ImportError(f"Cannot load {path}; set SHELLGRAPH_LIB to the library's path. {error}") from error
    if _address(plugin, "PetscInitialize") != _address(petsc, "PetscInitialize"):
        raise ImportError(f"{path} was built for another PETSc than petsc4py's; rebuild it")
    return plugin


_petsc = _load_petsc4py()
_plugin = _load_plugin(_petsc)


@cache
def _petsc4py_function(name: str, result: type, argument: type) -> Callable[[object], Any]:
    """A function of petsc4py's C interface."""
    from petsc4py import PETSc

    capsule = vars(PETSc)["__pyx_capi__"][name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    content_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.PYFUNCTYPE(result, argument)(content_of(capsule, name_of(capsule)))


def call(function: str, *arguments: object) -> None:
    """Call a function of the plugin or of PETSc. An error code becomes a PETSc.Error with PETSc's messages."""
    import_module("petsc4py.PETSc")  # Initializes PETSc if the program has not.
    raise_error = _petsc4py_function("PyPetscError_Set", ctypes.c_int, ctypes.c_int)
    try:
        code = _plugin[function](*arguments)
    except Exception as cause:
        if not vars(cause).pop(_FROM_CALLBACK, False):
            raise
        try:
            raise_error(_ERROR_IN_LIBRARY)
        except RuntimeError as error:
            raise error from cause
    else:
        if code:
            raise_error(code)


def register() -> None:
    """Register now if PETSc is running. Otherwise the library has already asked PetscInitialize() to do it."""
    if ctypes.c_bool.in_dll(_petsc, "PetscInitializeCalled"):
        call("ShellGraphInitializePackage")


def scalar(value: complex) -> object:
    """A PetscScalar to pass by value. A complex number travels as a struct of its two parts does."""
    import numpy as np
    from petsc4py import PETSc

    real = np.ctypeslib.as_ctypes_type(np.dtype(PETSc.RealType))
    number = complex(value)
    if np.dtype(PETSc.ScalarType).kind == "c":
        parts = type("Complex", (ctypes.Structure,), {"_fields_": [("real", real), ("imag", real)]})
        return parts(number.real, number.imag)
    if number.imag:
        raise TypeError(f"This PETSc's scalars are real, and {value} is not")
    return real(number.real)


def text(string: str) -> bytes:
    if "\0" in string:
        raise ValueError("The text has a null character")
    return string.encode()


def kind_of(subject: object, *kinds: str) -> str:
    """The first of these classes of petsc4py that the object belongs to."""
    from petsc4py import PETSc

    for kind in kinds:
        if isinstance(subject, getattr(PETSc, kind)):
            return kind
    raise TypeError(f"Expected {' or '.join(f'a PETSc.{kind}' for kind in kinds)}, not {type(subject).__name__}")


def handle(subject: PETSc.Object, kind: str = "Mat") -> ctypes.c_void_p:
    kind_of(subject, kind)
    return ctypes.c_void_p(subject.handle)


def report_error(subject: int, error: BaseException) -> None:
    """Start PETSc's traceback for an exception in a callback."""
    initial = 0
    message = f"{type(error).__name__}: {error}".encode(errors="replace")
    comm = ctypes.c_void_p()  # Holds any MPI's handle.
    _plugin["PetscObjectGetComm"](ctypes.c_void_p(subject), ctypes.byref(comm))
    _plugin["PetscError"](comm, 0, b"callback", b"Python", _ERROR_IN_LIBRARY, initial, b"%s", message)
    vars(error)[_FROM_CALLBACK] = True


def wrap(kind: str, pointer: int | None) -> Any:
    """A petsc4py Mat, Vec or PC with a new reference to the object."""
    return _petsc4py_function(f"PyPetsc{kind}_New", ctypes.py_object, ctypes.c_void_p)(pointer)


def take_matrix(pointer: ctypes.c_void_p) -> PETSc.Mat:
    """Move a reference to a Mat into a petsc4py object."""
    try:
        matrix: PETSc.Mat = wrap("Mat", pointer.value)
    finally:
        call("MatDestroy", ctypes.byref(pointer))
    return matrix
