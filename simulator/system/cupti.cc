// Stands in for CUPTI's callback API, for the driver functions that allocate and free. As in CUPTI
// through 13.0, there is one subscriber at a time.

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <iterator>
#include <mutex>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "simulator/driver/tracer.h"
#include "simulator/standin/export.h"

namespace gpuguard::sim {
namespace {

enum Result : int {
  kSuccess = 0,
  kInvalidParameter = 1,
  kNotInitialized = 15,
  kNotSupported = 27,
  kHasSubscriber = 39,
};

constexpr int kDriverDomain = 1;

struct Traced {
  uint32_t id;  // As in cupti_driver_cbid.h.
  std::string_view symbol;
};

constexpr Traced kTraced[] = {
    {38, "cuMemFreeHost"},
    {39, "cuMemHostAlloc"},
    {243, "cuMemAlloc_v2"},
    {244, "cuMemAllocPitch_v2"},
    {245, "cuMemFree_v2"},
    {294, "cuMemAllocHost_v2"},
    {302, "cuMemHostUnregister"},
    {371, "cuMemAllocManaged"},
    {379, "cuMemHostRegister_v2"},
    {551, "cuMemMap"},
    {552, "cuMemUnmap"},
    {598, "cuMemAllocAsync"},
    {599, "cuMemAllocAsync_ptsz"},
    {600, "cuMemFreeAsync"},
    {601, "cuMemFreeAsync_ptsz"},
    {611, "cuMemAllocFromPoolAsync"},
    {612, "cuMemAllocFromPoolAsync_ptsz"},
};

// CUpti_CallbackData. These functions' parameter structs are one word to a parameter.
struct CallbackData {
  int is_exit;
  const char* function;
  const void* parameters;
  const CUresult* result;
  const char* kernel;
  CUcontext context;
  uint32_t context_id;
  uint64_t* correlation_data;
  uint32_t correlation_id;
};

using Callback = void (*)(void* user_data, int domain, uint32_t id, const CallbackData* data);

struct Subscriber {
  Callback callback = nullptr;
  void* user_data = nullptr;
  std::bitset<std::size(kTraced)> enabled;
};

constinit std::mutex mutex;  // Guards these two, and is not held during a callback.
constinit Subscriber subscriber;
constinit uint32_t last_correlation_id = 0;

thread_local bool in_callback = false;
thread_local uint64_t correlation_data = 0;
thread_local uint32_t correlation_id = 0;

void Trace(const char* symbol, const uint64_t* arguments, CUcontext context,
           const CUresult* result) {
  const Traced* traced = std::ranges::find(kTraced, symbol, &Traced::symbol);
  if (traced == std::end(kTraced) || in_callback) return;
  std::unique_lock lock(mutex);
  const Subscriber told = subscriber;
  if (result == nullptr) correlation_id = ++last_correlation_id;
  lock.unlock();
  if (!told.enabled[traced - kTraced]) return;
  const CallbackData data{.is_exit = result == nullptr ? 0 : 1,
                          .function = symbol,
                          .parameters = arguments,
                          .result = result,
                          .context = context,
                          .correlation_data = &correlation_data,
                          .correlation_id = correlation_id};
  in_callback = true;
  told.callback(told.user_data, kDriverDomain, traced->id, &data);
  in_callback = false;
}

Result Subscribe(Subscriber** handle, Callback callback, void* user_data) {
  if (handle == nullptr || callback == nullptr) return kInvalidParameter;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* set_tracer = driver == nullptr ? nullptr : dlsym(driver, SIM_SET_TRACER);
  if (set_tracer == nullptr) return kNotInitialized;
  const std::scoped_lock lock(mutex);
  if (subscriber.callback != nullptr) return kHasSubscriber;
  subscriber = {callback, user_data};
  reinterpret_cast<void (*)(Tracer)>(set_tracer)(Trace);
  *handle = &subscriber;
  return kSuccess;
}

bool IsSubscribed(const Subscriber* handle) {
  return handle == &subscriber && subscriber.callback != nullptr;
}

Result Unsubscribe(Subscriber* handle) {
  const std::scoped_lock lock(mutex);
  if (!IsSubscribed(handle)) return kInvalidParameter;
  subscriber = {};
  return kSuccess;
}

Result Finalize() {
  const std::scoped_lock lock(mutex);
  subscriber = {};
  return kSuccess;
}

Result Refuse(std::string_view what) {
  SayUnimplemented(what);
  return kNotSupported;
}

Result EnableCallback(uint32_t enable, Subscriber* handle, int domain, uint32_t id) {
  const std::scoped_lock lock(mutex);
  if (!IsSubscribed(handle)) return kInvalidParameter;
  const Traced* traced = std::ranges::find(kTraced, id, &Traced::id);
  if (domain != kDriverDomain || traced == std::end(kTraced)) {
    return enable == 0 ? kSuccess
                       : Refuse(absl::StrCat("CUPTI callback ", id, " of domain ", domain));
  }
  subscriber.enabled[traced - kTraced] = enable != 0;
  return kSuccess;
}

Result GetCallbackName(int domain, uint32_t id, const char** name) {
  const Traced* traced = std::ranges::find(kTraced, id, &Traced::id);
  if (name == nullptr || domain != kDriverDomain || traced == std::end(kTraced)) {
    return kInvalidParameter;
  }
  *name = traced->symbol.data();
  return kSuccess;
}

Result GetVersion(uint32_t* version) {
  if (version == nullptr) return kInvalidParameter;
  *version = SIM_CUPTI_VERSION;
  return kSuccess;
}

Result GetResultString(Result result, const char** text) {
  if (text == nullptr) return kInvalidParameter;
  switch (result) {
    case kSuccess:
      *text = "CUPTI_SUCCESS";
      return kSuccess;
    case kInvalidParameter:
      *text = "CUPTI_ERROR_INVALID_PARAMETER";
      return kSuccess;
    case kNotInitialized:
      *text = "CUPTI_ERROR_NOT_INITIALIZED";
      return kSuccess;
    case kNotSupported:
      *text = "CUPTI_ERROR_NOT_SUPPORTED";
      return kSuccess;
    case kHasSubscriber:
      *text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
      return kSuccess;
  }
  *text = nullptr;
  return kInvalidParameter;
}

SIM_ALIAS("cuptiSubscribe", Subscribe)
SIM_ALIAS("cuptiUnsubscribe", Unsubscribe)
SIM_ALIAS("cuptiFinalize", Finalize)
SIM_ALIAS("cuptiEnableCallback", EnableCallback)
SIM_ALIAS("cuptiGetCallbackName", GetCallbackName)
SIM_ALIAS("cuptiGetVersion", GetVersion)
SIM_ALIAS("cuptiGetResultString", GetResultString)

// The rest of what PyTorch's profiler links against.
#define SIM_REFUSED(name)                         \
  Result Refuse##name() { return Refuse(#name); } \
  SIM_ALIAS(#name, Refuse##name)

SIM_REFUSED(cuptiEnableDomain)
SIM_REFUSED(cuptiActivityDisable)
SIM_REFUSED(cuptiActivityEnable)
SIM_REFUSED(cuptiActivityEnableDriverApi)
SIM_REFUSED(cuptiActivityEnableRuntimeApi)
SIM_REFUSED(cuptiActivityFlushAll)
SIM_REFUSED(cuptiActivityGetNextRecord)
SIM_REFUSED(cuptiActivityGetNumDroppedRecords)
SIM_REFUSED(cuptiActivityPopExternalCorrelationId)
SIM_REFUSED(cuptiActivityPushExternalCorrelationId)
SIM_REFUSED(cuptiActivityRegisterCallbacks)
SIM_REFUSED(cuptiActivityRegisterTimestampCallback)
SIM_REFUSED(cuptiActivitySetAttribute)
SIM_REFUSED(cuptiEventGetAttribute)
SIM_REFUSED(cuptiEventGetIdFromName)
SIM_REFUSED(cuptiEventGroupGetAttribute)
SIM_REFUSED(cuptiEventGroupReadEvent)
SIM_REFUSED(cuptiEventGroupSetAttribute)
SIM_REFUSED(cuptiEventGroupSetDisable)
SIM_REFUSED(cuptiEventGroupSetEnable)
SIM_REFUSED(cuptiEventGroupSetsCreate)
SIM_REFUSED(cuptiEventGroupSetsDestroy)
SIM_REFUSED(cuptiGetDeviceId)
SIM_REFUSED(cuptiMetricEnumEvents)
SIM_REFUSED(cuptiMetricGetAttribute)
SIM_REFUSED(cuptiMetricGetIdFromName)
SIM_REFUSED(cuptiMetricGetNumEvents)
SIM_REFUSED(cuptiMetricGetValue)
SIM_REFUSED(cuptiSetEventCollectionMode)

}  // namespace
}  // namespace gpuguard::sim
