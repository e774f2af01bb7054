// Most of the calls that PyTorch would report to the bridge launch nothing themselves: views, empty
// tensors, and ops that only call other ops. Reporting them is costly, as each has its
// arguments boxed. RecordFunction has no way to choose among ops, so
// the choice is made where libtorch_cpu asks which callbacks to run.
#ifndef GPUGUARD_BRIDGE_QUIET_CALLS_H_
#define GPUGUARD_BRIDGE_QUIET_CALLS_H_

#include <ATen/record_function.h>

#include "loaded_library.h"

namespace gpuguard::bridge {

// From now on such calls are not reported if `ours` is the only callback, so a profiler still sees
// them all. With a PyTorch in which they cannot be found, the bridge is only slower.
void SkipQuietCalls(const LoadedLibrary& torch_cpu, at::RecordFunctionCallback::StartCallback ours);

// Makes the next call on this thread a quiet one too, if it starts within this object's lifetime.
class QuietCall {
 public:
  QuietCall();
  QuietCall(const QuietCall&) = delete;
  QuietCall& operator=(const QuietCall&) = delete;
  ~QuietCall();
};

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_QUIET_CALLS_H_
