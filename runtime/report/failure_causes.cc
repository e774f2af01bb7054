#include "runtime/report/failure_causes.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpuguard {
namespace {

constexpr std::string_view kAxes[] = {"x", "y", "z"};
constexpr uint64_t kRegistersPerBlock = 65536;

std::optional<std::string> PassedAxis(std::string_view what, const Coordinates& given,
                                      const Coordinates& most) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (given[axis] == 0) {
      return absl::StrCat("the ", what, " is empty: its ", kAxes[axis],
                          " is 0; skip the launch when there is no work");
    }
    if (most[axis] != 0 && given[axis] > most[axis]) {
      return absl::StrCat("the ", what, "'s ", kAxes[axis], " is ", given[axis],
                          ", and the device allows ", most[axis]);
    }
  }
  return std::nullopt;
}

std::string Rebuild(int arch) {
  return absl::StrCat("rebuild it with -gencode arch=compute_", arch, ",code=sm_", arch,
                      ", or with TORCH_CUDA_ARCH_LIST=", arch / 10, ".", arch % 10);
}

std::string_view NameOf(const ImageContents& image) {
  return image.file.empty() ? "the module" : std::string_view(image.file);
}

std::string Listed(std::string_view prefix, const std::vector<std::string>& archs) {
  return absl::StrCat(prefix, absl::StrJoin(archs, absl::StrCat(", ", prefix)));
}

}  // namespace

std::optional<std::string> PassedLimit(const Coordinates& grid, const Coordinates& block,
                                       uint64_t dynamic_shared_bytes, const LaunchLimits& limits) {
  if (auto cause = PassedAxis("grid", grid, limits.grid)) return cause;
  if (auto cause = PassedAxis("block", block, limits.block)) return cause;
  const uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
  if (limits.threads != 0 && threads > limits.threads) {
    return absl::StrCat("the block has ", threads, " threads, and the device allows ",
                        limits.threads);
  }
  if (limits.kernel_threads != 0 && threads > limits.kernel_threads) {
    return absl::StrCat(
        "the block has ", threads, " threads, and the kernel allows ", limits.kernel_threads,
        threads * limits.registers > kRegistersPerBlock
            ? absl::StrCat(", as each uses ", limits.registers,
                           " registers; use a smaller block or __launch_bounds__(", threads, ")")
            : "; see its __launch_bounds__");
  }
  const uint64_t shared = dynamic_shared_bytes + limits.static_shared_bytes;
  if (limits.shared_bytes != 0 && shared > limits.shared_bytes) {
    return absl::StrCat("the block needs ", shared,
                        " bytes of shared memory, and the device allows ", limits.shared_bytes);
  }
  if (limits.dynamic_shared_bytes && dynamic_shared_bytes > *limits.dynamic_shared_bytes) {
    return absl::StrCat("the launch asks for ", dynamic_shared_bytes,
                        " bytes of dynamic shared memory, and the kernel is allowed ",
                        *limits.dynamic_shared_bytes,
                        "; raise cudaFuncAttributeMaxDynamicSharedMemorySize");
  }
  return std::nullopt;
}

std::string MissingArchitecture(const ImageContents& image, int arch) {
  if (image.ptx.empty() && std::ranges::contains(image.machine_code, absl::StrCat(arch))) {
    return absl::StrCat(NameOf(image), " has no PTX, and the device refused its code for sm_", arch,
                        ", as the simulator does; use a build that has PTX");
  }
  return absl::StrCat(NameOf(image), " has ",
                      image.machine_code.empty() ? "no machine code"
                                                 : "code for " + Listed("sm_", image.machine_code),
                      " and ",
                      image.ptx.empty() ? "no PTX" : "PTX for " + Listed("compute_", image.ptx),
                      ", but the device is sm_", arch, "; ", Rebuild(arch));
}

std::string PtxTooNew(const ImageContents& image, int arch, int driver_version) {
  return absl::StrCat(NameOf(image), " has no machine code for sm_", arch, ", and its PTX",
                      image.ptx_version.empty() ? "" : " of version " + image.ptx_version,
                      " is newer than the driver, which is for CUDA ", driver_version / 1000, ".",
                      driver_version % 1000 / 10, "; update the driver, or ", Rebuild(arch));
}

}  // namespace gpuguard
