#include "petsc/setup/first_products.hpp"

#include "operators/algebra/distributed.hpp"
#include "petsc/base/events.hpp"
#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/mat/whole_rows.hpp"
#include "petsc/streams/stacking.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

struct MadeOnDevice {
  static constexpr const char *key = "shellgraph product made on the device";

  bool has_first_values = false;  // The symbolic phase has left them for the numeric one.
  Owned<Mat> in_petsc;            // PETSc's own product, for values that the device does not take.
};

struct ProductFactors {
  explicit ProductFactors(Mat product) : type(get(MatProductGetType, product)) {
    SG_PETSC(MatProductGetMats(product, &left, &right, nullptr));
  }

  // GAMG squares its graph only for the pattern.
  bool is_square() const { return left == right; }
  PetscLayout rows() const {
    return type == MATPRODUCT_AB ? row_layout(left) : column_layout(type == MATPRODUCT_PtAP ? right : left);
  }

  MatProductType type;
  Mat left = nullptr, right = nullptr;
};

PetscErrorCode multiply_in_petsc(Mat product) {
  return SG_BOUNDARY([&] {
    auto &made = attached<MadeOnDevice>(product);
    if (std::exchange(made.has_first_values, false)) return;
    const ProductFactors factors(product);
    const WithoutOptions internal;
    if (made.in_petsc) {
      SG_PETSC(MatProductReplaceMats(factors.left, factors.right, nullptr, made.in_petsc));
    } else {
      SG_PETSC(MatProductCreate(factors.left, factors.right, nullptr, made.in_petsc.out()));
      attached<MadeOnDevice>(made.in_petsc.get());  // Keeps it from being taken over.
      SG_PETSC(MatProductSetType(made.in_petsc, factors.type));
      SG_PETSC(MatProductSetFromOptions(made.in_petsc));
      SG_PETSC(MatProductSymbolic(made.in_petsc));
    }
    SG_PETSC(MatProductNumeric(made.in_petsc));
    SG_PETSC(MatCopy(made.in_petsc, product, DIFFERENT_NONZERO_PATTERN));
  });
}

// Collective. The result has no values if it is a square.
DistributedMatrix product_on_device(const TeamPtr &team, const ProductFactors &factors) {
  const CommunicatorPtr &owners = team->owners();
  const JoinedBlocks a(team, AijRows::of(factors.left));
  DistributedMatrix result;
  if (factors.is_square()) {
    team->among_owners([&] {
      result.pattern =
          factors.type == MATPRODUCT_AB
              ? MatrixProduct(owners, a.pattern(), a.pattern()).pattern()
              : MatrixProduct(owners, MatrixTranspose(owners, a.pattern()).pattern(), a.pattern()).pattern();
    });
    return result;
  }
  const JoinedBlocks b(team, AijRows::of(factors.right));
  Buffer<Scalar> room_for_a, room_for_b;
  const Scalar *of_a = a.values(AijRows::of(factors.left), room_for_a);
  const Scalar *of_b = b.values(AijRows::of(factors.right), room_for_b);
  team->among_owners([&] {
    if (factors.type == MATPRODUCT_AB) {
      MatrixProduct product(owners, a.pattern(), b.pattern());
      result = {product.pattern(), product.values(of_a, of_b)};
    } else {
      GalerkinProduct product(owners, a.pattern(), b.pattern());
      result = {product.pattern(), product.values(of_a, of_b, product.transpose().values(of_b).data())};
    }
  });
  return result;
}

