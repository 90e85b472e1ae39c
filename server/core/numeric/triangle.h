#ifndef MARKVAL_SERVER_CORE_NUMERIC_TRIANGLE_H_
#define MARKVAL_SERVER_CORE_NUMERIC_TRIANGLE_H_

#include <cstddef>
#include <cstdint>

// The entries T on one side of a matrix's diagonal, and the inner loops of sweeps over them. Like
// those of kernels.h, they are compiled for each vector extension.
namespace markval::numeric {

struct Triangle {
  // Sweeps only precondition, and in half the bytes they are quicker.
  using Rate = float;

  static constexpr size_t kRows = 8;  // Of a slice.
  static constexpr uint32_t kWidestPadded = 6;

  // How a slice holds its far entries, which are those that are not beside the diagonal.
  enum class Form : uint8_t {
    // `width` times, a value for each row and the first of kRows columns in a run. No row depends
    // on another through these, and no run crosses the start of a sweep, so vectors can take them.
    kDiagonals,
    // `width` columns and values for each row, so that the loop over a row is unrolled.
    kPadded,
    // The columns follow kRows + 1 numbers, which say where each row's entries begin and end.
    kRagged,
  };
  struct Slice {
    uint32_t column;  // Where its own begin.
    uint32_t value;
    uint16_t width;
    Form form;
  };

  // Calls `visit(column, entry)` for the far entries of row i. Some may be 0.
  template <typename Visit>
  void ForEachFar(size_t i, const Visit& visit) const {
    const Slice slice = slices[i / kRows];
    const int32_t* const column = columns + slice.column;
    const Rate* const value = values + slice.value;
    const auto row = static_cast<int32_t>(i % kRows);
    if (slice.form == Form::kDiagonals) {
      for (size_t k = 0; k < slice.width; ++k) visit(column[k] + row, value[k * kRows + row]);
    } else if (slice.form == Form::kPadded) {
      for (int32_t e = row * slice.width; e < (row + 1) * slice.width; ++e)
        visit(column[e], value[e]);
    } else {
      for (int32_t e = column[row]; e < column[row + 1]; ++e)
        visit(column[kRows + 1 + e], value[e]);
    }
  }

  bool lower = false;
  const Slice* slices = nullptr;
  const int32_t* columns = nullptr;
  const Rate* values = nullptr;
  // Each row's entry beside the diagonal, or 0 where a sweep starts. A sweep has that neighbour in
  // a register.
  const Rate* near = nullptr;
};

// Rows of a triangle, which are taken in rising order if it is the lower, and otherwise falling.
// REQUIRES: they include all of any slice of diagonals that they touch.
struct TriangleRows {
  Triangle triangle;
  size_t begin;
  size_t end;
};

// out[i - begin] = (T x)[i].
void MultiplyTriangle(const TriangleRows& rows, const double* x, double* out);

// These solve for x, with D^-1 given as `inverse`. Results too small to be normal numbers become 0,
// since some processors take a hundred times as long over them.
// (D - T) x = b.
void Substitute(const TriangleRows& rows, const double* inverse, const double* b, double* x);
// (D - T) x = D v.
void SubstituteScaled(const TriangleRows& rows, const double* inverse, const double* v, double* x);
// (D - T) x = D v - (2 D - diagonal) step. Also sets sum = step + x.
void SubstituteRest(const TriangleRows& rows, const double* inverse, const double* diagonal,
                    const double* v, const double* step, double* x, double* sum);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_TRIANGLE_H_
