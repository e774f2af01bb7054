#include "stacks.h"

#include <c10/util/flat_hash_map.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "names.h"
#include "per_thread.h"
#include "python_frames.h"
#include "runtime.h"

namespace gpuguard::bridge {
namespace {

using Frames = std::vector<gpuguard_frame>;

constexpr uint64_t kHashMultiplier = 0x9E3779B97F4A7C15;
constexpr size_t kMostCachedStacks = size_t{1} << 16;
// Bounds the chain of forward calls that were themselves made in a backward pass.
constexpr size_t kMostFrames = 2 * GPUGUARD_PYTHON_DEPTH;

struct BackwardNode {
  const char* name;
  uint32_t forward;
  uint64_t hash;  // Of the other two; 0 until it is needed.
};

// A Python frame that is waiting for a call, and the stack while it is the innermost.
struct WaitingFrame {
  const void* frame;
  std::optional<uint32_t> stack;
};

struct ThreadStacks {
  // Whether the innermost frame is the waiting one. Python may have been called again since.
  bool IsSteady(const void* innermost) const { return waiting && waiting->frame == innermost; }

  std::optional<WaitingFrame> waiting;
  ska::flat_hash_map<uint64_t, uint32_t> by_hash;
  std::vector<BackwardNode> backward;
};

// The stack at which each recent autograd node was made. An entry holds a tag, which tells it from
// the other nodes of its slot, above the stack. A node that was overwritten has no stack.
class ForwardStacks {
 public:
  void Set(uint64_t thread, uint64_t sequence, uint32_t stack) {
    const uint64_t key = Key(thread, sequence);
    slots_[key % kSlots].store(Tag(key) | stack, std::memory_order_relaxed);
  }

  uint32_t Get(uint64_t thread, uint64_t sequence) const {
    const uint64_t key = Key(thread, sequence);
    const uint64_t entry = slots_[key % kSlots].load(std::memory_order_relaxed);
    const auto stack = static_cast<uint32_t>(entry);
    return entry == (Tag(key) | stack) ? stack : 0;
  }

 private:
  static constexpr size_t kSlots = size_t{1} << 18;

  static uint64_t Key(uint64_t thread, uint64_t sequence) {
    return thread * kHashMultiplier + sequence;
  }
  static uint64_t Tag(uint64_t key) { return key / kSlots << 32; }

  std::array<std::atomic<uint64_t>, kSlots> slots_;
};
ForwardStacks forward_stacks;

// Names the calling thread's stack, which it has not met lately.
uint32_t NameStack(const BackwardNode* node) {
  Frames frames;
  gpuguard_visit_python_frames(
      [](void* out, const char* file, const char* function, int line) {
        static_cast<Frames*>(out)->push_back({LastingName(file), LastingName(function), line});
      },
      &frames);

  static std::mutex mutex;
  static auto& frames_by_name = *new ska::flat_hash_map<uint32_t, Frames>;
  if (node != nullptr) {
    frames.push_back({"<backward>", LastingName(node->name), 0});
    const std::lock_guard lock(mutex);
    const Frames& forward = frames_by_name[node->forward];
    frames.insert(frames.end(), forward.begin(), forward.end());
    frames.resize(std::min(frames.size(), kMostFrames));
  }
  const uint32_t name = runtime->intern_stack(frames.data(), static_cast<int32_t>(frames.size()));
  const std::lock_guard lock(mutex);
  frames_by_name.emplace(name, std::move(frames));
  return name;
}

uint32_t ReadStack(ThreadStacks& thread) {
  uint64_t hash = gpuguard_hash_python_frames();
  BackwardNode* node = thread.backward.empty() ? nullptr : &thread.backward.back();
  if (node != nullptr) {
    if (node->hash == 0) {
      node->hash = std::hash<std::string_view>()(node->name) + node->forward * kHashMultiplier;
    }
    hash ^= node->hash;
  }
  if (hash == 0) return 0;
  if (const auto found = thread.by_hash.find(hash); found != thread.by_hash.end()) {
    return found->second;
  }
  if (thread.by_hash.size() == kMostCachedStacks) thread.by_hash.clear();
  return thread.by_hash[hash] = NameStack(node);
}

}  // namespace

uint32_t CurrentStack() {
  auto& thread = PerThread<ThreadStacks>();
  if (!thread.waiting || !thread.IsSteady(gpuguard_innermost_python_frame())) {
    return ReadStack(thread);
  }
  if (!thread.waiting->stack) thread.waiting->stack = ReadStack(thread);
  return *thread.waiting->stack;
}

SteadyStack::SteadyStack() {
  auto& thread = PerThread<ThreadStacks>();
  const void* innermost = gpuguard_innermost_python_frame();
  outermost_ = !thread.IsSteady(innermost);
  if (outermost_) thread.waiting = {innermost, std::nullopt};
}

SteadyStack::~SteadyStack() {
  if (outermost_) PerThread<ThreadStacks>().waiting.reset();
}

void RememberForward(uint64_t thread, uint64_t sequence) {
  if (forward_stacks.Get(thread, sequence) == 0)
    forward_stacks.Set(thread, sequence, CurrentStack());
}

void EnterBackward(const char* name, uint64_t made_on, uint64_t sequence) {
  auto& thread = PerThread<ThreadStacks>();
  thread.backward.push_back({name, forward_stacks.Get(made_on, sequence), 0});
  thread.waiting = {gpuguard_innermost_python_frame(), std::nullopt};
}

void LeaveBackward() {
  auto& thread = PerThread<ThreadStacks>();
  thread.backward.pop_back();
  thread.waiting.reset();
}

}  // namespace gpuguard::bridge
