#include <Eigen/Core>

#include "decant/ir/ops/matmul.h"

// Alone in its file, because Eigen's product is slow to compile.

namespace decant {

void multiply_matrices(const double* a, const double* b, double* c, int64_t m, int64_t k,
                       int64_t n) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Input = Eigen::Map<const Matrix>;
  Eigen::Map<Matrix>(c, m, n).noalias() = Input(a, m, k) * Input(b, k, n);
}

}  // namespace decant
