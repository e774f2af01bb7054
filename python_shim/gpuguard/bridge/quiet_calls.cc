#include "quiet_calls.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "op_symbol.h"
#include "patch.h"

namespace gpuguard::bridge {
namespace {

// By their names in at::_ops. None may have an index rule.
// clang-format off
constexpr std::string_view kQuietOps[] = {
    // Views.
    "_reshape_alias", "_unsafe_view", "alias", "as_strided", "as_strided_", "chunk", "detach",
    "detach_", "expand", "expand_as", "flatten_using_ints", "lift_fresh", "mT", "narrow", "numpy_T",
    "permute", "resolve_conj", "resolve_neg", "select_int", "slice_Tensor", "split_Tensor",
    "split_with_sizes", "squeeze", "squeeze_dim", "t", "transpose_int", "unbind_int",
    "unflatten_int", "unsqueeze", "view", "view_as",
    // Tensors with no contents yet, and questions.
    "_has_compatible_shallow_copy_type", "empty_like", "empty_memory_format", "empty_strided",
    "is_pinned", "is_same_size", "new_empty", "new_empty_strided", "result_type_Scalar",
    "result_type_Tensor",
    // Ops that leave their kernels to other ops.
    "_batch_norm_impl_index", "_convolution", "_to_copy", "batch_norm", "clone", "contiguous",
    "conv1d", "conv2d", "conv3d", "convolution", "dropout", "full", "item", "layer_norm", "linear",
    "log_softmax_int", "matmul", "max_pool2d", "new_zeros", "ones", "ones_like", "relu", "relu_",
    "reshape", "scaled_dot_product_attention", "select_backward", "slice_backward", "softmax_int",
    "to_device", "to_dtype", "to_dtype_layout", "type_as", "zeros", "zeros_like"};
// clang-format on

// The autograd engine formats a name for each node that it runs. The node has a callback besides.
constexpr std::string_view kEngineLoop = "_ZN5torch8autograd6Engine11thread_mainE";
constexpr const char* kScopeConstructor = "_ZN2at14RecordFunctionC1ENS_11RecordScopeE";

at::RecordFunctionCallback::StartCallback our_callback = nullptr;
const std::vector<LoadedLibrary::Function>* quiet_functions = nullptr;  // By address.
thread_local bool next_call_is_quiet = false;

bool IsInQuietFunction(uintptr_t address) {
  // Each slot holds a caller's address, doubled, plus its answer.
  constexpr int kSlotBits = 10;
  static std::array<std::atomic<uintptr_t>, size_t{1} << kSlotBits> answers;
  std::atomic<uintptr_t>& slot = answers[address * 0x9E3779B97F4A7C15 >> (64 - kSlotBits)];
  const uintptr_t known = slot.load(std::memory_order_relaxed);
  if (known / 2 == address) return known % 2 != 0;
  const auto function = std::partition_point(quiet_functions->begin(), quiet_functions->end(),
                                             [&](auto& each) { return each.end <= address; });
  const bool quiet = function != quiet_functions->end() && function->begin <= address;
  slot.store(address * 2 + (quiet ? 1 : 0), std::memory_order_relaxed);
  return quiet;
}

bool IsQuiet(const at::StepCallbacks& step, const void* caller) {
  const bool announced = std::exchange(next_call_is_quiet, false);
  return step.callbacks_.size() == 1 && step.callbacks_[0].start_ == our_callback &&
         (announced || IsInQuietFunction(reinterpret_cast<uintptr_t>(caller)));
}

std::optional<at::StepCallbacks> CallbacksUnlessQuiet(at::RecordScope scope) {
  std::optional<at::StepCallbacks> step = at::getStepCallbacksUnlessEmpty(scope);
  if (step && IsQuiet(*step, __builtin_return_address(0))) step.reset();
  return step;
}

void ConstructUnlessQuiet(at::RecordFunction* call, at::RecordScope scope) {
  at::StepCallbacks step = at::getStepCallbacks(scope);
  if (IsQuiet(step, __builtin_return_address(0))) step.callbacks_.clear();
  new (call) at::RecordFunction(std::move(step));
}

// The engine sets each thread's state twice for every node. PyTorch then rebuilds all its lists of
// callbacks, which costs far more once there are any.
void SetStateIfChanged(const at::RecordFunctionTLS& wanted) {
  const at::RecordFunctionTLS& present = at::get_record_function_tls_();
  if (!wanted.sorted_tls_callbacks_.empty() || !present.sorted_tls_callbacks_.empty() ||
      wanted.tls_record_function_enabled_ != present.tls_record_function_enabled_) {
    at::set_record_function_tls_(wanted);
  }
}

}  // namespace

QuietCall::QuietCall() { next_call_is_quiet = true; }
QuietCall::~QuietCall() { next_call_is_quiet = false; }

void SkipQuietCalls(const LoadedLibrary& torch_cpu,
                    at::RecordFunctionCallback::StartCallback ours) {
  const std::unordered_set<std::string_view> ops(std::begin(kQuietOps), std::end(kQuietOps));
  our_callback = ours;
  quiet_functions = new auto(torch_cpu.Functions([&](const char* symbol) {
    return std::strncmp(symbol, kEngineLoop.data(), kEngineLoop.size()) == 0 ||
           ops.count(OpCalledBy(symbol));
  }));
  ReplaceImport(torch_cpu, at::getStepCallbacksUnlessEmpty, CallbacksUnlessQuiet);
  ReplaceImport(torch_cpu, kScopeConstructor, reinterpret_cast<void*>(ConstructUnlessQuiet));
  ReplaceImport(torch_cpu, at::set_record_function_tls_, SetStateIfChanged);
}

}  // namespace gpuguard::bridge
