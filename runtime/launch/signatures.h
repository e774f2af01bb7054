// Hashes by which a launch counts as a repeat of an earlier one.
#ifndef GPUGUARD_RUNTIME_LAUNCH_SIGNATURES_H_
#define GPUGUARD_RUNTIME_LAUNCH_SIGNATURES_H_

#include <cstdint>
#include <optional>

#include "runtime/launch/operation.h"

namespace gpuguard {

// The kernel and its dimensions.
uint64_t FamilyOf(const Operation& launch);

// The family, and the shapes and strides of the op's tensors.
uint64_t ShapesOf(const Operation& launch);

// All that decides whether the launch overflows into slack. None if it has no slack to overflow.
std::optional<uint64_t> SweepSignatureOf(const Operation& launch);

}  // namespace gpuguard

#endif  // GPUGUARD_RUNTIME_LAUNCH_SIGNATURES_H_
