// Two candidates compete. A front of a breadth-first search is the best on grids with star-shaped stencils, and the
// multilevel method on most other meshes. Both are improved by Fiduccia and Mattheyses's local search.
#include "direct/ordering/separator.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <numeric>
#include <tuple>
#include <utility>

namespace shellgraph {
namespace {

constexpr double largest_share = 0.6;  // Of the graph's weight, for one side.
constexpr Index coarsest_vertices = 60, fewest_vertices_to_coarsen = 1000;

class Bisection {
 public:
  Bisection(const AdjacencyGraph &graph, std::vector<GraphPart> parts) : graph_(&graph), parts_(std::move(parts)) {
    for (Index vertex = 0; vertex < graph.size(); ++vertex) {
      weight(parts_[vertex]) += graph.weights[vertex];
      if (parts_[vertex] == GraphPart::separator) separator_.push_back(vertex);
    }
  }

  // Lower is better. Balance counts as in the fill that the two sides will cause.
  double cost() const {
    const auto left = static_cast<double>(weights_[0]), right = static_cast<double>(weights_[1]);
    const double imbalance = (left - right) / (left + right + 1);
    return (weights_[2] + 1) * (1 + imbalance * imbalance) + (left * right == 0 ? left + right : 0);
  }

  void refine(int most_passes) {
    pulled_weights_.resize(graph_->size());
    bool goes_left = weights_[0] < weights_[1];
    for (int pass = 0, idle_passes = 0; pass < most_passes && idle_passes < 2; ++pass, goes_left = !goes_left) {
      const bool has_gained =
          goes_left ? push(GraphPart::left, GraphPart::right) : push(GraphPart::right, GraphPart::left);
      idle_passes = has_gained ? 0 : idle_passes + 1;
    }
  }

  std::vector<GraphPart> take_parts() { return std::move(parts_); }

 private:
  Index &weight(GraphPart part) { return weights_[static_cast<int>(part)]; }
  Index gain_of(Index vertex) const { return graph_->weights[vertex] - pulled_weights_[vertex]; }

  void place(Index vertex, GraphPart part) {
    weight(parts_[vertex]) -= graph_->weights[vertex];
    weight(parts_[vertex] = part) += graph_->weights[vertex];
  }

  // Among equal gains the latest comes first, so that a run of moves stays in one place.
  void offer(Index vertex) {
    offers_.push_back({gain_of(vertex), ++offer_count_, vertex});
    std::push_heap(offers_.begin(), offers_.end());
  }

  // Moves vertices from the separator to one side, the best first. Their neighbours on the other side take their place.
  // It goes on through some losses, and then returns to the best state. Says whether that is better than the first.
  bool push(GraphPart to, GraphPart from) {
    const double heaviest = largest_share * (weights_[0] + weights_[1] + weights_[2]);
    const std::size_t patience = std::min<std::size_t>(2 * separator_.size(), 300);
    offers_.clear();
    changes_.clear();
    for (const Index vertex : separator_) {
      pulled_weights_[vertex] = 0;
      for (const Index other : graph_->around(vertex))
        pulled_weights_[vertex] += parts_[other] == from ? graph_->weights[other] : 0;
      offer(vertex);
    }
    double best_cost = cost();
    std::size_t best_changes = 0;
    for (std::size_t losses = 0; !offers_.empty() && losses < patience;) {
      std::pop_heap(offers_.begin(), offers_.end());
      const auto [gain, number, vertex] = offers_.back();
      offers_.pop_back();
      if (parts_[vertex] != GraphPart::separator || gain != gain_of(vertex)) continue;
      if (weight(to) + graph_->weights[vertex] > heaviest) break;
      changes_.emplace_back(vertex, GraphPart::separator);
      place(vertex, to);
      for (const Index other : graph_->around(vertex)) {
        if (parts_[other] == from) pull(other, from);
      }
      ++losses;
      if (cost() < best_cost) std::tie(best_cost, best_changes, losses) = std::tuple(cost(), changes_.size(), 0);
    }
    for (; changes_.size() > best_changes; changes_.pop_back()) place(changes_.back().first, changes_.back().second);
    for (const auto &[vertex, origin] : changes_) {
      if (origin == from) separator_.push_back(vertex);
    }
    const auto has_left = [&](Index vertex) { return parts_[vertex] != GraphPart::separator; };
    separator_.erase(std::remove_if(separator_.begin(), separator_.end(), has_left), separator_.end());
    return best_changes > 0;
  }

  void pull(Index vertex, GraphPart from) {
    changes_.emplace_back(vertex, from);
    place(vertex, GraphPart::separator);
    pulled_weights_[vertex] = 0;
    for (const Index other : graph_->around(vertex)) {
      if (parts_[other] == from) pulled_weights_[vertex] += graph_->weights[other];
      if (parts_[other] != GraphPart::separator) continue;
      pulled_weights_[other] -= graph_->weights[vertex];
      offer(other);
    }
    offer(vertex);
  }

  struct Offer {
    Index gain;
    std::uint32_t number;
    Index vertex;
    bool operator<(const Offer &other) const { return gain != other.gain ? gain < other.gain : number < other.number; }
  };

