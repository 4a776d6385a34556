#include "matrix_file.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support.hpp"

namespace {

class MatrixFile : public testing::Test {
 protected:
  void TearDown() override {
    for (const char *suffix : {"", ".info"}) std::filesystem::remove(path + suffix);
  }

  PetscErrorCode load() {
    OK(MatCreate(PETSC_COMM_SELF, A.out()));
    OK(MatSetType(A, MATAIJ));
    return LoadMatrixFile(A, path.c_str());
  }

  PetscErrorCode load(const std::string &text) {
    std::ofstream(path, std::ios::binary) << text;
    return load();
  }

  std::vector<PetscReal> entries(const std::string &text = "") {
    OK(text.empty() ? load() : load(text));
    const PetscInt both[] = {0, 1};
    PetscScalar values[4];
    OK(MatGetValues(A, 2, both, 2, both, values));
    return {PetscRealPart(values[0]), PetscRealPart(values[1]), PetscRealPart(values[2]), PetscRealPart(values[3])};
  }

  const std::string path = testing::TempDir() + "shellgraph-matrix-" + std::to_string(getpid());
  const std::string banner = "%%MatrixMarket matrix coordinate ";
  Own<Mat> A;
};

TEST_F(MatrixFile, KindsAndSpellings) {
  using Entries = std::vector<PetscReal>;
  EXPECT_EQ(entries(banner + "real general\n% note\n\n2 2 3\n1 1 1.5D+1\n1 2 2\n1 2 1.0-000"), (Entries{15, 3, 0, 0}));
  EXPECT_EQ(entries("\xEF\xBB\xBF%%MATRIXMARKET Matrix Coordinate Integer Symmetric\r\n2 2 1\r\n2\t1 3\r\n\r\n"),
            (Entries{0, 3, 3, 0}));
  EXPECT_EQ(entries(banner + "real skew-symmetric\r2 2 1\r2 1 3\r"), (Entries{0, -3, 3, 0}));
  EXPECT_EQ(entries(banner + "pattern hermitian\n2 2 2\n2 1\n2 2\n"), (Entries{0, 1, 1, 1}));
  EXPECT_EQ(entries("%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n"), (Entries{1, 3, 2, 4}));
  {
    Own<PetscViewer> binary;
    OK(PetscViewerBinaryOpen(PETSC_COMM_SELF, path.c_str(), FILE_MODE_WRITE, binary.out()));
    OK(MatView(A, binary));
  }
  EXPECT_EQ(entries(), (Entries{1, 3, 2, 4}));
  const std::string complex = error_of([&] { return load(banner + "complex hermitian\n2 2 1\n2 1 1 2\n"); });
  EXPECT_HAS(complex, PetscDefined(USE_COMPLEX) ? "no error" : "built for real numbers");
}

TEST_F(MatrixFile, ErrorsGiveTheLine) {
  EXPECT_HAS(error_of([&] { return load(); }), "is not a file");
  const char *const cases[][2] = {{"2 2 2\n1 1 1\n", "line 3: the file ends after 1 of 2"},
                                  {"2 2 1\n3 1 1\n", "line 3: expected a row index from 1 to 2"},
                                  {"2 2 1\n1 1 x\n", "line 3: expected a finite number"},
                                  {"2 2 1\n1 1 1\n1 2 1\n", "line 4: there are more"},
                                  {"2000000000 2000000000 1\n", "line 2: expected a row count"}};
  for (const auto &bad : cases) EXPECT_HAS(error_of([&] { return load(banner + "real general\n" + bad[0]); }), bad[1]);
}

}  // namespace
