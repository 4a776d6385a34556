#include "petsc/overrides.hpp"

#include <dlfcn.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/vecimpl.h>

#include <map>
#include <set>

#include "petsc/objects.hpp"

namespace shellgraph {
namespace {

using Code = const void *;

// Looking it up takes long, so the answers are kept.
const void *library_of(Code code) {
  static std::map<Code, const void *> libraries;
  const auto [known, is_new] = libraries.try_emplace(code);
  if (Dl_info found{}; is_new && dladdr(code, &found) != 0) known->second = found.dli_fbase;
  return known->second;
}

// PETSc's may have any name and be split in several. Ours stands in for some of its functions.
std::set<const void *> find_stock_libraries() {
  Owned<Mat> A;
  Owned<Vec> v;
  SG_PETSC(MatCreateSeqDense(PETSC_COMM_SELF, 0, 0, nullptr, A.out()));
  SG_PETSC(VecCreateSeq(PETSC_COMM_SELF, 0, v.out()));
  return {library_of(reinterpret_cast<Code>(A->ops->mult)), library_of(reinterpret_cast<Code>(v->ops->dot)),
          library_of(reinterpret_cast<Code>(library_of))};
}

template <class... Functions>
bool is_any_replaced(Functions *...functions) {
  static const std::set<const void *> stock = find_stock_libraries();
  return ((functions && stock.count(library_of(reinterpret_cast<Code>(functions))) == 0) || ...);
}

}  // namespace

bool has_replaced_product(Mat A) {
  const _MatOps &ops = *A->ops;
  return is_any_replaced(ops.mult, ops.multtranspose, ops.multadd, ops.multtransposeadd, ops.residual);
}

bool has_replaced_inner_product(Vec v) {
  const _VecOps &ops = *v->ops;
  return is_any_replaced(ops.dot, ops.tdot, ops.mdot, ops.norm);
}

}  // namespace shellgraph
