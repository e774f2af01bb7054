#include "runtime/hooks/lifetime.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <mutex>
#include <span>
#include <utility>

#include "runtime/hooks/witness.h"
#include "runtime/index/index_detector.h"
#include "runtime/launch/contexts.h"
#include "runtime/launch/findings.h"
#include "runtime/launch/leaks.h"
#include "runtime/launch/monitor.h"
#include "runtime/launch/red_zones.h"
#include "runtime/launch/refusals.h"
#include "runtime/launch/reproducers.h"
#include "runtime/memory/registry.h"
#include "runtime/process/background.h"
#include "runtime/process/process.h"
#include "runtime/process/wait.h"

// Both are null in a build that defers nothing.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void (*const gpuguard_constructors_begin[])();
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void (*const gpuguard_constructors_end[])();

namespace gpuguard {
namespace {

// A child of vfork shares `active`, and runs no fork handler.
constinit std::atomic<pid_t> owner = 0;
constinit std::atomic<bool> watching = false, summarised = false;
constinit std::atomic<int> own_status = 0;
sem_t ending;

bool IsOurs() { return IsActive() && owner == getpid(); }

template <class Step>
void AtTheEnd(Step step) noexcept {
  try {
    if (IsOurs()) step();
  } catch (const std::exception&) {
    sink().Notice("gpuguard failed while the process was ending; its report may be incomplete");
  }
}

void Summarise() {
  static constinit std::atomic<bool> begun = false;
  if (begun.exchange(true)) return;
  if (own_status != 0) ReportFirstRefusal();
  ReportLeaks(nullptr);
  ReportSummary();
  summarised = true;
}

int ExitStatus(int own) {
  return AnyFinding() && options().exit_code != 0 ? options().exit_code : own;
}

[[noreturn]] void EndNow(int status) {
  for (;;) syscall(SYS_exit_group, status);
}

// Looks ten times a second, so that a program which hangs or is killed has its findings reported
// all the same. Each look also lets the registry forget freed regions. A pool can free thousands in
// that time, which would crowd the program out of the processor's cache, so then it looks sooner.
void Watch() {
  constexpr int64_t kLongestPause = 100'000'000, kShortestPause = 4'000'000;  // Nanoseconds.
  constexpr int64_t kChangesInAPause = 256;
  int64_t pause = kLongestPause;
  for (;;) {
    const uint64_t before = registry().changes();
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += pause;
    deadline.tv_sec += deadline.tv_nsec / 1'000'000'000;
    deadline.tv_nsec %= 1'000'000'000;
    if (sem_timedwait(&ending, &deadline) == 0) break;
    LookForFindings();
    const auto changes = static_cast<int64_t>(registry().changes() - before);
    pause = std::clamp(pause * kChangesInAPause / (changes + 1), kShortestPause, kLongestPause);
  }
  SettleAll();
  Summarise();
}

// A handler that is registered during exit runs after all the others, and after every destructor.
[[gnu::destructor]] void FinishLast() {
  if (!IsOurs()) return;
  on_exit(
      [](int status, void* /*unused*/) {
        own_status = status;
        AtTheEnd(Summarise);
        if (ExitStatus(status) == status) return;
        static_cast<void>(std::fflush(nullptr));
        EndNow(ExitStatus(status));
      },
      nullptr);
}

// _exit may be called from a signal handler, so the work is left to the watching thread.
[[noreturn]] void ExitAbruptly(int status) {
  if (!IsOurs()) EndNow(status);
  if (watching && !summarised) {
    own_status = status;
    sem_post(&ending);
    WaitUntil(std::chrono::seconds(10), [] { return summarised.load(); });
  }
  EndNow(ExitStatus(status));
}

}  // namespace

void RunDeferredConstructors() {
  static constinit std::once_flag once;
  std::call_once(once, [] {
    for (const auto construct :
         std::span(+gpuguard_constructors_begin, +gpuguard_constructors_end)) {
      construct();
    }
  });
}

bool IsWanted() {
  static const bool wanted =
      options().only_child_of == 0 || std::cmp_equal(options().only_child_of, getppid());
  return wanted;
}

void Start() {
  RunDeferredConstructors();
  if (!IsWanted()) return;
  static constinit std::once_flag once;
  std::call_once(once, [] {
    sink().Start();
    OpenFaultQueue();
    PrepareContextsWith([](Context& context) {
      PrepareRedZones(context);
      if (api_given) PrepareIndexScans(context);
      SnapshotsIfWanted(context);
    });
    owner = getpid();
    pthread_atfork(nullptr, nullptr, [] {
      active = false;
      forked = true;
    });
    watching = sem_init(&ending, 0, 0) == 0 && RunInBackground(Watch);
    if (!watching) Notice("cannot start a thread, so findings wait for the next CUDA call");
    SettleAtExit();
    active = true;
    StartWitness();
  });
}

void SettleAtExit() {
  static_cast<void>(std::atexit([] {
    static constinit std::atomic<bool> settled = false;
    if (!settled.exchange(true)) AtTheEnd(SettleAll);
  }));
}

}  // namespace gpuguard

// Python's multiprocessing ends its children this way.
extern "C" [[gnu::visibility("default")]] void _exit(int status) { gpuguard::ExitAbruptly(status); }
extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept {
  gpuguard::ExitAbruptly(status);
}
