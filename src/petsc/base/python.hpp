// Python's exceptions, for a program that runs under Python. The library is not linked to it.
#pragma once

#include <petscsys.h>

namespace shellgraph {

using PythonCallback = PetscErrorCode(void *, void *, void *);

// A C function that gives a Python callable its three arguments as integers. If that raises an exception, the function
// fails and leaves it pending, so that petsc4py makes it the cause of its error. ctypes cannot do that.
PythonCallback *callback_for(void *callable);

// For a failed callback that will be called again. Ctrl-C is not lost, but strikes in the next Python code.
void drop_python_exception();

}  // namespace shellgraph
