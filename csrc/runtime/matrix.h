#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <vector>

namespace samevoice {

using std::size_t;

// A view of a row-major matrix without gaps.
template <class T>
struct Matrix {
  T* data;
  size_t rows, columns;

  T* operator[](size_t row) const { return data + row * columns; }
  std::span<T> flat() const { return {data, rows * columns}; }
  // Up to `count` rows, from `first` on.
  Matrix slice(size_t first, size_t count) const {
    return {(*this)[first], std::min(count, rows - first), columns};
  }
};

// One row for each frame.
using Frames = Matrix<const float>;

// Floats in the widest vector of any instruction set. Rows padded to it suit them all.
constexpr size_t kWidestVector = 16;

constexpr size_t divide_up(size_t count, size_t step) { return (count + step - 1) / step; }
constexpr size_t round_up(size_t count, size_t step) { return divide_up(count, step) * step; }

template <class T>
struct VectorAligned {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{kWidestVector * sizeof(float)};

  VectorAligned() = default;
  template <class Other>
  VectorAligned(const VectorAligned<Other>&) {}
  T* allocate(size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), kAlignment)); }
  void deallocate(T* pointer, size_t) { ::operator delete(pointer, kAlignment); }
  bool operator==(const VectorAligned&) const = default;
};

template <class T>
using Buffer = std::vector<T, VectorAligned<T>>;

}  // namespace samevoice
