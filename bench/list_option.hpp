#pragma once

#include <petscsys.h>

#include <sstream>
#include <string>
#include <vector>

// The items of an option whose value is a list with commas.
inline std::vector<std::string> list_option(const char *name, const char *fallback) {
  char text[4096] = "";
  PetscBool is_set = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_WORLD, PetscOptionsGetString(nullptr, nullptr, name, text, sizeof(text), &is_set));
  std::istringstream items(is_set ? text : fallback);
  std::vector<std::string> list;
  for (std::string item; std::getline(items, item, ',');) list.push_back(item);
  return list;
}

inline PetscErrorCode read_edge(const std::string &text, PetscInt &length) {
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsStringToInt(text.c_str(), &length));
  PetscCheck(length > 0 && length <= 640, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "A size must be from 1 to 640");
  PetscFunctionReturn(PETSC_SUCCESS);
}
