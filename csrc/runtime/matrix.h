#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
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
  static constexpr size_t kAlignment = kWidestVector * sizeof(float);

  VectorAligned() = default;
  template <class Other>
  VectorAligned(const VectorAligned<Other>&) {}
  // Aligned by hand, since glibc's aligned blocks leave holes that it cannot reuse, and a long job's heap
  // grows.
  T* allocate(size_t count) {
    auto* const block = static_cast<unsigned char*>(::operator new(count * sizeof(T) + kAlignment));
    const size_t lead = kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
    block[lead - 1] = static_cast<unsigned char>(lead);
    return reinterpret_cast<T*>(block + lead);
  }
  void deallocate(T* pointer, size_t) {
    auto* const start = reinterpret_cast<unsigned char*>(pointer);
    ::operator delete(start - start[-1]);
  }
  bool operator==(const VectorAligned&) const = default;
};

template <class T>
using Buffer = std::vector<T, VectorAligned<T>>;

}  // namespace samevoice
