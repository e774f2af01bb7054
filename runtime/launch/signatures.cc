#include "runtime/launch/signatures.h"

#include <bit>

#include "absl/numeric/int128.h"
#include "runtime/memory/registry.h"

namespace gpuguard {
namespace {

uint64_t Mix(uint64_t hash, uint64_t word) {
  const absl::uint128 product =
      absl::uint128(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return absl::Uint128High64(product) ^ absl::Uint128Low64(product);
}

// A pointer counts by its distances to both bounds, which do not change from step to step. Any
// other word counts as itself.
[[gnu::always_inline]] inline uint64_t Lasting(const Registry& known, uint64_t word,
                                               bool& has_slack) {
  if (const RegionBrief brief = known.FindBrief(word)) {
    has_slack |= brief.has_slack();
    return brief.size();
  }
  const Region* region = known.Find(word).get();
  if (region == nullptr) return word;
  has_slack |= region->held != region->bytes;
  return std::rotl(word - region->bytes.begin, 32) + region->bytes.size();
}

// The parameters of a framework's kernels are large structs, with random seeds, step sizes, stale
// pointers and unset padding in them. They would make most launches look new.
uint64_t SignatureOfRegularOp(const Operation& launch) {
  const Registry& known = registry();
  uint64_t signature = Mix(ShapesOf(launch), launch.stack.script);
  bool has_slack = false;  // It settles nothing, since the op's results may have some.
  for (const TensorShape& tensor : launch.tensors) {
    signature = Mix(signature, Lasting(known, tensor.data, has_slack));
  }
  return signature;
}

std::optional<uint64_t> SignatureOfParameters(const Operation& launch) {
  const Registry& known = registry();
  uint64_t signature = FamilyOf(launch);
  bool has_slack = false;
  uint32_t offset = 0;
  for (; offset + 8 <= launch.parameters.size(); offset += 8) {
    signature = Mix(signature, Lasting(known, launch.WordAt(offset), has_slack));
  }
  uint64_t tail = 0;
  for (; offset < launch.parameters.size(); ++offset) {
    tail = tail << 8 | std::to_integer<uint64_t>(launch.parameters[offset]);
  }
  return has_slack ? std::optional(Mix(signature, tail)) : std::nullopt;
}

}  // namespace

uint64_t FamilyOf(const Operation& launch) {
  uint64_t family = Mix(std::bit_cast<uint64_t>(launch.kernel), launch.shared_bytes);
  for (size_t i = 0; i < 3; ++i) {
    family = Mix(family, uint64_t{launch.grid[i]} << 32 | launch.block[i]);
  }
  return family;
}

uint64_t ShapesOf(const Operation& launch) {
  uint64_t shapes = FamilyOf(launch);
  for (const TensorShape& tensor : launch.tensors) {
    for (int i = 0; i < tensor.dims; ++i) {
      const uint64_t stride = tensor.strided ? tensor.strides[i] : 0;
      shapes = Mix(shapes, std::rotl(stride, 32) + tensor.shape[i]);
    }
  }
  return shapes;
}

std::optional<uint64_t> SweepSignatureOf(const Operation& launch) {
  if (launch.regular && !launch.tensors.empty()) return SignatureOfRegularOp(launch);
  return SignatureOfParameters(launch);
}

}  // namespace gpuguard
