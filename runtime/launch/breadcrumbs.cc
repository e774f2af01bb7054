#include "runtime/launch/breadcrumbs.h"

#include <array>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "runtime/driver/capture.h"
#include "runtime/launch/contexts.h"
#include "runtime/launch/signatures.h"
#include "runtime/process/per_thread.h"
#include "runtime/process/process.h"

namespace gpuguard {
namespace {

constexpr uint32_t kMostSharing = 32;

// With this the driver waits in each launch, and so a kernel's fault is the result of its own.
bool DriverBlocks() {
  static const bool blocks = [] {
    const char* text = std::getenv("CUDA_LAUNCH_BLOCKING");
    int value = 0;
    return text != nullptr && absl::SimpleAtoi(text, &value) && value != 0;
  }();
  return blocks;
}

// Whether the thread has lately launched this kernel on tensors of these shapes.
bool IsRepeat(const Operation& launch) {
  struct Seen : std::array<uint64_t, size_t{1} << 14> {};
  const uint64_t key = ShapesOf(launch);
  auto& seen = PerThread<Seen>();
  return std::exchange(seen[key % seen.size()], key) == key;
}

bool IsRoutine(const Operation& launch, const Plan& plan) {
  // No other thread can ask after a thread's own stream, and a capture waits for its launch.
  if (launch.stream == CU_STREAM_PER_THREAD || !options().capture.empty()) return false;
  if (launch.kernel->may_spin()) return false;
  if (plan.twin != nullptr) return plan.records_every_fault && !plan.may_trap;
  return launch.regular && IsRepeat(launch);
}

void Write(Stream& stream, CUstream handle, Sequence sequence) {
  stream.unmarked = 0;
  const CUresult result = cu.StreamWriteValue64_v2(handle, stream.breadcrumb_address, sequence, 0);
  if (result == CUDA_SUCCESS) return;
  stream.log.SetBreadcrumb(false);
  if (IsFault(result)) return;
  stream.breadcrumb_address = 0;
  Notice(absl::StrCat("cannot leave breadcrumbs, so a fault may be put down to several kernels: ",
                      ErrorText(result)));
}

void CatchUp(Stream& stream, CUstream handle) {
  if (stream.unmarked == 0) return;
  stream.unmarked = 0;
  if (stream.log.Settled() || stream.breadcrumb_address == 0) return;
  stream.log.SetBreadcrumb(true);
  Write(stream, handle, stream.log.issued());
}

}  // namespace

void PlanBreadcrumbs(Stream& stream, Operation& draft, const Plan& plan, bool dependent) {
  if (plan.proven() && !draft.kernel->may_spin()) return;
  const bool routine = IsRoutine(draft, plan);
  if (!routine && !dependent) CatchUp(stream, draft.stream);
  const uint32_t unmarked = stream.unmarked.load(std::memory_order_relaxed) + 1;
  stream.unmarked.store(unmarked, std::memory_order_relaxed);
  draft.breadcrumb = (!routine || unmarked >= kMostSharing) && stream.breadcrumb_address != 0 &&
                     !draft.kernel->precedes_dependent.load(std::memory_order_relaxed);
}

void PlanBreadcrumbs(Stream& stream, Operation& draft) {
  CatchUp(stream, draft.stream);
  draft.breadcrumb = stream.breadcrumb_address != 0;
}

void LeaveBreadcrumb(Stream& stream, const Operation& operation, CUresult launched) {
  if (launched != CUDA_SUCCESS) return;
  if (DriverBlocks()) [[unlikely]] {
    // Otherwise a fault on another stream could come before this one's breadcrumb.
    if (WaitForStream(operation.stream, {}) == CUDA_SUCCESS) {
      stream.log.MarkFinished(operation.sequence);
    }
  }
  if (operation.breadcrumb) Write(stream, operation.stream, operation.sequence);
}

void CatchUpOnBreadcrumbs(CUstream handle) {
  Stream* stream = FindStream(handle);
  if (stream == nullptr || stream->unmarked == 0 || IsCapturing(handle)) return;
  const std::lock_guard lock(stream->submitting);
  CatchUp(*stream, handle);
}

bool HasRun(CUresult result) {
  return result == CUDA_SUCCESS || (IsFault(result) && DriverBlocks());
}

}  // namespace gpuguard
