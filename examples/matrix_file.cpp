#include "matrix_file.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Entries {
  PetscInt size[2] = {};
  std::vector<PetscInt> rows, columns;
  std::vector<PetscScalar> values;
};

class MatrixMarketReader {
 public:
  explicit MatrixMarketReader(const std::string &path) : path_(path), file_(path, std::ios::binary) {}

  Entries read() {
    read_banner();
    const long long count = read_sizes();
    long long row = first_row(0);
    long long column = 0;
    for (long long k = 0; k < count; ++k) {
      if (!next_line()) fail("the file ends after " + std::to_string(k) + " of " + std::to_string(count) + " entries");
      if (!is_array_) {
        row = integer("a row index", 1, entries_.size[0]) - 1;
        column = integer("a column index", 1, entries_.size[1]) - 1;
      }
      add(static_cast<PetscInt>(row), static_cast<PetscInt>(column), value());
      expect_end_of_line();
      if (is_array_ && ++row == entries_.size[0]) row = first_row(++column);
    }
    if (next_line()) fail("there are more than the " + std::to_string(count) + " entries that the size line gives");
    return std::move(entries_);
  }

 private:
  [[noreturn]] void fail(const std::string &problem) const {
    throw std::runtime_error(path_ + ", line " + std::to_string(std::max(line_number_, 1LL)) + ": " + problem);
  }

  // Lines end in LF, CRLF or CR.
  bool read_line() {
    line_.clear();
    at_ = 0;
    auto &buffer = *file_.rdbuf();
    if (buffer.sgetc() == EOF) return false;
    for (int c = buffer.sbumpc(); c != EOF && c != '\n'; c = buffer.sbumpc()) {
      if (c == '\r' && buffer.sgetc() != '\n') break;
      line_.push_back(static_cast<char>(std::tolower(c)));
    }
    if (++line_number_ == 1 && line_.rfind("\xEF\xBB\xBF", 0) == 0) at_ = 3;
    return true;
  }

  bool next_line(bool skips_comments = true) {
    while (read_line()) {
      const auto first = line_.find_first_not_of(blanks, at_);
      if (first != std::string::npos && !(skips_comments && line_[first] == '%')) return true;
    }
    return false;
  }

  std::string word() {
    const auto first = std::min(line_.find_first_not_of(blanks, at_), line_.size());
    at_ = std::min(line_.find_first_of(blanks, first), line_.size());
    return line_.substr(first, at_ - first);
  }

  std::string one_of(std::initializer_list<const char *> choices, const char *what) {
    std::string found = word();
    if (std::find(choices.begin(), choices.end(), found) == choices.end())
      fail("expected " + std::string(what) + quoted(found));
    return found;
  }

  static std::string quoted(std::string text) {
    std::replace_if(
        text.begin(), text.end(), [](unsigned char c) { return std::isprint(c) == 0; }, '?');
    return text.empty() ? ", found nothing" : ", found \"" + text.substr(0, 40) + "\"";
  }

  void expect_end_of_line() {
    if (const std::string rest = word(); !rest.empty() && rest[0] != '%')
      fail("expected the end of the line" + quoted(rest));
  }

  long long integer(const char *what, long long lowest, long long highest) {
    const std::string text = word();
    char *end = nullptr;
    errno = 0;
    const long long number = std::strtoll(text.c_str(), &end, 10);
    if (text.empty() || end != text.c_str() + text.size() || errno != 0 || number < lowest || number > highest) {
      fail(std::string("expected ") + what + " from " + std::to_string(lowest) + " to " + std::to_string(highest) +
           quoted(text));
    }
    return number;
  }

  // Fortran writes 1.5D+3, and 1.5-300 where the exponent has three digits.
  PetscReal real() {
    const std::string original = word();
    std::string text = original;
    std::replace(text.begin(), text.end(), 'd', 'e');
    const auto sign = text.find_last_of("+-");
    if (sign != std::string::npos && sign > 0 && text[sign - 1] != 'e') text.insert(sign, "e");
    char *end = nullptr;
    const auto number = static_cast<PetscReal>(std::strtod(text.c_str(), &end));
    if (text.empty() || end != text.c_str() + text.size() || !std::isfinite(number))
      fail("expected a finite number" + quoted(original));
    return number;
  }

  PetscScalar value() {
    if (field_ == "pattern") return 1;
    const PetscReal real_part = real();
#ifdef PETSC_USE_COMPLEX
    if (field_ == "complex") return {real_part, real()};
#endif
    return real_part;
  }

