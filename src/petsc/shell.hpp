// The captured shell: a MATSHELL whose operations run routed to the object's stream.
#pragma once

#include <petsc/private/matimpl.h>
#include <petscshellgraph.h>

#include "petsc/user_callback.hpp"

namespace shellgraph {

class LocalOperation;

struct Shell {
  static constexpr const char *key = "shellgraph shell";

  CallbackStream stream;
  bool is_static = false;
  std::uint64_t edits = 0;
  _MatOps stock{};
  PetscErrorCode (*set_operation)(Mat, MatOperation, void (*)()) = nullptr;
  PetscErrorCode (*set_context)(Mat, void *) = nullptr;
  UserCallback multiply, transpose;
  std::shared_ptr<LocalOperation> local;
};

bool is_shell(Mat A);
// A must be a shell. Doing it again is harmless.
void enable_shell(Mat A);
void forget_shell(Mat A);
bool is_captured_shell(Mat A);
// Throws unless A is a captured shell.
Shell &shell_of(Mat A);

using MultiplyFunction = PetscErrorCode(Mat, Vec, Vec);
void set_shell_multiply(Mat A, MultiplyFunction *multiply);
bool has_shell_multiply(Mat A, MultiplyFunction *multiply);

// What PETSc applies around the shell's multiply: left (scale A + shift) right, and perhaps more.
struct Scalings {
  PetscScalar scale = 1, shift = 0;
  Vec left = nullptr, right = nullptr;
  bool has_more = false;  // An added matrix or diagonal, or zeroed rows.

  bool is_trivial() const { return scale == PetscScalar(1) && shift == PetscScalar(0) && !left && !right && !has_more; }
};
Scalings scalings_of(Mat A);

CallbackSource callback_source(Mat A, bool transposed);
OperatorPtr record_shell(Reading &reading, Mat A, bool transposed);
void set_up_shell(Mat A);
std::string describe_capture(Mat A);

// The shell's stream if the application is capturing it, else null.
StreamView callers_capture_of(Mat A);

}  // namespace shellgraph
