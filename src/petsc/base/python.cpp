#include "petsc/base/python.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "petsc/base/errors.hpp"

namespace shellgraph {
namespace {

// All of these are in Python's stable ABI.
template <class Type>
Type *from_python(const char *name) {
  return reinterpret_cast<Type *>(dlsym(RTLD_DEFAULT, name));
}

bool runs_under_python() {
  auto *const is_initialized = from_python<int()>("Py_IsInitialized");
  return is_initialized && is_initialized() != 0;
}

class InterpreterLock {
 public:
  InterpreterLock() = default;
  InterpreterLock(const InterpreterLock &) = delete;
  InterpreterLock &operator=(const InterpreterLock &) = delete;
  ~InterpreterLock() { from_python<void(int)>("PyGILState_Release")(state_); }

 private:
  int state_ = from_python<int()>("PyGILState_Ensure")();
};

bool is_interrupt_due = false;  // The interpreter's lock guards it.

void *keyboard_interrupt() { return *from_python<void *>("PyExc_KeyboardInterrupt"); }

// To add a line to a traceback, Cython runs code that belongs to no module. An exception raised there is lost.
bool is_in_a_modules_code() {
  void *globals = from_python<void *()>("PyEval_GetGlobals")();
  return globals && from_python<void *(void *, const char *)>("PyDict_GetItemString")(globals, "__name__");
}

// Raises KeyboardInterrupt once the program's own Python code runs again. Sending the signal again would not do:
// petsc4py's error handler would receive it first, and turn it into a PETSc.Error.
void interrupt_later() {
  int (*const interrupt)(void *) = [](void * /*unused*/) {
    if (!is_in_a_modules_code()) {
      interrupt_later();
      return 0;
    }
    is_interrupt_due = false;
    from_python<void(void *)>("PyErr_SetNone")(keyboard_interrupt());
    return -1;
  };
  is_interrupt_due = from_python<int(int (*)(void *), void *)>("Py_AddPendingCall")(interrupt, nullptr) == 0;
}

void repeat_pending_interrupt() {
  if (!is_interrupt_due && from_python<int(void *)>("PyErr_ExceptionMatches")(keyboard_interrupt()) != 0)
    interrupt_later();
}

constexpr std::size_t most_callables = 8;
std::array<void *, most_callables> python_callables;

template <std::size_t slot>
PetscErrorCode call_python(void *subject, void *x, void *y) {
  const InterpreterLock lock;
  const auto number = [](void *address) { return reinterpret_cast<std::intptr_t>(address); };
  void *result = from_python<void *(void *, const char *, ...)>("PyObject_CallFunction")(
      python_callables[slot], "nnn", number(subject), number(x), number(y));
  if (!result) repeat_pending_interrupt();  // petsc4py wraps it in an error, which the program may well catch.
  from_python<void(void *)>("Py_DecRef")(result);
  return result ? PETSC_SUCCESS : PETSC_ERR_LIB;
}

template <std::size_t... slots>
PythonCallback *callback_in_slot(std::size_t slot, std::index_sequence<slots...> /*all*/) {
  return std::array{call_python<slots>...}[slot];
}

}  // namespace

PythonCallback *callback_for(void *callable) {
  require(runs_under_python(), Error::Kind::state, "Python is not running");
  auto *const place = std::find(python_callables.begin(), python_callables.end(), nullptr);
  require(place != python_callables.end(), Error::Kind::state, "There are too many Python callbacks");
  *place = callable;
  return callback_in_slot(static_cast<std::size_t>(place - python_callables.begin()),
                          std::make_index_sequence<most_callables>());
}

void drop_python_exception() {
  if (!runs_under_python()) return;
  const InterpreterLock lock;
  repeat_pending_interrupt();
  from_python<void()>("PyErr_Clear")();
}

}  // namespace shellgraph
