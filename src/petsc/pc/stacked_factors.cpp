#include "petsc/pc/stacked_factors.hpp"

#include "petsc/base/report.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/setup/stacked_factorization.hpp"
#include "preconditioners/triangular/factor_solve.hpp"

namespace shellgraph {
namespace {

struct StackedSolve {
  ReusableMemo<FactorSolve> memo;
  std::optional<std::uint64_t> version;
  Agreement block_size;
};

}  // namespace

OperatorPtr read_stacked_factors(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed,
                                 int round) {
  const std::vector<PC> blocks = preconditioners_of(solvers);
  if (OperatorPtr direct = read_direct_blocks(reading, parent, blocks, transposed, round)) return direct;
  auto &factors = reading.kept<StackedFactorization>(parent, round);
  auto &solve = reading.kept<StackedSolve>(parent, 2 * round + (transposed ? 1 : 0));
  const auto is_direct = [](PC pc) { return has_direct_solver(factor_of(pc)); };
  if (reading.any_rank(std::any_of(blocks.begin(), blocks.end(), is_direct))) return nullptr;
  bool is_read = false;
  reading.refusal_of([&] { is_read = factors.follow(blocks); });
  const std::string own_block_size =
      is_read && factors.own_pattern() ? std::to_string(factors.own_pattern()->block_size()) : "";
  const std::string &block_size = reading.agree_on(solve.block_size, own_block_size);
  reading.refuse_if(!is_read || (factors.own_pattern() && own_block_size != block_size), parent,
                    "only PETSc's own factors, not in place and of one block size, are recorded");
  reading.refuse_if(reading.options().is_automatic && factors.is_applied_faster_on_host(), parent,
                    "auto chose it, since these factors are applied faster on the CPU");
  const Team &team = *reading.team();
  const Index width = block_size.empty() ? 1 : std::stoi(block_size);
  const Hash structure =
      Hash().add(factors.own_pattern() ? factors.own_pattern()->hash() : 0).add(factors.is_complete()).add(transposed);
  solve.memo.get(reading, structure, [&] {
    const Phase phase(Phase::record, object(parent));
    const FactorPattern pattern = factors.pattern(team, width);
    return std::make_shared<FactorSolve>(pattern, transposed, !reading.any_rank(factors.is_complete()));
  });
  if (reading.any_rank(solve.memo.is_new || solve.version != factors.version())) {
    const Phase phase(Phase::update, object(parent));
    solve.version.reset();
    Buffer<Scalar> room;
    solve.memo.kept->set_values(factors.values(team, room));
    solve.version = factors.version();
  }
  if (round == 0) factors.offer(reading, parent, solvers, width);
  return solve.memo.kept;
}

}  // namespace shellgraph
