#include "simulator/driver/entry.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/context.h"
#include "simulator/driver/device.h"
#include "simulator/driver/scheduler.h"
#include "simulator/driver/tracer.h"
#include "simulator/standin/settings.h"
#include "simulator/system/uvm.h"

namespace gpuguard::sim {
namespace {

constexpr std::chrono::seconds kLongestWaitAtExit{5};

enum class Phase : uint8_t { kNew, kRunning, kForked, kExited };

std::atomic<Phase> phase = Phase::kNew;
std::atomic<Tracer> tracer = nullptr;
thread_local bool per_thread_call = false;

void SetTracer(Tracer wanted) { tracer = wanted; }
SIM_ALIAS(SIM_SET_TRACER, SetTracer)

void Trace(const Export& called, const uint64_t* arguments, const CUresult* result) {
  const Tracer told = tracer;
  if (told == nullptr || phase != Phase::kRunning || std::strncmp(called.symbol, "cuMem", 5) != 0)
    return;
  Context* context = CurrentContextOrNull();
  told(called.symbol, arguments, context == nullptr ? nullptr : context->handle(), result);
}

// As the real driver does, this ends before the exit handlers that were registered ahead of cuInit.
void ShutDown() {
  if (phase != Phase::kRunning || OnDriverThread()) return;
  LockDriver();
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  WaitUntil([&] { return BusyStreams().empty() || std::chrono::steady_clock::now() > deadline; });
  phase = Phase::kExited;
  UnlockDriver();
}

CUresult InjectedResult(std::string_view function) {
  const auto& failures = ProcessSettings()->failures;
  if (failures.empty()) return CUDA_SUCCESS;
  static auto* const calls = new absl::flat_hash_map<std::string_view, uint64_t>;
  const uint64_t call = ++(*calls)[function];
  for (const InjectedFailure& failure : failures) {
    if (failure.function == function && failure.first <= call && call <= failure.last) {
      return static_cast<CUresult>(failure.error);
    }
  }
  return CUDA_SUCCESS;
}

}  // namespace

CUresult Unimplemented(std::string_view what) {
  SayUnimplemented(what);
  return CUDA_ERROR_NOT_SUPPORTED;
}

bool NullStreamIsPerThread() { return per_thread_call; }

CUresult StartDevices() {
  if (phase == Phase::kRunning) return CUDA_SUCCESS;
  if (phase == Phase::kForked) return CUDA_ERROR_NOT_INITIALIZED;
  if (phase == Phase::kExited) return CUDA_ERROR_DEINITIALIZED;
  if (!ProcessSettings().ok()) {
    Say(ProcessSettings().status().message());
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (Devices().empty()) return CUDA_ERROR_NO_DEVICE;
  if (gpuguard_sim_uvm_start != nullptr) gpuguard_sim_uvm_start(ProcessSettings()->fault_queue);
  pthread_atfork(nullptr, nullptr, [] { phase = Phase::kForked; });
  std::atexit(ShutDown);
  phase = Phase::kRunning;
  return CUDA_SUCCESS;
}

// A forked child may have inherited the lock held. It gets only the calls that touch no state.
Call::Call(const Export& called, const uint64_t* arguments)
    : called_(called), arguments_(arguments), locked_(phase != Phase::kForked) {
  Trace(called_, arguments_, nullptr);
  if (locked_) LockDriver();
  per_thread_call = called.per_thread;
}

CUresult Call::Begin() const {
  if (called_.needs == Needs::kNothing) return CUDA_SUCCESS;
  if (phase == Phase::kExited) return CUDA_ERROR_DEINITIALIZED;
  if (phase != Phase::kRunning) return CUDA_ERROR_NOT_INITIALIZED;
  if (OnDriverThread()) return CUDA_ERROR_NOT_PERMITTED;
  SIM_TRY(InjectedResult(called_.name));
  if (called_.needs == Needs::kInit) return CUDA_SUCCESS;
  SIM_TRY(CheckCurrentContext());
  return called_.needs == Needs::kNoCapture ? CheckUnsafeCall() : CUDA_SUCCESS;
}

CUresult Call::End(CUresult result) const {
  if (phase == Phase::kRunning && ProcessSettings()->trace) {
    Say(absl::StrCat(called_.symbol, " = ", result));
  }
  if (locked_) UnlockDriver();
  Trace(called_, arguments_, &result);
  return result;
}

}  // namespace gpuguard::sim
