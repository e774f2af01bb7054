// The bridge's one export. It runs once, on any thread, without the GIL, and makes no CUDA call.

#include <pthread.h>

#include <exception>
#include <string>

#include "births.h"
#include "blocks.h"
#include "open_ops.h"
#include "ops.h"
#include "runtime.h"
#include "stacks.h"

extern "C" [[gnu::visibility("default")]] void gpuguard_start_bridge(const gpuguard_api* api) {
  using namespace gpuguard::bridge;  // NOLINT(google-build-using-namespace)
  runtime = api;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  try {
    if (WatchBlocks()) WatchBirths();
    WatchOps();
    static constexpr gpuguard_framework kFramework = {CurrentStack, CurrentOp};
    api->set_framework(&kFramework);
  } catch (const std::exception& error) {
    api->notice((std::string("the PyTorch bridge started only in part: ") + error.what()).c_str());
  }
}
