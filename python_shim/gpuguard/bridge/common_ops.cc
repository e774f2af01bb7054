#include "common_ops.h"

#include <ATen/Operators.h>
#include <ATen/core/IListRef.h>
#include <ATen/core/Tensor.h>

#include <type_traits>
#include <unordered_map>
#include <utility>

#include "op_symbol.h"
#include "open_ops.h"
#include "patch.h"
#include "quiet_calls.h"
#include "stacks.h"

// By their names in at::_ops. None may have an index rule, or be resize_.
// clang-format off
#define GPUGUARD_COMMON_OPS(X) \
  X(_foreach_add__List) X(_foreach_add__Scalar) X(_foreach_add__Tensor) \
  X(_foreach_addcdiv__ScalarList) X(_foreach_addcmul__Scalar) X(_foreach_div__ScalarList) \
  X(_foreach_lerp__Scalar) X(_foreach_mul__Scalar) X(_foreach_sqrt) X(_local_scalar_dense) \
  X(_log_softmax) X(_log_softmax_backward_data) X(_softmax) X(_softmax_backward_data) \
  X(add_Tensor) X(add__Tensor) X(addmm) X(baddbmm) X(bmm) X(cat) X(clamp_min) X(clamp_min_) \
  X(convolution_backward) X(copy_) X(cudnn_batch_norm) X(cudnn_batch_norm_backward) \
  X(cudnn_convolution) X(div_Scalar) X(div_Tensor) X(exp) X(fill__Scalar) X(gelu) \
  X(gelu_backward) X(masked_fill__Scalar) X(mean_dim) X(mm) X(mul_Scalar) X(mul_Tensor) \
  X(mul__Tensor) X(native_batch_norm) X(native_batch_norm_backward) X(native_dropout) \
  X(native_dropout_backward) X(native_group_norm) X(native_group_norm_backward) \
  X(native_layer_norm) X(native_layer_norm_backward) X(neg) X(pow_Tensor_Scalar) X(rsqrt) \
  X(sigmoid) X(sigmoid_backward) X(silu) X(silu_backward) X(sqrt) X(sub_Tensor) \
  X(sum_dim_IntList) X(tanh) X(tanh_backward) X(threshold_backward) X(where_self) X(zero_)
// clang-format on

// An op that this PyTorch lacks stays an incomplete type, and is left out.
#define GPUGUARD_DECLARE_OP(name) struct name;
namespace at::_ops {  // NOLINT(bugprone-reserved-identifier)
GPUGUARD_COMMON_OPS(GPUGUARD_DECLARE_OP)
}  // namespace at::_ops

namespace gpuguard::bridge {
namespace {

template <typename Argument>
void AddArgument(const Argument& argument, OpenOp& op) {
  if constexpr (std::is_same_v<Argument, at::Tensor>) {
    op.Add(*argument.unsafeGetTensorImpl());
  } else if constexpr (std::is_same_v<Argument, std::optional<at::Tensor>>) {
    if (argument) AddArgument(*argument, op);
  } else if constexpr (std::is_same_v<Argument, at::TensorList> ||
                       std::is_same_v<Argument, at::ITensorListRef>) {
    for (const at::Tensor& tensor : argument) {
      if (op.IsFull()) break;
      AddArgument(tensor, op);
    }
  }
}

// Keeps an op open for its own lifetime.
class WrappedCall {
 public:
  [[gnu::noinline]] explicit WrappedCall(OpKind kind) : open_(OpenOps::OfThisThread()) {
    open_.emplace_back(this, std::string_view(), kind);
  }
  WrappedCall(const WrappedCall&) = delete;
  WrappedCall& operator=(const WrappedCall&) = delete;
  [[gnu::noinline]] ~WrappedCall() { open_.erase(open_.Find(this)); }

  OpenOp& op() { return open_.back(); }

 private:
  OpenOps& open_;
  SteadyStack steady_;
  QuietCall quiet_;
};

template <typename Op, typename Signature = typename Op::schema>
struct Wrapper;

template <typename Op, typename Result, typename... Arguments>
struct Wrapper<Op, Result(Arguments...)> {
  static inline OpKind kind;

  static Result Call(Arguments... arguments) {
    WrappedCall call(kind);
    (AddArgument(arguments, call.op()), ...);
    return Op::call(std::forward<Arguments>(arguments)...);
  }
};

using Wrappers = std::unordered_map<std::string_view, void*>;

template <typename Op, typename = void>
constexpr bool kIsDefined = false;
template <typename Op>
constexpr bool kIsDefined<Op, std::void_t<typename Op::schema>> = true;

template <typename Op>
void AddWrapper(Wrappers& wrappers, std::string_view name) {
  if constexpr (kIsDefined<Op>) {
    Wrapper<Op>::kind = OpKind::Named(Op::name);
    const decltype(&Op::call) wrapper = Wrapper<Op>::Call;
    wrappers.emplace(name, reinterpret_cast<void*>(wrapper));
  }
}

}  // namespace

void WrapCommonOps() {
  Wrappers wrappers;
#define GPUGUARD_ADD_WRAPPER(name) AddWrapper<at::_ops::name>(wrappers, #name);
  GPUGUARD_COMMON_OPS(GPUGUARD_ADD_WRAPPER)
  for (const char* file : {"libtorch_cpu.so", "libtorch_cuda.so", "libtorch_python.so"}) {
    const std::optional<LoadedLibrary> library = LoadedLibrary::Named(file);
    if (!library) continue;
    ReplaceImports(*library, [&](const char* symbol) {
      const auto found = wrappers.find(OpCalledBy(symbol));
      return found == wrappers.end() ? nullptr : found->second;
    });
  }
}

}  // namespace gpuguard::bridge
