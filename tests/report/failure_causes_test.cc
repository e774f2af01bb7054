#include "runtime/report/failure_causes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuguard {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;

constexpr LaunchLimits kLimits{.grid = {2147483647, 65535, 65535},
                               .block = {1024, 1024, 64},
                               .threads = 1024,
                               .shared_bytes = 232448,
                               .kernel_threads = 512,
                               .registers = 128,
                               .static_shared_bytes = 1024,
                               .dynamic_shared_bytes = 48128};
constexpr Coordinates kOne = {1, 1, 1};

TEST(PassedLimit, IsSilentAtEveryLimit) {
  EXPECT_EQ(PassedLimit(kLimits.grid, {8, 1, 64}, 48128, kLimits), std::nullopt);
  EXPECT_EQ(PassedLimit(kOne, {2048, 1, 1}, 1 << 20, LaunchLimits()), std::nullopt);
}

TEST(PassedLimit, NamesTheLimit) {
  EXPECT_THAT(PassedLimit({1, 0, 1}, kOne, 0, kLimits), Optional(HasSubstr("empty: its y is 0")));
  EXPECT_THAT(PassedLimit({1, 65536, 1}, kOne, 0, kLimits),
              Optional(HasSubstr("grid's y is 65536")));
  EXPECT_THAT(PassedLimit(kOne, {1, 1, 65}, 0, kLimits), Optional(HasSubstr("block's z is 65")));
  EXPECT_THAT(PassedLimit(kOne, {33, 32, 1}, 0, kLimits),
              Optional(HasSubstr("1056 threads, and the device allows 1024")));
  EXPECT_THAT(PassedLimit(kOne, kOne, 48129, kLimits), Optional(HasSubstr("MaxDynamicShared")));
  EXPECT_THAT(PassedLimit(kOne, kOne, 232000, kLimits), Optional(HasSubstr("needs 233024 bytes")));
}

TEST(PassedLimit, BlamesRegistersOnlyIfTheyDoNotFit) {
  EXPECT_THAT(PassedLimit(kOne, {1024, 1, 1}, 0, kLimits), Optional(HasSubstr("128 registers")));
  LaunchLimits bounded = kLimits;
  bounded.registers = 32;
  EXPECT_THAT(PassedLimit(kOne, {1024, 1, 1}, 0, bounded),
              Optional(AllOf(HasSubstr("__launch_bounds__"), Not(HasSubstr("registers")))));
}

TEST(ImageCauses, SayWhatTheImageHasAndWhatToBuild) {
  const ImageContents image{"_C.so", {"70", "80"}, {"120"}, "9.1"};
  EXPECT_EQ(MissingArchitecture(image, 100),
            "_C.so has code for sm_70, sm_80 and PTX for compute_120, but the device is sm_100; "
            "rebuild it with -gencode arch=compute_100,code=sm_100, or with "
            "TORCH_CUDA_ARCH_LIST=10.0");
  EXPECT_THAT(MissingArchitecture({"_C.so", {"80", "90"}, {}, ""}, 90),
              AllOf(HasSubstr("refused its code for sm_90"), Not(HasSubstr("rebuild"))));
  EXPECT_THAT(PtxTooNew(image, 120, 12080),
              HasSubstr("PTX of version 9.1 is newer than the driver, which is for CUDA 12.8"));
}

}  // namespace
}  // namespace gpuguard
