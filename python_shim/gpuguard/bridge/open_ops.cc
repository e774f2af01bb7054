#include "open_ops.h"

#include <c10/util/flat_hash_map.h>

#include "names.h"
#include "per_thread.h"
#include "regular_ops.h"

namespace gpuguard::bridge {
namespace {

struct ThreadOps {
  OpenOps open;
  gpuguard_op answer{};
  std::array<gpuguard_tensor, OpenOp::kMostTensors> answer_tensors{};
};

}  // namespace

OpKind OpKind::Named(std::string_view name) {
  auto& known = PerThread<ska::flat_hash_map<std::string_view, OpKind>>();
  if (const auto found = known.find(name); found != known.end()) return found->second;
  const OpKind kind = {LastingName(name), IsRegularOp(name)};
  return known[kind.name] = kind;
}

OpenOps& OpenOps::OfThisThread() { return PerThread<ThreadOps>().open; }

const gpuguard_op* CurrentOp() {
  auto& thread = PerThread<ThreadOps>();
  if (thread.open.empty()) return nullptr;
  OpenOp& op = thread.open.back();
  // Layouts are read now and not at the op's start, because an op may resize its outputs.
  int32_t count = 0;
  for (size_t i = 0; i < op.tensor_count; ++i) {
    const std::optional<gpuguard_tensor> layout = Layout(*op.tensors[i]);
    if (layout && layout->data != nullptr) thread.answer_tensors[count++] = *layout;
  }
  if (op.kind.name == nullptr) op.kind = OpKind::Named(op.name);
  thread.answer = {op.kind.name, thread.answer_tensors.data(), count, op.kind.regular ? 1 : 0};
  return &thread.answer;
}

}  // namespace gpuguard::bridge
