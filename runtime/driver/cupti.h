// CUPTI's callbacks for driver calls. CUPTI allows one subscriber, so ours yields to any other.
#ifndef GPUGUARD_RUNTIME_DRIVER_CUPTI_H_
#define GPUGUARD_RUNTIME_DRIVER_CUPTI_H_

#include <cuda.h>

#include <span>
#include <string_view>

#include "absl/status/status.h"

namespace gpuguard {

struct CuptiCall {
  std::string_view name;  // As exported, less any _ptsz.
  const void* arguments;  // A struct with one member for each.
  CUcontext context;
  bool returned;
  CUresult result;  // Once it has returned.
};

// Has `witness` called before and after each of the named driver functions, on the calling thread,
// where it may not call CUDA. Only a copy of CUPTI that the process has loaded is used: a second
// copy would be in its way. NotFound if there is none. Thread-safe.
absl::Status SubscribeToCupti(std::span<const std::string_view> names,
                              void (*witness)(const CuptiCall&));

// Ends the subscription, and prevents any later one. True if there was one.
bool YieldCupti();

// A function of the loaded CUPTI, or null. Of several copies, the first in the global scope wins.
void* CuptiFunction(const char* name);

}  // namespace gpuguard

#endif  // GPUGUARD_RUNTIME_DRIVER_CUPTI_H_
