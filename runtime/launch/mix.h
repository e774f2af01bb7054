#ifndef GPUGUARD_RUNTIME_LAUNCH_MIX_H_
#define GPUGUARD_RUNTIME_LAUNCH_MIX_H_

#include <cstdint>

#include "absl/numeric/int128.h"

namespace gpuguard {

// Adds a word to a hash with one multiplication, for keys that every launch computes.
inline uint64_t Mix(uint64_t hash, uint64_t word) {
  const absl::uint128 product =
      absl::uint128(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return absl::Uint128High64(product) ^ absl::Uint128Low64(product);
}

}  // namespace gpuguard

#endif  // GPUGUARD_RUNTIME_LAUNCH_MIX_H_
