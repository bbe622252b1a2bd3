// Top-N selection without branches.
//
// Costs are never negative, so their bits sort as integers. Within a run of components, the low bits of each
// cost give way to the component's position, and a chain of min and max keeps the N smallest such keys. Each
// run's winners are then merged into the overall list, so precision does not fall as the mixture grows.
#include "gmm/screening.h"
#include "gmm/shortlist.h"
#include "runtime/parallel.h"

namespace samevoice {
namespace {

constexpr size_t kBlockFrames = 2048;
constexpr int32_t kRun = 128, kPositionBits = kRun - 1;
constexpr int32_t kWorst = std::numeric_limits<int32_t>::max();

class Selection {
 public:
  Selection(const Mixture& mixture, size_t length)
      : length_(length),
        keys_(length * FrameTile::kVectors),
        costs_(keys_.size()),
        components_(keys_.size()) {
    if (Screening::pays(mixture) && length <= Screening::kMostPlaces)
      screening_ = std::make_unique<Screening>(mixture);
  }

  template <size_t Vectors>
  void select(const FrameTile& tile, size_t size) {
    std::ranges::fill(costs_, kWorst);
    if (screening_) {
      for (const auto [k, t, cost] : screening_->contenders<Vectors>(tile, length_)) insert(k, t, cost);
    } else {
      for (size_t first = 0; first < size; first += kRun) {
        search_run<Vectors>(tile, first, std::min(first + kRun, size));
        merge_run(static_cast<int32_t>(first));
      }
    }
    for (size_t v = 0; v < Vectors; ++v) tile.require_finite(xsimd::bitwise_cast<float>(costs_[v]), v);
  }

  // Writes a row of `length` for each of the tile's first `count` frames.
  void write(size_t count, int32_t* components, float* costs) const {
    write_rows(components_, count, components);
    if (costs) write_rows(costs_, count, costs);
  }

 private:
  void insert(size_t k, size_t t, float exact) {
    int32_t* const costs = reinterpret_cast<int32_t*>(costs_.data()) + t;
    int32_t* const components = reinterpret_cast<int32_t*>(components_.data()) + t;
    int32_t cost = std::bit_cast<int32_t>(exact), component = static_cast<int32_t>(k), placed = 0;
    for (size_t at = 0; at < length_ * FrameTile::kFrames; at += FrameTile::kFrames) {
      placed |= -(cost < costs[at]);  // All ones from the new cost's place on, where the list moves down.
      const int32_t cost_swap = (cost ^ costs[at]) & placed,
                    component_swap = (component ^ components[at]) & placed;
      costs[at] ^= cost_swap, cost ^= cost_swap, components[at] ^= component_swap,
          component ^= component_swap;
    }
  }

  template <size_t Vectors>
  void search_run(const FrameTile& tile, size_t first, size_t end) {
    std::ranges::fill(keys_, kWorst);
    for (size_t k = first; k < end; k += Mixture::kGroup) {
      FrameTile::Costs<Vectors> costs;
      tile.compute(k, costs);
      Integers keys[Vectors][Mixture::kGroup];
      SAMEVOICE_UNROLL
      for (size_t c = 0; c < Mixture::kGroup; ++c) {
        const Integers position(static_cast<int32_t>(k - first + c));
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v) {
          keys[v][c] = (xsimd::bitwise_cast<int32_t>(costs[v][c]) & Integers(~kPositionBits)) | position;
        }
      }
      for (Integers *place = keys_.data(), *last = place + keys_.size(); place != last;
           place += FrameTile::kVectors) {
        SAMEVOICE_UNROLL
        for (size_t v = 0; v < Vectors; ++v) {
          Integers holder = place[v];
          SAMEVOICE_UNROLL
          for (Integers& key : keys[v]) key = xsimd::max(key, std::exchange(holder, xsimd::min(key, holder)));
          place[v] = holder;
        }
      }
    }
  }

  void merge_run(int32_t first) {
    for (size_t i = 0; i < keys_.size(); ++i) {
      Integers cost = keys_[i] & Integers(~kPositionBits);
      Integers component = (keys_[i] & Integers(kPositionBits)) + first;
      // The run's n-th best cannot place higher than n-th. Once it is in, the rest of the list moves down.
      Integers::batch_bool_type placed(false);
      for (size_t place = i; place < keys_.size(); place += FrameTile::kVectors) {
        placed = placed | (cost < costs_[place]);
        const auto swap = [&](Integers& held, Integers& other) {
          other = xsimd::select(placed, std::exchange(held, xsimd::select(placed, other, held)), other);
        };
        swap(costs_[place], cost);
        swap(components_[place], component);
      }
    }
  }

  template <class T>
  void write_rows(const Buffer<Integers>& places, size_t count, T* rows) const {
    for (size_t n = 0; n < length_; ++n) {
      T values[FrameTile::kFrames];
      std::memcpy(values, &places[n * FrameTile::kVectors], sizeof values);
      for (size_t t = 0; t < count; ++t) rows[t * length_ + n] = values[t];
    }
  }

  size_t length_;
  Buffer<Integers> keys_, costs_, components_;  // each (length, FrameTile::kVectors)
  std::unique_ptr<Screening> screening_;
};

}  // namespace

template <InstructionSet Set>
void Shortlist<Set>::compute(const Mixture& mixture, Frames frames, size_t first, Matrix<int32_t> components,
                             float* costs) {
  const size_t length = components.columns;
  mixture.require_width(frames);
  require(length > 0 && length <= mixture.size, "cannot shortlist ", length, " of ", mixture.size,
          " components");
  for_each_block(components.rows, kBlockFrames, [&](size_t begin, size_t count) {
    FrameTile tile(mixture);
    Selection selection(mixture, length);
    for (size_t t = begin; t < begin + count; t += FrameTile::kFrames) {
      tile.read(frames, first + t, [&](auto vectors) { selection.select<vectors>(tile, mixture.size); });
      selection.write(std::min(FrameTile::kFrames, components.rows - t), components[t],
                      costs ? costs + t * length : nullptr);
    }
  });
}

template struct Shortlist<kTarget>;

}  // namespace samevoice