// Says whether it has been done.
bool make_on_device(Mat product, const Reading::Context &context) {
  const ProductFactors factors(product);
  const Phase phase(Phase::record, object(product));
  const RelaxedCapture relaxed;
  try {
    const Reading reading(comm_of(product), context);
    const TeamPtr &team = reading.team();
    if (is_too_large_for_teams(*team, row_layout(factors.left))) return false;
    DistributedMatrix result;
    team->together([&] { result = product_on_device(team, factors); });
    SG_PETSC(MatSetSizes(product, factors.rows()->n, column_layout(factors.right)->n, factors.rows()->N,
                         column_layout(factors.right)->N));
    SG_PETSC(MatSetBlockSizes(product, get(PetscLayoutGetBlockSize, factors.rows()),
                              get(PetscLayoutGetBlockSize, column_layout(factors.right))));
    SG_PETSC(MatSetType(product, get(MatGetType, factors.left)));
    SG_PETSC(PetscLayoutSetUp(row_layout(product)));
    SG_PETSC(PetscLayoutSetUp(column_layout(product)));
    give_pattern(*team, product, result.pattern);
    auto &made = attached<MadeOnDevice>(product);
    functions_of(product).productnumeric = multiply_in_petsc;
    if (factors.is_square()) return true;
    const AijRows rows = AijRows::of(product);
    team->together([&] { BlockWriter(team, result.pattern, rows).write(result.values, rows); });
    made.has_first_values = true;
    return true;
  } catch (const AgreedShortage &) {
    return was_made_on_device(product);
  } catch (const NotRecordable &) {
    return false;
  }
}

PetscErrorCode plan_on_device(Mat product) {
  return SG_BOUNDARY([&] {
    restore_original(product, functions_of(product).productsymbolic, plan_on_device);
    if (make_on_device(product, ProductsOnDevice::on(comm_of(product))->context())) return;
    SG_PETSC(MatProductSetFromOptions(product));  // A new type has overwritten its choices.
    SG_PETSC(functions_of(product).productsymbolic(product));
  });
}

bool is_for_device(Mat product, const ProductsOnDevice &scope) {
  const ProductFactors factors(product);
  const auto is_on_host = [](Mat A) { return has_type(A, {MATSEQAIJ, MATMPIAIJ}); };
  const bool is_known = factors.is_square() ? factors.type != MATPRODUCT_PtAP : factors.type != MATPRODUCT_AtB;
  if (!is_known || !is_on_host(factors.left) || !is_on_host(factors.right) || was_made_on_device(product) ||
      (scope.takes_only_patterns() && !factors.is_square()))
    return false;
  return !scope.context().options.is_automatic ||
         on_any_rank(comm_of(product), is_first_product_faster_on_device(entries_of(factors.left)));
}

// GAMG makes the product's matrix itself, so the first sight of it is the event that begins its symbolic phase.
void take_over_product(PetscObject subject, PetscObject /*result*/) {
  const auto product = reinterpret_cast<Mat>(subject);
  const ProductsOnDevice *scope = ProductsOnDevice::on(comm_of(product));
  if (scope && is_for_device(product, *scope))
    install_hook(product, functions_of(product).productsymbolic, plan_on_device);
}

struct ProductScopes {
  const ProductsOnDevice *innermost = nullptr;
  bool is_listening = false;
};

}  // namespace

ProductsOnDevice::ProductsOnDevice(MPI_Comm comm, Reading::Context context, bool only_patterns)
    : comm_(comm), context_(context), only_patterns_(only_patterns) {
  auto &scopes = process_state<ProductScopes>();
  if (!std::exchange(scopes.is_listening, true))
    listen_to_events({"MatMatMultSym", "MatTrnMatMultSym", "MatPtAPSymbolic"}, take_over_product, nullptr);
  outer_ = std::exchange(scopes.innermost, this);
}

ProductsOnDevice::~ProductsOnDevice() { process_state<ProductScopes>().innermost = outer_; }

const ProductsOnDevice *ProductsOnDevice::on(MPI_Comm comm) {
  const ProductsOnDevice *innermost = process_state<ProductScopes>().innermost;
  return innermost && innermost->comm_ == comm ? innermost : nullptr;
}

bool was_made_on_device(Mat product) { return find<MadeOnDevice>(product) != nullptr; }

}  // namespace shellgraph
