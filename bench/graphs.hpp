// Matrices whose patterns give triangular solves dependency graphs of different shapes. Each is a graph's Laplacian
// with a small shift.
#pragma once

#include <petscmat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

class Graph {
 public:
  explicit Graph(PetscInt nodes, PetscInt unknowns_a_node = 1) : neighbours_(nodes), width_(unknowns_a_node) {}

  void connect(PetscInt a, PetscInt b) {
    if (a == b) return;
    neighbours_[a].push_back(b);
    neighbours_[b].push_back(a);
  }

  PetscErrorCode fill(Mat A) {
    const auto nodes = static_cast<PetscInt>(neighbours_.size());
    PetscInt own = PETSC_DECIDE, all = nodes, first = 0;
    PetscFunctionBeginUser;
    PetscCall(PetscSplitOwnership(PETSC_COMM_WORLD, &own, &all));
    PetscCallMPI(MPI_Exscan(&own, &first, 1, MPIU_INT, MPI_SUM, PETSC_COMM_WORLD));
    std::vector<PetscInt> inside(own), outside(own);
    for (PetscInt k = 0; k < own; ++k) {
      std::vector<PetscInt> &row = neighbours_[first + k];
      row.push_back(first + k);
      std::sort(row.begin(), row.end());
      row.erase(std::unique(row.begin(), row.end()), row.end());
      for (const PetscInt node : row) ++(node >= first && node < first + own ? inside : outside)[k];
    }
    PetscCall(MatSetSizes(A, own * width_, own * width_, nodes * width_, nodes * width_));
    PetscCall(MatXAIJSetPreallocation(A, width_, inside.data(), outside.data(), nullptr, nullptr));
    for (PetscInt node = first; node < first + own; ++node) {
      const std::vector<PetscInt> &row = neighbours_[node];
      PetscCall(MatSetValuesBlocked(A, 1, &node, static_cast<PetscInt>(row.size()), row.data(), values_of(node).data(),
                                    INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
    PetscFunctionReturn(PETSC_SUCCESS);
  }

 private:
  std::vector<PetscScalar> values_of(PetscInt node) const {
    const std::vector<PetscInt> &row = neighbours_[node];
    const double diagonal = static_cast<double>(row.size() - 1) * 1.001 + 0.01 * (1 + std::sin(node));
    std::vector<PetscScalar> values;
    for (PetscInt i = 0; i < width_; ++i) {
      for (const PetscInt other : row) {
        for (PetscInt j = 0; j < width_; ++j) values.push_back((other == node ? diagonal : -1) * (i == j ? 1 : 0.3));
      }
    }
    return values;
  }

  std::vector<std::vector<PetscInt>> neighbours_;
  PetscInt width_;
};

// Calls `visit(cell, other)` for each pair of cells of a cube that touch, and for each cell with itself.
template <class Visit>
void for_touching_cells(PetscInt edge, const Visit &visit) {
  for (PetscInt cell = 0; cell < edge * edge * edge; ++cell) {
    for (int offset = 0; offset <= 13; ++offset) {
      const std::array<PetscInt, 3> at{cell % edge + offset % 3 - 1, cell / edge % edge + offset / 3 % 3 - 1,
                                       cell / edge / edge + offset / 9 - 1};
      if (std::all_of(at.begin(), at.end(), [&](PetscInt k) { return k >= 0 && k < edge; }))
        visit(cell, at[0] + edge * (at[1] + edge * at[2]));
    }
  }
}

inline Graph box_stencil(PetscInt edge, PetscInt unknowns_a_node) {
  Graph graph(edge * edge * edge, unknowns_a_node);
  for_touching_cells(edge, [&](PetscInt a, PetscInt b) { graph.connect(a, b); });
  return graph;
}

// Random points, each joined to about 14 near ones. They are numbered along one axis, as by an advancing front.
inline Graph point_cloud(PetscInt edge) {
  const PetscInt size = edge * edge * edge, cells = std::max<PetscInt>(2 * edge / 3, 1);
  std::minstd_rand random;
  std::vector<std::array<double, 3>> points(size);
  for (auto &point : points) {
    for (double &x : point) x = static_cast<double>(cells * random()) / std::minstd_rand::modulus;
  }
  std::sort(points.begin(), points.end());
  std::vector<std::vector<PetscInt>> in_cell(cells * cells * cells);
  for (PetscInt k = 0; k < size; ++k) {
    const auto at = [&](int axis) { return static_cast<PetscInt>(points[k][axis]); };
    in_cell[at(0) + cells * (at(1) + cells * at(2))].push_back(k);
  }
  Graph graph(size);
  for_touching_cells(cells, [&](PetscInt cell, PetscInt other) {
    for (const PetscInt a : in_cell[cell]) {
      for (const PetscInt b : in_cell[other]) {
        const auto &p = points[a], &q = points[b];
        if (std::hypot(p[0] - q[0], p[1] - q[1], p[2] - q[2]) < 1) graph.connect(a, b);
      }
    }
  });
  return graph;
}

inline Graph band(PetscInt size, PetscInt half_width) {
  Graph graph(size);
  for (PetscInt node = 0; node < size; ++node) {
    for (PetscInt other = std::max<PetscInt>(node - half_width, 0); other < node; ++other) graph.connect(node, other);
  }
  return graph;
}

// A grid whose last few nodes are also joined to every tenth other one.
inline Graph hubs(PetscInt edge) {
  const PetscInt size = edge * edge * edge;
  Graph graph = box_stencil(edge, 1);
  for (PetscInt node = 0; node < size; ++node) {
    if (node % 10 < 4) graph.connect(node, std::max<PetscInt>(size - 1 - node % 10, 0));
  }
  return graph;
}

// Each new node joins four old ones, and prefers those with many neighbours.
inline Graph power_law(PetscInt size) {
  Graph graph(size);
  std::minstd_rand random;
  std::vector<PetscInt> ends{0};
  for (PetscInt node = 1; node < size; ++node) {
    for (int k = 0; k < 4; ++k) {
      ends.push_back(ends[random() % ends.size()]);
      graph.connect(node, ends.back());
    }
    ends.insert(ends.end(), 4, node);
  }
  return graph;
}

// Each has about edge³ unknowns. `baij` is `blocks` in that format.
inline const std::map<std::string, Graph (*)(PetscInt edge)> graphs{
    {"box", [](PetscInt edge) { return box_stencil(edge, 1); }},
    {"blocks", [](PetscInt edge) { return box_stencil(std::max<PetscInt>(7 * edge / 10, 1), 3); }},
    {"baij", [](PetscInt edge) { return box_stencil(std::max<PetscInt>(7 * edge / 10, 1), 3); }},
    {"cloud", point_cloud},
    {"chain", [](PetscInt edge) { return band(edge * edge * edge, 1); }},
    {"band", [](PetscInt edge) { return band(edge * edge * edge, 100); }},
    {"hubs", hubs},
    {"powerlaw", [](PetscInt edge) { return power_law(edge * edge * edge); }},
};