  void read_banner() {
    if (!next_line(false)) fail("the file is empty");
    one_of({"%%matrixmarket", "%matrixmarket"}, "a Matrix Market banner or a PETSc binary file");
    one_of({"matrix"}, "\"matrix\"");
    is_array_ = one_of({"coordinate", "array"}, "\"coordinate\" or \"array\"") == "array";
    field_ = one_of({"real", "double", "integer", "complex", "pattern"}, "real, integer, complex or pattern");
    symmetry_ = one_of({"general", "symmetric", "skew-symmetric", "hermitian"},
                       "general, symmetric, skew-symmetric or hermitian");
    if (field_ == "complex" && !PetscDefined(USE_COMPLEX))
      fail("the matrix is complex, and this PETSc is built for real numbers");
    if (field_ == "pattern" && is_array_) fail("an array cannot be a pattern");
  }

  long long read_sizes() {
    if (!next_line()) fail("the file ends before the size line");
    // Memory goes by the row, so a short file must not claim a huge matrix.
    const auto bytes = static_cast<long long>(std::filesystem::file_size(path_));
    const long long largest = std::min<long long>(PETSC_INT_MAX - 1, std::max(bytes, 1LL << 20));
    const long long rows = integer("a row count", 0, largest);
    const long long columns = integer("a column count", 0, largest);
    if (symmetry_ != "general" && rows != columns) fail("a " + symmetry_ + " matrix must be square");
    entries_.size[0] = static_cast<PetscInt>(rows);
    entries_.size[1] = static_cast<PetscInt>(columns);
    const long long triangle = rows * (rows + (symmetry_ == "skew-symmetric" ? -1 : 1)) / 2;
    const long long count = !is_array_               ? integer("an entry count", 0, PETSC_INT_MAX / 2)
                            : symmetry_ == "general" ? rows * columns
                                                     : triangle;
    expect_end_of_line();
    return count;
  }

  long long first_row(long long column) const {
    return symmetry_ == "general" ? 0 : column + (symmetry_ == "skew-symmetric" ? 1 : 0);
  }

  void add(PetscInt row, PetscInt column, PetscScalar entry) {
    const auto store = [&](PetscInt i, PetscInt j, PetscScalar a) {
      entries_.rows.push_back(i);
      entries_.columns.push_back(j);
      entries_.values.push_back(a);
    };
    if (row == column && symmetry_ == "skew-symmetric" && entry != PetscScalar(0))
      fail("a skew-symmetric matrix has no diagonal");
    store(row, column, entry);
    if (row == column || symmetry_ == "general") return;
    store(column, row, symmetry_ == "symmetric" ? entry : symmetry_ == "hermitian" ? PetscConj(entry) : -entry);
  }

  static constexpr const char *blanks = " \t\r\f\v";
  std::string path_;
  std::ifstream file_;
  std::string line_;
  std::size_t at_ = 0;
  long long line_number_ = 0;
  bool is_array_ = false;
  std::string field_, symmetry_;
  Entries entries_;
};

bool is_petsc_binary(const char *path) {
  if (!std::filesystem::is_regular_file(path)) throw std::runtime_error(std::string(path) + " is not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(std::string("Cannot open ") + path + ": " + std::strerror(errno));
  PetscInt64 kind = 0;
  for (std::size_t k = 0; k < sizeof(PetscInt); ++k) kind = (kind << 8 | (file.get() & 0xFF)) & 0xFFFFFFFFFFFF;
  return kind == MAT_FILE_CLASSID;
}

}  // namespace

// The first rank reads. Duplicate entries are added.
PetscErrorCode LoadMatrixFile(Mat A, const char path[]) {
  MPI_Comm comm = PetscObjectComm(reinterpret_cast<PetscObject>(A));
  PetscMPIInt rank = 0;
  Entries entries;
  char problem[512] = "";
  int is_binary = 0;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
  try {
    if (rank == 0) is_binary = is_petsc_binary(path) ? 1 : 0;
    if (rank == 0 && is_binary == 0) entries = MatrixMarketReader(path).read();
  } catch (const std::exception &error) {
    PetscCall(PetscStrncpy(problem, error.what(), sizeof(problem)));
  }
  PetscCallMPI(MPI_Bcast(problem, sizeof(problem), MPI_CHAR, 0, comm));
  PetscCheck(problem[0] == '\0', comm, PETSC_ERR_FILE_READ, "%s", problem);
  PetscCallMPI(MPI_Bcast(&is_binary, 1, MPI_INT, 0, comm));
  if (is_binary != 0) {
    PetscViewer viewer = nullptr;
    PetscCall(PetscViewerBinaryOpen(comm, path, FILE_MODE_READ, &viewer));
    PetscCall(MatLoad(A, viewer));
    PetscCall(PetscViewerDestroy(&viewer));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCallMPI(MPI_Bcast(entries.size, 2, MPIU_INT, 0, comm));
  PetscCall(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, entries.size[0], entries.size[1]));
  PetscCall(MatSetPreallocationCOO(A, static_cast<PetscCount>(entries.values.size()), entries.rows.data(),
                                   entries.columns.data()));
  PetscCall(MatSetValuesCOO(A, entries.values.data(), INSERT_VALUES));
  PetscFunctionReturn(PETSC_SUCCESS);
}
