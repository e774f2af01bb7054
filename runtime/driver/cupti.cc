#include "runtime/driver/cupti.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/driver/driver.h"

namespace gpuguard {
namespace {

// The part of cupti_callbacks.h that is the same in CUPTI 12 and 13. Its symbols are versioned by
// SONAME, so it is never linked, and callbacks are found by name.
struct CallbackData {
  int site;  // 0 on entry, 1 on exit.
  const char* function;
  const void* arguments;
  const CUresult* result;
  const char* symbol;
  CUcontext context;
};
constexpr int kDriverDomain = 1;
constexpr uint32_t kMostCallbacks = 2048;

using Witness = void (*)(const CuptiCall&);

constinit std::mutex mutex;
constinit void* subscriber = nullptr;
constinit bool yielded = false;

template <class... Arguments>
int Cupti(const char* name, Arguments... arguments) {
  const auto function = std::bit_cast<int (*)(Arguments...)>(CuptiFunction(name));
  return function == nullptr ? -1 : function(arguments...);
}

void Callback(void* witness, int domain, uint32_t /*id*/, const void* given) {
  if (domain != kDriverDomain) return;
  const auto& data = *static_cast<const CallbackData*>(given);
  const bool returned = data.site == 1;
  std::bit_cast<Witness>(witness)({absl::StripSuffix(data.function, "_ptsz"), data.arguments,
                                   data.context, returned, returned ? *data.result : CUDA_SUCCESS});
}

// Nsight Systems may subscribe long after it is injected.
bool UnderProfiler() {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID",
                                         "NV_NSIGHT_INJECTION_PORT_BASE"},
      [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

void* CuptiFunction(const char* name) {
  void* found = NextDlsym()(RTLD_NEXT, name);
  for (const char* file : {"libcupti.so.13", "libcupti.so.12", "libcupti.so"}) {
    void* library = found == nullptr ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library != nullptr) found = NextDlsym()(library, name);
  }
  dlerror();
  return found;
}

absl::Status SubscribeToCupti(std::span<const std::string_view> names, Witness witness) {
  if (CuptiFunction("cuptiSubscribe") == nullptr) return absl::NotFoundError("CUPTI is not loaded");
  const std::lock_guard lock(mutex);
  if (yielded || UnderProfiler()) return absl::UnavailableError("a profiler has CUPTI");
  if (const int result =
          Cupti("cuptiSubscribe", &subscriber, &Callback, std::bit_cast<void*>(witness))) {
    subscriber = nullptr;
    return absl::UnavailableError(absl::StrCat("cuptiSubscribe gave error ", result));
  }
  for (uint32_t id = 1; id < kMostCallbacks; ++id) {
    const char* name = nullptr;
    if (Cupti("cuptiGetCallbackName", kDriverDomain, id, &name) != 0 || name == nullptr) continue;
    if (std::ranges::contains(names, absl::StripSuffix(name, "_ptsz")) &&
        Cupti("cuptiEnableCallback", uint32_t{1}, subscriber, kDriverDomain, id) != 0) {
      // To see allocations and miss their frees would be worse than to see neither.
      Cupti("cuptiUnsubscribe", std::exchange(subscriber, nullptr));
      return absl::UnavailableError(absl::StrCat("CUPTI has no callback for ", name));
    }
  }
  return absl::OkStatus();
}

bool YieldCupti() {
  const std::lock_guard lock(mutex);
  yielded = true;
  if (subscriber == nullptr) return false;
  Cupti("cuptiUnsubscribe", std::exchange(subscriber, nullptr));
  return true;
}

}  // namespace gpuguard
