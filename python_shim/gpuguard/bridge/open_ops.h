// The ops that each thread is in.
#ifndef GPUGUARD_BRIDGE_OPEN_OPS_H_
#define GPUGUARD_BRIDGE_OPEN_OPS_H_

#include <c10/core/TensorImpl.h>

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "gpuguard.h"
#include "tensors.h"

namespace gpuguard::bridge {

// What the runtime is told of every call of one op.
struct OpKind {
  static OpKind Named(std::string_view name);

  const char* name = nullptr;  // It lasts until the process ends.
  bool regular = false;
};

struct OpenOp {
  // The further tensors of a long list are known by their shapes as allocated.
  static constexpr size_t kMostTensors = 16;

  OpenOp(const void* opener, std::string_view title, OpKind known = {})
      : owner(opener), name(title), kind(known) {}

  bool IsFull() const { return tensor_count == kMostTensors; }
  void Add(const c10::TensorImpl& tensor) {
    if (!IsFull() && IsPlainOnDevice(tensor)) tensors[tensor_count++] = &tensor;
  }

  const void* owner;  // The object that will close it.
  std::string_view name;
  OpKind kind;  // If it is left out, it is looked up when a launch needs it.
  bool has_index_check = false;
  size_t tensor_count = 0;
  // Not owned, since PyTorch acts on reference counts. The op's caller keeps them alive.
  std::array<const c10::TensorImpl*, kMostTensors> tensors;
};

// Of one thread, the innermost last.
class OpenOps : public std::vector<OpenOp> {
 public:
  static OpenOps& OfThisThread();

  // Gives end() if `owner` has none open.
  iterator Find(const void* owner) {
    for (auto op = end(); op != begin();) {
      if ((--op)->owner == owner) return op;
    }
    return end();
  }
};

// The calling thread's innermost op, or null. It is valid until the thread returns to PyTorch.
const gpuguard_op* CurrentOp();

}  // namespace gpuguard::bridge

#endif  // GPUGUARD_BRIDGE_OPEN_OPS_H_