  const AdjacencyGraph *graph_;
  std::vector<GraphPart> parts_;
  std::array<Index, 3> weights_{};
  std::vector<Index> separator_;
  std::vector<Index> pulled_weights_;  // For each vertex of the separator: what its move would pull in.
  std::vector<Offer> offers_;          // A heap, which may hold outdated gains.
  std::uint32_t offer_count_ = 0;
  std::vector<std::pair<Index, GraphPart>> changes_;  // Vertices, and where they were before.
};

Index total_weight(const AdjacencyGraph &graph) {
  return std::accumulate(graph.weights.begin(), graph.weights.end(), 0);
}

// The last vertex that a breadth-first search reaches.
Index farthest_from(const AdjacencyGraph &graph, Index seed) {
  std::vector<std::uint8_t> is_reached(graph.size());
  std::vector<Index> queue{seed};
  queue.reserve(graph.size());
  is_reached[seed] = 1;
  for (std::size_t k = 0; k < queue.size(); ++k) {
    for (const Index other : graph.around(queue[k])) {
      if (std::exchange(is_reached[other], 1) == 0) queue.push_back(other);
    }
  }
  return queue.back();
}

// Grows the left side breadth first, until it is as heavy as what lies beyond its front.
Bisection grown_from(const AdjacencyGraph &graph, Index seed, int passes) {
  std::vector<GraphPart> parts(graph.size(), GraphPart::right);
  std::vector<Index> queue;
  queue.reserve(graph.size());
  Index left = 0, right = total_weight(graph);
  const auto reach = [&](Index vertex) {
    if (parts[vertex] != GraphPart::right) return;
    parts[vertex] = GraphPart::separator;
    right -= graph.weights[vertex];
    queue.push_back(vertex);
  };
  reach(seed);
  for (Index k = 0, unreached = 0; left < right; ++k) {
    while (k == static_cast<Index>(queue.size())) reach(unreached++);  // The graph is not connected.
    parts[queue[k]] = GraphPart::left;
    left += graph.weights[queue[k]];
    for (const Index other : graph.around(queue[k])) reach(other);
  }
  Bisection bisection(graph, std::move(parts));
  bisection.refine(passes);
  return bisection;
}

// The most even place between two consecutive vertices that no edge crosses, as in a block diagonal matrix. Zero if
// none leaves a quarter of the vertices on each side.
Index gap_in(const AdjacencyGraph &graph) {
  const Index middle = graph.size() / 2;
  Index best = 0;
  for (Index vertex = 0, reach = 0; vertex < graph.size(); ++vertex) {
    if (reach < vertex && std::abs(vertex - middle) < std::abs(best - middle)) best = vertex;
    const auto around = graph.around(vertex);
    reach = std::max(reach, around.begin() == around.end() ? vertex : around.end()[-1]);
  }
  return std::abs(best - middle) <= middle / 2 ? best : 0;
}

Bisection cheaper_of(Bisection a, Bisection b) { return b.cost() < a.cost() ? std::move(b) : std::move(a); }

Bisection multilevel(const AdjacencyGraph &graph, int trials) {
  constexpr int passes = 6;
  std::vector<Index> coarse_vertices;
  AdjacencyGraph coarse;
  if (graph.size() > coarsest_vertices)
    coarse = coarsened(graph, total_weight(graph) / (coarsest_vertices / 2), coarse_vertices);
  if (coarse.size() == 0 || coarse.size() > 0.9 * graph.size()) {
    Bisection best = grown_from(graph, 0, passes);
    for (int trial = 1; trial < trials; ++trial)
      best = cheaper_of(std::move(best), grown_from(graph, graph.size() / trials * trial, passes));
    return best;
  }
  const std::vector<GraphPart> coarse_parts = multilevel(coarse, trials).take_parts();
  std::vector<GraphPart> parts(graph.size());
  for (Index vertex = 0; vertex < graph.size(); ++vertex) parts[vertex] = coarse_parts[coarse_vertices[vertex]];
  Bisection bisection(graph, std::move(parts));
  bisection.refine(passes);
  return bisection;
}

}  // namespace

bool is_star_grid(const AdjacencyGraph &graph) {
  const auto follows = [](Index before, Index after) { return after == before + 1; };
  Index regular = 0;
  for (Index vertex = 1; vertex < graph.size(); ++vertex) {
    const auto before = graph.around(vertex - 1), own = graph.around(vertex);
    if (own.end() - own.begin() > 6) return false;
    regular += std::equal(before.begin(), before.end(), own.begin(), own.end(), follows) ? 1 : 0;
  }
  return regular > graph.size() / 2;
}

std::vector<GraphPart> find_separator(const AdjacencyGraph &graph, bool is_in_star_grid, int threads) {
  if (const Index gap = gap_in(graph); gap > 0) {
    std::vector<GraphPart> parts(graph.size(), GraphPart::right);
    std::fill_n(parts.begin(), gap, GraphPart::left);
    return parts;
  }
  const auto by_search = [&] { return grown_from(graph, farthest_from(graph, graph.size() / 2), 4); };
  if (is_in_star_grid || graph.size() < fewest_vertices_to_coarsen) return by_search().take_parts();
  std::future<Bisection> searched = std::async(threads > 1 ? std::launch::async : std::launch::deferred, by_search);
  Bisection coarsened = multilevel(graph, graph.size() > 5000 ? 12 : 3);
  return cheaper_of(searched.get(), std::move(coarsened)).take_parts();
}

}  // namespace shellgraph
